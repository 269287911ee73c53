"""What the sample stage shows of a model: a text at each temperature, and figures about them."""

from collections import Counter
from dataclasses import dataclass, replace

from moby_rnn.analysis.copying import copying
from moby_rnn.generation import sampling
from moby_rnn.generation.items import new_items
from moby_rnn.generation.options import Options, item_length
from moby_rnn.models.trained import Trained
from moby_rnn.settings import Settings
from moby_rnn.text.corpus import Corpus

LIST_ITEMS = 20
_FREQUENCY_STREAMS, _FREQUENCY_LENGTH = 64, 256


@dataclass(frozen=True)
class Showcase:
    texts: dict[str, str]  # by temperature, as a label
    copying: dict[str, dict[str, float]]
    symbol_counts: dict[str, int]  # in text drawn at temperature 1


def showcase(model: Trained, corpus: Corpus, settings: Settings) -> Showcase:
    """Continue `seed_text`; for a list, make new items instead."""
    base = Options(
        settings.sample_length,
        seed=settings.random_seed,
        sampler=settings.sampler,
        n_gibbs=settings.n_gibbs,
    )
    prompt = "" if model.alphabet.lines else settings.seed_text
    start, drawn = sampling.prime(model, prompt), {}
    for temperature in settings.temperatures:
        options, label = replace(base, temperature=temperature), f"T={temperature:g}"
        if model.alphabet.lines:
            options = replace(options, length=max(base.length, item_length(model)))
            drawn[label] = "\n".join(new_items(model, "", options, LIST_ITEMS))
        else:
            drawn[label] = sampling.continuations(start, options, range(1))[0]

    train = corpus.under(model.alphabet).ids[: model.figures["train_chars"]]
    options = replace(base, length=_FREQUENCY_LENGTH)
    many = sampling.continuations(sampling.prime(model, ""), options, range(_FREQUENCY_STREAMS))
    return Showcase(
        {label: model.alphabet.normalise(prompt) + text for label, text in drawn.items()},
        dict(zip(drawn, copying(model.alphabet, train, list(drawn.values())), strict=True)),
        dict(sorted(Counter("".join(many)).items())),
    )

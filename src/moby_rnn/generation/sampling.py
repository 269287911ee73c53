"""Text from a model: sampled, as new items of a list, or the likeliest by beam search."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal, get_type_hints

import numpy as np
from msgspec import Meta

from moby_rnn.generation.drawing import Rule, unroll
from moby_rnn.models.base import Predictor, State, select
from moby_rnn.models.network import Network
from moby_rnn.models.rbm.gibbs import ClampedGibbs
from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer
from moby_rnn.settings import Amount, Count, Index, Text, checked
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import line_hashes
from moby_rnn.text.reading import read_string

log = logging.getLogger(__name__)
MAX_BEAM = 10_000
_PIECE = 1024  # characters drawn between two looks at the text
_STREAMS = 32  # samples in one thread's task
_TRIES_PER_ITEM = 100


@dataclass(frozen=True)
class Options:
    length: Index = 500
    temperature: Amount = 1.0  # 0 is greedy
    seed: Index = 0
    top_k: Index = 0
    top_p: Annotated[float, Meta(gt=0, le=1, description="above 0 and at most 1")] = 1.0
    stop: Text = ""
    sampler: Literal["exact", "gibbs"] = "exact"
    n_gibbs: Count = 3

    def __post_init__(self) -> None:
        for name, kind in _OPTION_TYPES.items():
            if (value := getattr(self, name)) is not getattr(Options, name):  # the default
                object.__setattr__(self, name, checked(name, value, kind))


_OPTION_TYPES = get_type_hints(Options, include_extras=True)
OPTION_NAMES = [item.name for item in fields(Options)]


def read_text(model: Trained, text: str, name: str = "prompt") -> np.ndarray:
    """The text's ids, with a warning if the model has not met some of its characters."""
    ids = model.alphabet.encode(text, mark_foreign=True)
    if unknown := np.count_nonzero(ids == len(model.alphabet)):
        log.warning("the %s has %d characters that are not in the model's alphabet", name, unknown)
        return model.alphabet.encode(text)
    return ids


def prime(model: Trained, predictor: Predictor, ids: np.ndarray) -> tuple[np.ndarray, State]:
    """Read a prompt from the fresh state, but for the last input (1,), which is returned."""
    state = predictor.new_state(1)
    for inputs, _ in scorer.windows(model.alphabet, [ids]):
        _, state = predictor.predict(inputs, state)
    return model.alphabet.inputs(ids[-1:] if len(ids) else np.array([predictor.start])), state


def stream(model: Trained, prompt: str, options: Options, number: int = 0) -> Iterator[str]:
    """Yield the prompt and then its continuation, piece by piece. Each number is another sample."""
    stop = _stop_text(model, options)
    pieces = _draw(model, read_text(model, prompt), options, [number])
    first = next(pieces, None)  # so that an error comes before any text
    yield model.alphabet.normalise(prompt)
    tail = ""
    for ids in itertools.chain([] if first is None else [first], pieces):
        text = tail + model.alphabet.decode(ids[:, 0])
        yield _through(stop, text)[len(tail) :]
        if stop and stop in text:
            return
        tail = text[max(0, len(text) - len(stop)) :]


def continuations(model: Trained, ids: np.ndarray, options: Options, numbers: range) -> list[str]:
    """What `stream` adds to a prompt for each number, drawn side by side."""
    stop = _stop_text(model, options)

    def run(part: slice) -> list[str]:
        texts = [""] * len(numbers[part])
        for drawn in _draw(model, ids, options, numbers[part]):
            texts = [t + model.alphabet.decode(new) for t, new in zip(texts, drawn.T, strict=True)]
            if stop and all(stop in text for text in texts):
                break
        return [_through(stop, text) for text in texts]

    parts = threads.split(len(numbers), -(-len(numbers) // _STREAMS))
    with threads.serial_blas():
        return [text for texts in threads.each(run, parts if numbers else []) for text in texts]


def new_items(model: Trained, prompt: str, options: Options, count: int) -> Iterator[str]:
    """Yield up to `count` different lines that start with the prompt and are not in the list."""
    if not model.alphabet.lines:
        raise MobyError("the model was not trained on a list: train it with lines=true")
    opening, ids = model.alphabet.normalise(prompt), read_text(model, prompt)
    per_line = replace(options, stop="\n")
    seen: set[str] = set()
    for first in range(0, count * _TRIES_PER_ITEM, 2 * _STREAMS):
        for text in continuations(model, ids, per_line, range(first, first + 2 * _STREAMS)):
            item = model.alphabet.normalise(opening + text)
            if item.endswith("\n") and item.strip() and item not in seen and _is_new(model, item):
                seen.add(item)
                yield item[:-1]
                if len(seen) == count:
                    return
    if count:
        log.warning("found only %d new items of %d: try a higher temperature", len(seen), count)


def beam_search(model: Trained, prompt: str, options: Options, width: int) -> str:
    """The likeliest continuation found: `length` characters long, or ending at the stop text."""
    if width > MAX_BEAM:
        raise MobyError(f"the beam is {width:,} wide and the limit is {MAX_BEAM:,}: narrow it")
    alphabet, predictor = model.alphabet, model.predictor
    stop = _stop_text(model, options) or "\n" * alphabet.lines
    inputs, state = prime(model, predictor, read_text(model, prompt))
    texts, totals = [""], np.zeros(1)
    finished: list[tuple[float, str]] = []
    for _ in range(options.length):
        log_probs, state = predictor.predict(inputs[None], state)
        parents, ids, totals = _best_steps(totals, log_probs[0], width)
        texts = [texts[p] + alphabet.symbols[k] for p, k in zip(parents, ids, strict=True)]
        ended = np.array([bool(stop) and text.endswith(stop) for text in texts])
        finished += [(totals[n], texts[n]) for n in np.flatnonzero(ended)]
        texts, totals = list(itertools.compress(texts, ~ended)), totals[~ended]
        inputs, state = alphabet.inputs(ids[~ended]), select(state, parents[~ended])
        if not texts or (finished and max(finished)[0] >= totals.max()):
            break
    return alphabet.normalise(prompt) + max([*finished, *zip(totals, texts, strict=True)])[1]


def _best_steps(totals: np.ndarray, log_probs: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """The row, column and value of the `width` largest of totals (B,) + log_probs (B, V).

    Some likely ones give a floor first, which spares most of a large alphabet the selection.
    """
    leaders = np.argsort(-totals)[: 1 + 2 * width // log_probs.shape[1]]
    likely = totals + log_probs.max(axis=1)
    likely[leaders] = -np.inf  # they are counted in their rows
    likely = np.append(likely, totals[leaders, None] + log_probs[leaders])
    floor = np.sort(likely)[-width:][0] - 1e-3  # a margin for rounding
    passed = np.flatnonzero(log_probs >= (floor - totals[:, None]).astype(np.float32))
    rows, columns = np.divmod(passed, log_probs.shape[1])
    values = totals[rows] + log_probs[rows, columns]
    best = np.argsort(-values, kind="stable")[:width]
    return rows[best], columns[best], values[best]


def _draw(
    model: Trained, prompt: np.ndarray, options: Options, numbers: Sequence[int]
) -> Iterator[np.ndarray]:
    """Yield ids (T, B). Each sample has its own random numbers, whatever is drawn beside it."""
    alphabet, predictor = model.alphabet, _sampler(model, options, numbers[0])
    rngs = [np.random.default_rng([options.seed, number]) for number in numbers]
    rule = Rule(options.temperature, min(options.top_k, predictor.symbols), options.top_p)
    inputs, state = prime(model, model.predictor, prompt)
    everyone = np.zeros(len(numbers), int)
    inputs, state = inputs[everyone], select(state, everyone)
    piece = _PIECE // 32 if options.stop else _PIECE
    for done in range(0, options.length, piece):
        uniforms = np.stack([rng.random(min(piece, options.length - done)) for rng in rngs], axis=1)
        drawn, state = unroll(predictor, inputs, state, rule, uniforms, alphabet.restart)
        inputs = alphabet.inputs(drawn[-1])
        yield drawn


def _sampler(model: Trained, options: Options, number: int) -> Predictor:
    predictor = model.predictor
    if options.sampler == "exact":
        return predictor
    if not (isinstance(predictor, Network) and predictor.is_rbm):
        raise MobyError(f"{model.settings['model']} is not an RBM: set sampler to exact")
    return ClampedGibbs(predictor, model.counts, options.n_gibbs, [options.seed, number, 1])


def _stop_text(model: Trained, options: Options) -> str:
    stop = "".join(read_string(options.stop.upper() if model.alphabet.folded else options.stop))
    if missing := set(stop) - set(model.alphabet.symbols):
        raise MobyError(f"the model never writes {min(missing)!r}: choose another stop text")
    return stop


def _through(stop: str, text: str) -> str:
    return "".join(text.partition(stop)[:2]) if stop else text


def _is_new(model: Trained, line: str) -> bool:
    code = line_hashes(model.alphabet, model.alphabet.encode(line))[-1]
    place = np.searchsorted(model.items, code)
    return code not in model.items[place : place + 1]

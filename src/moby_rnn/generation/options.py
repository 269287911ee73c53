"""How to generate: the options, checked."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_type_hints

from msgspec import Meta

from moby_rnn.models.trained import Trained
from moby_rnn.settings import Amount, GibbsSteps, Index, Text, checked
from moby_rnn.support.errors import MobyError
from moby_rnn.text.decoding import tidied

LENGTH = 500
_ITEM_LENGTHS = 20  # times its list's mean, which next to no item reaches


@dataclass(frozen=True)
class Options:
    length: Index = LENGTH
    temperature: Amount = 1.0  # 0 is greedy
    seed: Index = 0
    top_k: Index = 0
    top_p: Annotated[float, Meta(gt=0, le=1, description="above 0 and at most 1")] = 1.0
    stop: Text = ""
    sampler: Literal["exact", "gibbs"] = "exact"
    n_gibbs: GibbsSteps = 3

    def __post_init__(self) -> None:
        for name, kind in _OPTION_TYPES.items():
            if (value := getattr(self, name)) is not getattr(Options, name):  # the default
                object.__setattr__(self, name, checked(name, value, kind))


_OPTION_TYPES = get_type_hints(Options, include_extras=True)
OPTION_NAMES = [item.name for item in fields(Options)]


def item_length(model: Trained) -> int:
    """Room for any likely item of a list."""
    items = max(1, int(model.counts[model.alphabet.restart]))
    return max(LENGTH, _ITEM_LENGTHS * int(model.counts.sum()) // items)


def stop_text(model: Trained, options: Options) -> str:
    alphabet = model.alphabet
    stop = tidied(options.stop.upper() if alphabet.folded else options.stop)
    if missing := set(stop) - set(alphabet.symbols):
        raise MobyError(f"the model never writes {min(missing)!r}: choose another stop text")
    if alphabet.normalise(stop) != stop:
        raise MobyError(f"the model never writes {stop!r}: choose another stop text")
    return stop


def through(stop: str, text: str) -> str:
    """The text up to the end of its first stop text."""
    return "".join(text.partition(stop)[:2]) if stop else text

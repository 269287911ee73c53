"""How to generate: the options, checked."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_type_hints

from msgspec import Meta

from moby_rnn.models.trained import Trained
from moby_rnn.settings import Amount, Count, Index, Text, checked
from moby_rnn.support.errors import MobyError
from moby_rnn.text.reading import read_string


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


def stop_text(model: Trained, options: Options) -> str:
    stop = "".join(read_string(options.stop.upper() if model.alphabet.folded else options.stop))
    if missing := set(stop) - set(model.alphabet.symbols):
        raise MobyError(f"the model never writes {min(missing)!r}: choose another stop text")
    return stop

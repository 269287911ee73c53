"""Every setting, with its type, its range and the default that params.yaml repeats for DVC."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec
from msgspec import Meta

from moby_rnn.support.errors import MobyError

NO_FILE = "data/no_model"  # stands for none, since each of DVC's dependencies must exist

_count = Annotated[int, Meta(ge=1, le=2**40)]
_layers = Annotated[int, Meta(ge=1, le=64)]
_positive = Annotated[float, Meta(gt=0, le=1e12)]
_amount = Annotated[float, Meta(ge=0, le=1e12)]
_share = Annotated[float, Meta(ge=0, lt=1)]
_auto = Literal["auto"]

Text = Annotated[str, Meta(description="text")]
Name = Annotated[str, Meta(min_length=1, description="a name or a path")]
NameOrAll = Annotated[
    Annotated[str, Meta(min_length=1)] | None, Meta(description="a name, or null for all")
]
Flag = Annotated[bool, Meta(description="true or false")]
Index = Annotated[int, Meta(ge=0, description="a whole number from 0 up")]
Count = Annotated[_count, Meta(description="a whole number from 1 up")]
CountOrAll = Annotated[_count | None, Meta(description="a whole number from 1 up, or null for all")]
CountOrAuto = Annotated[_count | _auto, Meta(description="a whole number from 1 up, or auto")]
Layers = Annotated[_layers, Meta(description="a whole number from 1 to 64")]
LayersOrAuto = Annotated[_layers | _auto, Meta(description="a whole number from 1 to 64, or auto")]
Minutes = Annotated[_positive | None, Meta(description="a number above 0, or null for none")]
Order = Annotated[int, Meta(ge=1, le=32, description="a whole number from 1 to 32")]
GibbsSteps = Annotated[int, Meta(ge=1, le=10_000, description="a whole number from 1 to 10,000")]
Positive = Annotated[_positive, Meta(description="a number above 0")]
PositiveOrAuto = Annotated[_positive | _auto, Meta(description="a number above 0, or auto")]
Amount = Annotated[_amount, Meta(description="a number from 0 up")]
AmountOrAuto = Annotated[_amount | _auto, Meta(description="a number from 0 up, or auto")]
Share = Annotated[_share, Meta(description="a number from 0 up to, but not, 1")]
ShareOrAuto = Annotated[_share | _auto, Meta(description="at least 0 and below 1, or auto")]
Temperatures = Annotated[
    tuple[_amount, ...], Meta(min_length=1, description="a list of numbers from 0 up")
]


@dataclass(frozen=True, slots=True)
class Settings:
    """The top-level keys, and the `block` that `model` names."""

    corpus: Name = "data/moby.txt"
    val_corpus: Name = NO_FILE
    test_corpus: Name = NO_FILE
    include: NameOrAll = None
    column: NameOrAll = None
    encoding: Name = "utf-8"
    encoding_errors: Literal["strict", "replace"] = "strict"
    alphabet: Literal["folded", "verbatim"] = "folded"
    lines: Flag = False
    val_fraction: Share = 0.05
    test_fraction: Share = 0.05
    model: Name = "stack_rbm"
    temporal_depth: Count = 64
    context_size: CountOrAuto = 128
    minutes: Minutes = None
    num_seq: CountOrAll = None
    random_seed: Index = 0
    init_from: Name = NO_FILE
    eval_chars: CountOrAll = None
    pred_chars: CountOrAll = None
    seq_idx: Index = 42
    sampler: Literal["exact", "gibbs"] = "exact"
    n_gibbs: GibbsSteps = 3
    seed_text: Text = "Call me Ishmael."
    temperatures: Temperatures = (0.5, 1.0, 1.5)
    sample_length: Index = 500
    prj_name: Name = "moby_rnn"
    work_dir: Name = "results"
    block: Any = None

    def but(self, **changes: Any) -> "Settings":
        """A changed copy. Unlike `replace`, it lacks what a stage's own settings lack."""
        other = object.__new__(Settings)
        for key in (item.name for item in fields(self) if hasattr(self, item.name)):
            object.__setattr__(other, key, changes.get(key, getattr(self, key)))
        return other


KEYS = [item.name for item in fields(Settings) if item.name != "block"]
PATH_KEYS = "corpus", "val_corpus", "test_corpus", "init_from"  # the files that a run reads
TEXT_KEYS = {*PATH_KEYS, "include", "column", "encoding", "seed_text", "prj_name", "work_dir"}


def build(values: Mapping[str, Any], blocks: Mapping[str, Any] | None = None) -> Settings:
    """Check settings and fill in the defaults. `blocks` has each recipe's dataclass.

    A block's key can be nested as in params.yaml, dotted (`lstm.epochs`) or bare (`epochs`).
    Without `blocks`, nested and dotted keys are passed over, which spares a stage the models.
    """
    flat = flatten(values)
    top = {key: _top_level(key, flat.pop(key)) for key in KEYS if key in flat}
    if blocks is None:
        for key in (key for key in flat if "." not in key):
            raise MobyError(f"there is no setting {key!r}: {suggest(key, KEYS)}")
        return Settings(**top)
    model, own = top.get("model", Settings().model), {}
    if model not in blocks:
        raise MobyError(
            f"there is no model {model!r}: {suggest(model, blocks)} (a plug-in's recipe needs "
            "--plugin, an import or the pipeline's plugins folder)"
        )
    for key, value in flat.items():
        prefix, _, last = key.rpartition(".")
        name = prefix if prefix in blocks else model
        hints = _hints(blocks[name])
        if last not in hints or prefix not in ("", name):
            known = [f"{name}.{item}" for item in hints] if prefix else [*KEYS, *hints]
            raise MobyError(f"model {name} has no setting {key!r}: {suggest(key, known)}")
        value = checked(key, value, hints[last])
        if name == model:
            own[last] = value
    return Settings(**top, block=blocks[model](**own))


def checked(key: str, value: Any, kind: Any) -> Any:
    """Return the value as the annotated type, or say what the type is."""
    plain = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers
    try:
        return msgspec.convert(plain, kind)
    except msgspec.ValidationError:
        choices = get_args(kind)
        wanted = getattr(choices[-1], "description", None) or "one of " + ", ".join(choices)
        raise MobyError(f"{key} is {value!r}: it must be {wanted}") from None


def parse_yaml(text: str, source: str) -> Any:
    """Read YAML 1.2, as DVC does: `1e-05` is a number and `NO` is text."""
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        if mark := getattr(error, "problem_mark", None):
            problem = f"line {mark.line + 1}: {problem}"
        raise MobyError(f"{source} is not valid YAML ({problem}): mend or quote it") from None


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` pairs, as given to -S."""
    values = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise MobyError(f"{override!r} has no value: write it as key=value")
        literal = key in TEXT_KEYS and text[:1] not in ("'", '"') and text != "null"
        values[key] = text if literal else parse_yaml(text, repr(override))
    return values


def _top_level(key: str, value: Any) -> Any:
    if value is None and getattr(Settings(), key) == NO_FILE:
        value = NO_FILE
    elif key in TEXT_KEYS and (type(value) in (int, float) or hasattr(value, "__fspath__")):
        value = str(value)  # DVC hands seed_text=1851 over as a number
    elif key == "temperatures" and type(value) in (int, float):
        value = [value]
    value = checked(key, value, _hints(Settings)[key])
    if key == "encoding":
        try:
            "a".encode(value)
        except LookupError:
            raise MobyError(f"there is no encoding {value!r}: try utf-8 or cp1252") from None
    return value


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Write the keys of nested blocks as `block.key`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if key not in KEYS and isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": setting for inner, setting in value.items()}
        else:
            flat[str(key)] = value
    return flat


@cache
def _hints(owner: type) -> dict[str, Any]:
    return get_type_hints(owner, include_extras=True)


def suggest(word: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else "choose from " + ", ".join(known)

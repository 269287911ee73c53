"""The one list of recipes. Those of the package and those of plug-ins enter it in the same way."""

import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from moby_rnn.models.base import Storable
from moby_rnn.recipes.job import Job, by_gradient, one_phase
from moby_rnn.settings import KEYS
from moby_rnn.support.errors import MobyError
from moby_rnn.training.backprop import Backprop
from moby_rnn.training.effort import Phase
from moby_rnn.training.plan import Automatic, Gradient


@dataclass(frozen=True)
class Recipe:
    """A model, and the way to train it."""

    model: Any  # its class
    source: str | None  # the file that registered it; a notebook has none
    block: Any = Gradient  # the dataclass of its settings
    automatic: Automatic = Automatic()  # noqa: RUF009 (it is frozen)
    fit: Callable[[Job], Storable] = by_gradient
    phases: Callable[[Job], list[Phase]] = one_phase  # what `fit` will do, for `minutes`
    learner: type[Backprop] = Backprop
    shape: Callable[[Job], Any] = Job.shape_by_name
    is_rbm: bool = False
    shaped_by: tuple[str, ...] = ()  # the settings that fix its shape, beside its Shape's fields

    @property
    def plugin(self) -> str | None:
        """What a model file calls the code that it needs, if the package does not have it."""
        if self.source and Path(self.source).parent == Path(__file__).parent:
            return None
        return Path(self.source or "notebook").name

    @property
    def inherited(self) -> list[str]:
        """The settings that a model which continues from another must share with it."""
        named = (
            [item.name for item in fields(self.model.Shape)] if hasattr(self.model, "Shape") else []
        )
        return ["model", "alphabet", "lines", "context_size", *self.shaped_by, *named]


RECIPES: dict[str, Recipe] = {}


def register(name: str, model: type[Storable], **more: Any) -> None:
    """Let the setting `model` name a recipe. `more` are the other fields of `Recipe`."""
    source = sys._getframe(1).f_globals.get("__file__")
    taken = name in RECIPES and RECIPES[name].source != source
    if taken or name in KEYS or not name.isidentifier():
        raise MobyError(f"a recipe cannot be named {name!r}: choose a new word with no punctuation")
    RECIPES[name] = Recipe(model, source, **more)


def load_plugins(paths: Iterable[Path]) -> None:
    """Import these Python files, and those in these folders, each once."""
    for path in paths:
        for file in sorted(path.glob("[!.]*.py")) if path.is_dir() else [path]:
            name = "plugin_" + hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]
            spec = importlib.util.spec_from_file_location(name, file)
            if not (file.is_file() and spec and spec.loader):
                raise MobyError(f"{file} is not a Python file: give the plug-in's path")
            if name not in sys.modules:
                sys.modules[name] = importlib.util.module_from_spec(spec)
                try:
                    spec.loader.exec_module(sys.modules[name])
                except ModuleNotFoundError as missing:
                    del sys.modules[name]
                    raise MobyError(f"{file} needs {missing.name}: install it") from None

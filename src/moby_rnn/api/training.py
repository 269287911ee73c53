"""Training and evaluation, from what a user gives."""

import io
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from moby_rnn import recipes, storage
from moby_rnn.analysis import metrics
from moby_rnn.api.model import Model, Place
from moby_rnn.models.trained import Trained
from moby_rnn.recipes.curves import Callback, growing_csv
from moby_rnn.recipes.held_out import checked, warn_of_overlap
from moby_rnn.recipes.run import inherited, training
from moby_rnn.settings import NO_FILE, Settings
from moby_rnn.support.console import heard
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import check_writable
from moby_rnn.text import splitting
from moby_rnn.text.corpus import Corpus
from moby_rnn.text.names import could_be_name
from moby_rnn.text.preparing import TEXTS, read_document
from moby_rnn.text.reading import Source, is_list

log = logging.getLogger(__name__)


def train(
    text: Source | None = None,
    *,
    checkpoint_dir: Place | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> Model:
    """Train on a string, a list of strings, a binary stream, or a `pathlib.Path`'s file or folder.

    The settings are the top-level keys of params.yaml and the keys of the chosen model's block.
    With a `checkpoint_dir`, the same call resumes after an interruption. The `callback` gets each
    row of the history as it is made.
    """
    if not (callback is None or callable(callback)):
        raise MobyError(f"callback is {type(callback).__name__}: give a function of one row")
    corpus, chosen, parent = _prepare(*_sources(text, settings), progress)
    folder = Path(checkpoint_dir) if checkpoint_dir else None
    with training(corpus, chosen, parent, folder, progress, callback) as done:
        return Model(done)


def train_to_file(
    text: Source,
    output: Place,
    *,
    curves: Place | None = None,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Train, save the model and return its metrics, reading the text only once.

    After an interruption, the same call resumes from .checkpoints beside the output. The CSV file
    `curves` gains each row of the history as it is made.
    """
    output, (sources, values) = Path(output), _sources(text, settings)
    _check_output(output, sources)
    if curves:
        start = values.get("init_from")
        models = {"model": output, "init_from": Path(start) if isinstance(start, str) else start}
        _check_output(Path(curves), sources | models)
    corpus, chosen, parent = _prepare(sources, values, progress)
    folder, callback = output.parent / ".checkpoints", growing_csv(Path(curves)) if curves else None
    with training(corpus, chosen, parent, folder, progress, callback) as done:
        storage.save(done, output)
    return metrics.evaluate(done, checked(done, corpus), chosen).figures


def evaluate(model: Model, text: Source, **settings: Any) -> dict[str, Any]:
    """The pipeline's metrics, given the text that the model was trained on."""
    return metrics.evaluate(model._trained, *held_out(model._trained, text, **settings)).figures


def held_out(trained: Trained, text: Source, **settings: Any) -> tuple[Corpus, Settings]:
    """The model's own corpus, cut as it was for training, and the settings to evaluate it with."""
    sources, values = _sources(text, settings)
    own = {key: trained.settings[key] for key in ("alphabet", "lines", *splitting.FRACTIONS)}
    for key in (key for key in own if values.get(key, own[key]) != own[key]):
        raise MobyError(
            f"the model was trained with {key}={own[key]}, and no other value gives its held-out "
            f"text: leave {key} out"
        )
    chosen = recipes.build_settings(own | {"random_seed": trained.settings["random_seed"]} | values)
    document = read_document(sources, chosen, trained.alphabet.symbols)
    shares = chosen.val_fraction, chosen.test_fraction
    corpus = checked(trained, splitting.cut(document, *shares, by_place=not trained.seen))
    warn_of_overlap(corpus, trained.figures["train_chars"])
    return corpus, chosen


def settings_for(
    values: dict[str, Any], parent: Trained | None = None, lines: bool = False
) -> Settings:
    """Checked settings. The model's shape defaults to the parent's."""
    shape = inherited(parent) if parent else {}
    if parent and values.get("model", shape["model"]) != shape["model"]:
        shape = {}  # training says what is wrong
    usual = {"alphabet": "verbatim", "lines": lines, "context_size": "auto"}
    chosen = recipes.build_settings(usual | shape | values)
    if idle := [key for key in values if "." in key and not key.startswith(f"{chosen.model}.")]:
        log.warning("the model is %s, so %s has no effect", chosen.model, " or ".join(idle))
    return chosen


def _sources(
    text: Source | None, settings: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part the texts from the other settings. In a setting, a short line is a path."""
    values = dict(settings)
    given = {key: values.pop(key, None) for key in TEXTS}
    sources: dict[str, Any] = {"corpus": None}
    for key, source in given.items():
        if isinstance(source, str) and source and could_be_name(source):
            source = Path(source)
        if source is not None and not (isinstance(source, Path) and source == Path(NO_FILE)):
            sources[key] = source
    return sources if text is None else sources | {"corpus": text}, values


def _prepare(
    sources: dict[str, Any], values: dict[str, Any], progress: bool
) -> tuple[Corpus, Settings, Trained | None]:
    parent = _parent(values.pop("init_from", None), values.get("model"))
    settings = settings_for(values, parent, lines=is_list(sources["corpus"]))
    document = read_document(sources, settings, parent.alphabet.symbols if parent else "")
    document.alphabet.check_erased()
    corpus = splitting.split(document, settings.val_fraction, settings.test_fraction)
    if progress:
        with heard(log):
            log.info("%s", document.summary)
            log.info("%s", corpus.describe())
    return corpus, settings, parent


def _parent(init_from: Any, model: Any) -> Trained | None:
    if isinstance(init_from, Model):
        return init_from._trained
    named = recipes.build_settings({"init_from": init_from} | ({"model": model} if model else {}))
    return storage.load_parent(named.init_from, model)


def _check_output(output: Path, sources: dict[str, Any]) -> None:
    for key, source in sources.items():
        clash = isinstance(source, os.PathLike) and output.resolve().is_relative_to(
            Path(source).resolve()
        )
        with suppress(OSError, TypeError, ValueError):  # the same file under another name
            place = source.fileno() if isinstance(source, io.IOBase) else source
            clash = clash or os.path.samestat(os.stat(place), output.stat())
        if clash:
            raise MobyError(f"{output} is the {key} or lies inside it: write to another place")
    check_writable(output)

"""Write one web page that runs a model offline: the files of browser/, with the weights inside."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from string import Template
from typing import Any, BinaryIO

import numpy as np

from moby_rnn.generation.options import LENGTH, item_length
from moby_rnn.models.rbm.model import Rbm
from moby_rnn.models.trained import Trained

_SCRIPTS = "alphabet.js", "networks.js", "reading.js", "views.js", "controls.js"


def write_page(model: Trained, stream: BinaryIO, title: str) -> None:
    shape, arrays = model.predictor.dump()
    alphabet = model.alphabet
    described = {
        "kind": "rbm" if isinstance(model.predictor, Rbm) else "recurrent",
        "shape": shape,
        "symbols": list(alphabet.symbols),
        "folded": alphabet.folded,
        "lines": alphabet.lines,
        "length": item_length(model) if alphabet.lines else LENGTH,
    }
    style, script = _source("page.css"), '"use strict";\n' + "\n".join(map(_source, _SCRIPTS))
    before, after = _source("page.html").split("$weights")
    values = {
        "title": html.escape(title),
        "summary": html.escape(_summary(model, shape)),
        "model": json.dumps(described).replace("<", "\\u003c"),  # or a text could end its element
        "style": style,
        "script": script,
        "style_hash": _hash(style),
        "script_hash": _hash(script),
    }
    stream.write(Template(before).substitute(values).encode(errors="replace"))
    _write_array(stream, "items", model.items.astype("<u8"))
    for name, array in arrays.items():
        # A matrix to an element, so that the page decodes each only when it gets there.
        for index, part in enumerate(array if array.ndim == 3 else [array]):
            _write_array(stream, f"{name}.{index}", part.astype("<f4"))
    stream.write(Template(after).substitute(values).encode(errors="replace"))


def _summary(model: Trained, shape: dict[str, Any]) -> str:
    if isinstance(model.predictor, Rbm):
        count = shape["positions"]
        kind = f"A stack of {count} RBMs" if count > 1 else "A recurrent RBM"
    else:
        kind = {"tanh": "An RNN", "gru": "A GRU", "lstm": "An LSTM"}[shape["cell"]]
        kind += "-RBM" if shape["rbm_width"] else ""
        kind += f" of {shape['layers']} layers" if shape["layers"] > 1 else ""
    return (
        f"{kind} that predicts text one character at a time, with {shape['width']:,} hidden units, "
        f"{len(model.alphabet):,} symbols and {model.predictor.parameters:,} weights."
    )


def _source(name: str) -> str:
    return files("moby_rnn.export").joinpath("browser", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """For the page's policy, which lets nothing else run or load."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _write_array(stream: BinaryIO, name: str, array: np.ndarray) -> None:
    stream.write(f'<script type="application/octet-stream" id="array.{name}">'.encode())
    stream.write(base64.b64encode(array.tobytes()))
    stream.write(b"</script>\n")

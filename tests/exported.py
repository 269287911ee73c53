"""The models that each export is held to, and the programs that tests hand them to."""

import functools
import importlib
import os
from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT, TEXT, small

import moby_rnn

ODD_TEXT = (
    TEXT.replace("ing ", "<s>\t").replace("the ", "é\u00a0🐳\\").replace("of ", "</script><!--")
)
NAMES = "\n".join(sorted(set(TEXT.replace("of ", "of_").split()))).replace("_", " ") + "\n"
FIXTURES = ["stack_rbm", "shared_rbm", "stack_rbm_cd", "shared_rbm_cd", "rnn", "gru", "lstm"]
FIXTURES += ["rnn_rbm", "min_char_rnn"]
SHAKEN = {  # the text, the recipe, and other settings
    "verbatim stack": (ODD_TEXT, "stack_rbm", {"context_size": 37}),
    "verbatim rnn_rbm": (ODD_TEXT, "rnn_rbm", {}),
    "verbatim lstm": (ODD_TEXT, "lstm", {"layers": 3}),
    "verbatim cd": (ODD_TEXT, "shared_rbm_cd", {}),
    "word stack": (ODD_TEXT, "stack_rbm", {"temporal_depth": 4}),
    "list word stack": (NAMES, "stack_rbm", {"temporal_depth": 4, "lines": True}),
    "list gru": (NAMES, "gru", {"lines": True, "layers": 2}),
    "list cd": (NAMES, "stack_rbm_cd", {"lines": True, "temporal_depth": 3}),
    "folded list stack": (NAMES, "stack_rbm", {"lines": True, "alphabet": "folded"}),
}
NETWORKS = [*FIXTURES, *SHAKEN]


@functools.cache
def network(name):
    """A format 1 file, or a small model with noise on its weights, so that each of them shows."""
    if name not in SHAKEN:
        return moby_rnn.load(ROOT / f"tests/models/{name}.npz")
    text, recipe, settings = SHAKEN[name]
    settings = small(recipe, epochs=1, alphabet="verbatim") | settings
    trained = moby_rnn.train(text, **settings)._trained
    shape, arrays = trained.predictor.dump()
    if "word" in name:
        shape["word_ends"] = [trained.alphabet.symbols.index(end) for end in " ,"]
    rng = np.random.default_rng(0)
    noisy = {key: x + 0.25 * rng.standard_normal(x.shape, np.float32) for key, x in arrays.items()}
    return moby_rnn.Model(replace(trained, predictor=trained.predictor.restore(shape, noisy)))


def missing(what):
    """Skip the test, except in CI, which must run everything."""
    (pytest.fail if os.environ.get("MOBY_RNN_TEST_ALL") else pytest.skip)(f"needs {what}")


def need(module):
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        missing(f"{module}: run make interop")

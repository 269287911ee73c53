"""The registry, the examples, and the check that authors of plug-ins run."""

import re
import sys

import numpy as np
import pytest
import reference
from conftest import RECIPES, ROOT, TEXT, file_bytes, small, trained
from test_recipes import interrupt

import moby_rnn
from moby_rnn import MobyError, recipes
from moby_rnn.plugin import register
from moby_rnn.support.files import read_arrays, write_arrays

Plain = reference.numpy_rbm.NumpyRbm


@pytest.fixture(autouse=True)
def forget_plugins():
    before = dict(recipes.RECIPES)
    yield
    recipes.RECIPES.clear()
    recipes.RECIPES.update(before)
    for name in [name for name in sys.modules if name.startswith("plugin_")]:
        del sys.modules[name]


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_built_in_recipes_pass_the_check(recipe):
    assert moby_rnn.check(recipe) is None


def test_the_numpy_rbm_gets_everything_that_a_built_in_recipe_does(tmp_path, monkeypatch):
    example = ROOT / "examples/numpy_rbm.py"
    assert len(example.read_text(encoding="utf-8").splitlines()) <= 100
    recipes.load_plugins([example])
    moby_rnn.check("numpy_rbm")
    settings = small("numpy_rbm", epochs=4)
    model = moby_rnn.train(TEXT, **settings)
    figures = moby_rnn.evaluate(model, TEXT)
    assert figures["bits_per_char"] < figures["unigram_bits_per_char"] - 0.4
    assert model.generate(length=30) == model.generate_many(3, length=30)[0]
    interrupt(monkeypatch, tmp_path / "kept", 7, **settings)
    resumed = moby_rnn.train(TEXT, checkpoint_dir=tmp_path / "kept", **settings)
    assert file_bytes(resumed, tmp_path) == file_bytes(model, tmp_path)
    child = moby_rnn.train(TEXT, init_from=tmp_path / "bytes.npz", epochs=0.1)
    assert child.history[0]["val_bits_per_char"] < model.history[0]["val_bits_per_char"] - 0.3
    del recipes.RECIPES["numpy_rbm"]
    with pytest.raises(MobyError, match=r"plug-in numpy_rbm\.py: .*--plugin"):
        moby_rnn.load(tmp_path / "bytes.npz")


def test_the_transformer_passes_the_check_and_learns():
    pytest.importorskip("torch", reason="the transformer example needs PyTorch")
    recipes.load_plugins([ROOT / "examples/torch_transformer.py"])
    moby_rnn.check("transformer", epochs=1)
    model = moby_rnn.train(TEXT, **small("transformer", context_size=16, batch_size=16, epochs=4))
    figures = moby_rnn.evaluate(model, TEXT)
    assert figures["bits_per_char"] < figures["unigram_bits_per_char"] - 0.3


def test_the_manuals_model_passes_its_check():
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert recipes.RECIPES["bigram"].plugin == "notebook"


class WrongGradient(Plain):
    def backpropagate(self, inputs, targets, state, gradient, rng):
        result = super().backpropagate(inputs, targets, state, gradient, rng)
        gradient["W"] *= 0.9
        return result


class Unnormalised(Plain):
    def predict(self, inputs, state):
        log_probs, state = super().predict(inputs, state)
        return log_probs + 0.01, state


class SeesAhead(Plain):
    def predict(self, inputs, state):
        return super().predict(np.roll(inputs, -1, axis=0), state)


class DropsItsState(Plain):
    def predict(self, inputs, state):
        return super().predict(inputs, state)[0], state


class ForgetsInTraining(Plain):
    def backpropagate(self, inputs, targets, state, gradient, rng):
        return super().backpropagate(inputs, targets, state, gradient, rng)[0], state


class KeepsASecret(Plain):
    tilt = 0

    def initialise(self, rng, counts):
        super().initialise(rng, counts)
        self.tilt = counts / counts.sum()

    def predict(self, inputs, state):
        log_probs, state = super().predict(inputs, state)
        return reference.log_softmax(log_probs + self.tilt), state


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (WrongGradient, "gradient of W"),
        (Unnormalised, "sum to 1"),
        (SeesAhead, "later input"),
        (DropsItsState, "in pieces"),
        (ForgetsInTraining, "carry the state"),
        (KeepsASecret, "saved and loaded"),
    ],
)
def test_the_check_names_each_fault(model, fault):
    register("faulty", model)
    with pytest.raises(MobyError, match=fault):
        moby_rnn.check("faulty", epochs=1)


@pytest.mark.parametrize("name", ["lstm", "corpus", "my.model"])
def test_a_plugin_cannot_take_a_name_that_is_in_use(name):
    with pytest.raises(MobyError, match="cannot be named"):
        register(name, Plain)


def test_bad_plugin_files_get_one_line(tmp_path):
    (tmp_path / "needy.py").write_text("import no_such_library")
    with pytest.raises(MobyError, match="needs no_such_library"):
        recipes.load_plugins([tmp_path])
    with pytest.raises(MobyError, match="not a Python file"):
        recipes.load_plugins([tmp_path / "missing.py"])


def test_an_unknown_cell_is_named(tmp_path):
    trained("gru").save(tmp_path / "m.npz")
    header, arrays = read_arrays(tmp_path / "m.npz")
    header["shape"]["cell"] = "minimal"
    write_arrays(tmp_path / "m.npz", header, arrays)
    with pytest.raises(MobyError, match="cell is 'minimal'"):
        moby_rnn.load(tmp_path / "m.npz")

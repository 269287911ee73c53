import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import moby_rnn
from moby_rnn import recipes

ROOT = Path(__file__).parents[1]
NOVEL = (ROOT / "data/moby.txt").read_text(encoding="utf-8")
TEXT = NOVEL[:6000]
MOBY = sys.executable, "-m", "moby_rnn"
RECIPES = recipes.names()
NEURAL = [name for name in RECIPES if name != "ngram"]
ENV = os.environ | {
    "PATH": str(Path(sys.executable).parent) + os.pathsep + os.environ["PATH"],
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


def small(recipe, **changes):
    """Settings that train in a moment. The width is not a multiple of any vector's."""
    settings = {"model": recipe, "alphabet": "folded", "context_size": 21, "temporal_depth": 8}
    if recipe != "ngram":
        settings["epochs"] = 2
    return settings | changes


@functools.cache
def trained(recipe, **changes):
    return moby_rnn.train(TEXT, **small(recipe, **changes))


def file_bytes(model, folder):
    model.save(folder / "bytes.npz")
    return (folder / "bytes.npz").read_bytes()


def run(*command, cwd=None, ok=True, env=None, **options):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=ENV | (env or {}), capture_output=True, **options
    )
    done.out, done.err = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
    assert (done.returncode == 0) == ok, done.out + done.err
    assert "Traceback" not in done.err
    return done


@pytest.fixture(scope="session")
def first_project(tmp_path_factory):
    from project import make_project

    root = tmp_path_factory.mktemp("first")
    make_project(root)
    return root


@pytest.fixture
def project(first_project, tmp_path):
    return shutil.copytree(first_project, tmp_path / "project")


@pytest.fixture
def rng():
    return np.random.default_rng(0)

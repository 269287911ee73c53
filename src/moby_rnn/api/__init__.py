"""The library's public names: see docs/api.md."""

from moby_rnn.api.checks import check
from moby_rnn.api.model import Model, identify, load
from moby_rnn.api.training import evaluate, train, train_to_file

__all__ = ["Model", "check", "evaluate", "identify", "load", "train", "train_to_file"]

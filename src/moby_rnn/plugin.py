"""What the author of a model needs: see docs/extending.md."""

# ruff: noqa: F401
from moby_rnn.kernels.arrays import (
    bernoulli,
    categorical,
    dropout,
    exp,
    log,
    log_softmax,
    matmul,
    normal,
    sigmoid,
    softmax,
    softplus,
    tanh,
)
from moby_rnn.models.base import Arrays, Offset, State
from moby_rnn.models.network import Layout, Network, Shape, Weight
from moby_rnn.recipes.registry import register
from moby_rnn.settings import Count, Positive, Share, ShareOrAuto
from moby_rnn.training.plan import Automatic, Gradient

"""Refuse, before allocating, a model that is too large."""

from typing import Any

from moby_rnn.models.network import Network, size_of
from moby_rnn.support.errors import MobyError
from moby_rnn.support.machine import check_memory

MAX_WEIGHTS = 500_000_000


def shard_count(streams: int, weights: int, each: int = 12) -> int:
    """The parts of a batch: a power of two, of `each` streams or more, and few for large models."""
    least = 2 if streams >= 4 else 1
    return 1 << (max(least, min(streams // each, 2**23 // weights, 16)).bit_length() - 1)


def check_size(model: type[Network], shape: Any, window: int, streams: int) -> None:
    """Check a network against the limit, and its training against this machine's memory."""
    weights = size_of(model.layout(shape))
    cure = "lower context_size"
    if getattr(shape, "positions", 1) > 1:
        cure += " or temporal_depth, or use a shared RBM"
    if weights > MAX_WEIGHTS:
        raise MobyError(
            f"the model would have {weights:,} weights and the limit is {MAX_WEIGHTS:,}: {cure}"
        )
    copies = 8 + shard_count(streams, weights)  # packed forms, moments, the best, gradients
    tape = window * streams * (shape.symbols + 12 * shape.width * getattr(shape, "layers", 1))
    if tape > copies * weights:
        cure = "lower batch_size or temporal_depth"
    check_memory(4 * (copies * weights + tape), cure)

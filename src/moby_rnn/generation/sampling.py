"""Samples from a model: one as it is drawn, or many side by side."""

import itertools
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from moby_rnn.generation.drawing import Rule, unroll
from moby_rnn.generation.options import Options, stop_text, through
from moby_rnn.models.base import Predictor
from moby_rnn.models.rbm.gibbs import ClampedGibbs
from moby_rnn.models.trained import Trained
from moby_rnn.scoring.cursor import Cursor, read
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError

log = logging.getLogger(__name__)
_PIECE = 1024  # characters drawn between two looks at the text
STREAMS = 32  # samples in one thread's task


def prime(model: Trained, prompt: str) -> Cursor:
    """Read a prompt, with a warning if the model has not met some of its characters."""
    cursor, unknown = Cursor.start(model), 0
    for _, scores, after in read(cursor, [model.alphabet.normalise(prompt)]):
        cursor, unknown = after, unknown + int((scores.ids == len(model.alphabet)).sum())
    if unknown:
        log.warning("the prompt has %d characters that are not in the model's alphabet", unknown)
    return cursor


def stream(model: Trained, prompt: str, options: Options, number: int = 0) -> Iterator[str]:
    """Yield the prompt and then its continuation, piece by piece. Each number is another sample."""
    stop = stop_text(model, options)
    pieces = _draw(prime(model, prompt), options, [number])
    first = next(pieces, None)  # so that an error comes before any text
    yield model.alphabet.normalise(prompt)
    tail = ""
    for ids in itertools.chain([] if first is None else [first], pieces):
        text = tail + model.alphabet.decode(ids[:, 0])
        yield through(stop, text)[len(tail) :]
        if stop and stop in text:
            return
        tail = text[max(0, len(text) - len(stop)) :]


def continuations(start: Cursor, options: Options, numbers: range) -> list[str]:
    """What `stream` adds to a prompt for each number, drawn side by side."""
    model = start.model
    stop = stop_text(model, options)

    def run(part: slice) -> list[str]:
        texts = [""] * len(numbers[part])
        for drawn in _draw(start, options, numbers[part]):
            texts = [t + model.alphabet.decode(new) for t, new in zip(texts, drawn.T, strict=True)]
            if stop and all(stop in text for text in texts):
                break
        return [through(stop, text) for text in texts]

    parts = threads.split(len(numbers), -(-len(numbers) // STREAMS))
    return [text for texts in threads.each(run, parts if numbers else []) for text in texts]


def _draw(start: Cursor, options: Options, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield ids (T, B). Character t of a sample spends number t of that sample's own source.

    NumPy promises that PCG64's raw numbers never change, but not what a Generator makes of them.
    """
    alphabet, predictor = start.model.alphabet, _sampler(start.model, options, numbers)
    sources = [np.random.PCG64([options.seed, number]) for number in numbers]
    rule = Rule(options.temperature, min(options.top_k, predictor.symbols), options.top_p)
    inputs, state = start.streams(len(numbers))
    piece = _PIECE // 32 if options.stop else _PIECE
    for done in range(0, options.length, piece):
        bits = [source.random_raw(min(piece, options.length - done)) for source in sources]
        uniforms = (np.stack(bits, axis=1) >> 11) * 2.0**-53
        drawn, state = unroll(predictor, inputs, state, rule, uniforms, alphabet.restart)
        inputs = alphabet.inputs(drawn[-1])
        yield drawn


def _sampler(model: Trained, options: Options, numbers: Sequence[int]) -> Predictor:
    predictor = model.predictor
    if options.sampler == "exact":
        return predictor.for_drawing() if hasattr(predictor, "for_drawing") else predictor
    if not predictor.is_rbm:
        raise MobyError(f"{model.settings['model']} is not an RBM: set sampler to exact")
    return ClampedGibbs(predictor, model.counts, options.n_gibbs, [options.seed, 1], numbers)

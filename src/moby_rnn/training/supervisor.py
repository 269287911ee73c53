"""The loop round any learner: progress, validation, best weights, checkpoints and stopping."""

import logging
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from moby_rnn.models.base import Arrays
from moby_rnn.models.network import Network
from moby_rnn.scoring import scorer
from moby_rnn.support.errors import MobyError
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import Passage
from moby_rnn.training.checkpoints import Checkpoints

log = logging.getLogger(__name__)
REPORTS = 20  # a validation and a checkpoint every 5%
_NOISE = 0.03  # bits per character
_BLOWN_UP = 50.0  # bits per character that no working model reaches


class Learner(ABC):
    """A way to train a network. An update depends only on its number and on `arrays`."""

    network: Network
    steps: int
    chars_per_step: int
    arrays: Arrays  # everything that updates change, but for the weights
    loss_name = "train_bits_per_char"
    may_worsen = False  # true where the objective is not prediction
    validated = True  # false where the last weights are wanted, however they predict

    @abstractmethod
    def update(self, step: int) -> float:
        """Change the weights, and return the loss on this step's text."""

    def summary(self, mean_loss: float) -> float:
        """The loss to report, given its mean since the last report."""
        return mean_loss

    def show(self) -> str:
        """Text to print with a report."""
        return ""


@dataclass
class Progress:
    """Where a phase stands. With the arrays, it is all that a checkpoint holds."""

    step: int = 0
    best_bits: float | None = None
    best_step: int = 0
    best_loss: float = 0.0  # the training loss at that step
    since_best: int = 0  # validations that were clearly worse
    last_bits: float = 0.0
    stopped: str = ""
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Supervisor:
    alphabet: Alphabet
    train: Passage
    validation: Passage
    checkpoints: Checkpoints
    show_progress: bool
    history: list[dict[str, Any]] = field(default_factory=list)
    on_row: Callable[[dict[str, Any]], object] | None = None  # hears each row of the history
    most_chars: int = 65_536  # of validation text, at each report

    def expect(self, chars: int) -> None:
        """Keep the validations of a run that trains on so many characters to an eighth of them."""
        self.most_chars = min(self.most_chars, chars // (8 * REPORTS))

    def run(
        self,
        learner: Learner,
        phase: str,
        *,
        patience: int = 0,
        reports: int = REPORTS,
        trained_already: bool = False,
        must_move: bool = False,
    ) -> None:
        """Train, and leave the best weights in the network.

        Weights that are `trained_already` compete for best, unless the phase `must_move`, and are
        what is left if training blows up at once.
        """
        network, best = learner.network, learner.network.flat.copy()
        arrays = {"weights": network.flat, "best": best, **learner.arrays}
        saved = self.checkpoints.restore(phase, arrays)
        progress = Progress(**saved or {})
        network.refresh()
        if saved:
            self._tell(progress.rows)
            log.info("resuming %s at update %d of %d", phase, progress.step, learner.steps)
        elif trained_already and not must_move and len(self.validation.ids):
            progress.best_bits = self._validate(network)["val_bits_per_char"]
        stops = sorted({math.ceil(learner.steps * (n + 1) / reports) for n in range(reports)})
        in_notebook = "ipykernel" in sys.modules
        with tqdm(
            desc=phase,
            total=learner.steps,
            initial=progress.step,
            disable=not (self.show_progress and (in_notebook or sys.stderr.isatty())),
            leave=in_notebook,
            bar_format="{l_bar}{bar}| {remaining} left{postfix}",
        ) as bar:
            for stop in stops:
                if progress.stopped or stop <= progress.step:
                    continue
                loss = _advance(learner, progress, stop, bar)
                self._review(learner, phase, progress, loss, best, patience)
                self.checkpoints.save(phase, vars(progress), arrays)
        self._conclude(learner, progress, trained_already)
        network.flat[:] = best
        network.refresh()
        self.history += progress.rows

    def _review(
        self,
        learner: Learner,
        phase: str,
        progress: Progress,
        loss: float,
        best: np.ndarray,
        patience: int,
    ) -> None:
        """Validate, keep the weights if they are the best, and decide whether to go on."""
        network = learner.network
        if not (loss < _BLOWN_UP and np.isfinite(network.flat).all()):
            progress.stopped = "diverged"
            return
        network.refresh()
        figures = self._validate(network) if learner.validated and len(self.validation.ids) else {}
        bits = figures.get("val_bits_per_char", self._guessing)  # with none, the latest weights win
        if not math.isfinite(bits):
            progress.stopped = "diverged"
            return
        before = self.history[-1]["chars"] if self.history else 0
        row = {"phase": phase, "chars": before + progress.step * learner.chars_per_step}
        row |= {learner.loss_name: learner.summary(loss), **figures}
        progress.rows.append(row)
        self._tell([row])
        if self.show_progress:
            _report(progress.step / learner.steps, row, learner.show())
        progress.last_bits = bits
        if learner.validated and bits >= self._guessing and not self._beats_guessing(network):
            return
        if progress.best_bits is None or bits <= progress.best_bits:
            progress.best_bits, progress.best_step, progress.since_best = bits, progress.step, 0
            progress.best_loss = loss
            best[:] = network.flat
        elif bits > progress.best_bits + _NOISE and loss < progress.best_loss - 3 * _NOISE:
            # Memorising. A mere plateau is no reason to stop: it ends as the rate falls.
            progress.since_best += 1
            progress.stopped = "early" if progress.since_best == patience else ""

    def _tell(self, rows: list[dict[str, Any]]) -> None:
        if self.on_row:
            for row in rows:
                self.on_row(dict(row))

    @property
    def _guessing(self) -> float:
        """Bits per character that are clearly worse than a uniform guess."""
        return math.log2(len(self.alphabet)) + 1

    def _beats_guessing(self, network: Network) -> bool:
        """On the training text: a few validation characters can be dear to a sound model too."""
        sample = np.resize(self.train.ids[:64], (8, 8)).T  # short streams are quick
        tally = scorer.tally(scorer.score(network, self.alphabet, [sample]))
        return tally.bits_per_char < self._guessing

    def _validate(self, network: Network) -> dict[str, float]:
        sample = self.validation.head(max(8192, min(self.most_chars, 2**25 // len(self.alphabet))))
        tally = scorer.exact(network, self.alphabet, sample)
        figures = {"val_bits_per_char": tally.bits_per_char, "next_step_accuracy": tally.accuracy}
        if network.is_rbm:
            figures["reconstruction_accuracy"] = scorer.reconstruction_accuracy(
                network, self.alphabet, sample.head(2048)
            )
        return figures

    def _conclude(self, learner: Learner, progress: Progress, trained_already: bool) -> None:
        where = f"update {progress.step} of {learner.steps}"
        kept = f"the best weights, from update {progress.best_step}, are kept"
        if progress.best_bits is None and not trained_already:
            raise MobyError(
                f"training diverged by {where}, before it had learnt anything: lower learning_rate"
            )
        last, least = progress.last_bits, progress.best_bits or 0
        if progress.stopped == "diverged":
            log.warning("training diverged at %s; %s. Try a lower learning_rate", where, kept)
        elif not learner.may_worsen and progress.best_step and last > least + 0.5:
            log.warning("the loss rose to %.2f bits by %s; %s", last, where, kept)
        elif not progress.best_step:
            log.warning("training never improved on the starting weights, so those are kept")
        elif progress.stopped:
            log.info("stopped early at %s, as validation no longer improved; %s", where, kept)


def _advance(learner: Learner, progress: Progress, stop: int, bar: tqdm) -> float:
    """Update until `stop`, and return the mean loss: infinity if it blew up on the way."""
    first, total = progress.step, 0.0
    with np.errstate(all="ignore"):
        while progress.step < stop:
            loss = learner.update(progress.step)
            progress.step += 1
            if not math.isfinite(loss):
                return math.inf
            total += loss
            if bar.update():
                bar.set_postfix_str(f"loss {learner.summary(total / (progress.step - first)):.3f}")
    return total / (stop - first)


def _report(share: float, row: dict[str, Any], extra: str) -> None:
    figures = "  ".join(f"{key} {value:.3f}" for key, value in row.items() if type(value) is float)
    with tqdm.external_write_mode():
        log.info("%s %3.0f%%  %s%s", row["phase"], 100 * share, figures, extra and f"\n{extra}")

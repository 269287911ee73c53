"""What a mix will train: the usual amount, or its `minutes` shared among the gate and networks."""

from dataclasses import dataclass, replace

from moby_rnn.models.mix.panel import LARGE_ALPHABET, Panel, panel_for
from moby_rnn.recipes import budget
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.words import Wording
from moby_rnn.training.effort import Phase

LESSONS, ROUND, MOST_LESSONS, MOST_END = 130_000, 110_000, 2_000_000, 100_000  # characters
TUNING_EPOCHS = 4
GATE_SHARE, WORDS_SHARE = 0.15, 0.7  # at most: of all the work, and of a fold's
MOST_FOLDS, FOLD_WORK = 4, 4e6  # each character of text takes this much before another fold pays
MOST_WEIGHTS, MOST_IN_CHARS = 11_000_000, 2_400_000  # in all networks: they bound the scoring time
_COUNTING, _LEARNING = 16_000, 160_000  # the work for a character, on one of the two cores


@dataclass(frozen=True)
class MixPlan:
    panel: Panel
    gate: tuple[int, int]  # its hidden units, and its units for each symbol
    rounds: list[list[slice]]  # the stretches that it learns from without networks
    epochs: int
    rates: tuple[float, float]  # without the networks, and with them
    decay: float
    folds: list[slice]  # the stretch that each set of networks leaves out
    chars: Job | None  # for a network over characters
    words: Phase | None = None

    def gate_work(self, chars: int, symbols: int) -> float:
        reading = 100_000 + 60 * self.panel.experts * symbols
        lessons = [(stretch, self.epochs) for some in self.rounds for stretch in some]
        lessons += [(stretch, TUNING_EPOCHS) for stretch in self.folds]
        learning = sum((s.stop - s.start) * (reading + n * _LEARNING) for s, n in lessons)
        return learning + (len(lessons) + 1) * chars * _COUNTING

    @property
    def phases(self) -> list[Phase]:
        """Of one fold."""
        chars = self.chars.recipe.phases(self.chars) if self.chars else []
        return chars + ([self.words] if self.words else [])

    def work(self, chars: int, symbols: int) -> float:
        return self.gate_work(chars, symbols) + len(self.folds) * budget.work_of(self.phases)

    def in_words(self) -> str:
        lessons = sum(s.stop - s.start for some in self.rounds for s in some)
        parts = [
            f"{len(self.folds)} x a network over {kind} ({budget.in_words(phase)})"
            for kind, phase in zip(("characters", "words"), self.phases, strict=False)
        ]
        return "; ".join([*parts, f"a gate that learns from {lessons:,} characters"])


def spread(chars: int, size: int, count: int) -> list[slice]:
    """So many evenly spaced stretches of this size, the first at the text's end."""
    size, count = max(1, size), max(1, min(count, chars))
    return [slice(end - size, end) for end in range(chars, 0, -(chars // count))[:count]]


def usual(job: Job, network: Job | None) -> MixPlan:
    chars, large = len(job.ids), len(job.alphabet) > LARGE_ALPHABET
    wanted = LESSONS // 3 if large else LESSONS
    size = max(1, min(chars // 8, wanted))
    rounds = [spread(chars, size, min(8, round(wanted / size)))]
    folds = spread(chars, min(chars // 32, MOST_END // 3 if large else MOST_END), 1)
    gate, panel = (48, 8 if large else 16), panel_for(len(job.alphabet))
    return MixPlan(panel, gate, rounds, 4, (0.003, 0.001), 0.1, folds if network else [], network)


def within(job: Job, network: Job | None, work: float) -> MixPlan:
    """More work buys the gate more lessons, and then buys larger networks, and more of them."""
    chars, symbols = len(job.ids), len(job.alphabet)
    wording = Wording.of(job) if network else None
    plan = replace(
        usual(job, network), panel=panel_for(symbols, thorough=True, words=bool(wording))
    )
    plan = _with_lessons(plan, chars, symbols, GATE_SHARE * work if network else work)
    if not network:
        return plan
    left = work - plan.gate_work(chars, symbols)
    for count in range(min(MOST_FOLDS, max(1, round(left / chars / FOLD_WORK))), 0, -1):
        size = min(chars // 16, (ROUND // 3 if symbols > LARGE_ALPHABET else ROUND) // count)
        plan = replace(plan, folds=spread(chars, size, count))
        each = max(work - plan.gate_work(chars, symbols), work / 2) / count
        words = wording.sized(WORDS_SHARE * each) if wording else None
        rest = replace(network, ids=job.ids[: plan.folds[0].start])
        most = MOST_IN_CHARS / count if symbols <= LARGE_ALPHABET else MOST_WEIGHTS
        sized = budget.sized(rest, each - (words.work if words else 0), most)
        plan = replace(plan, chars=sized, words=words)
        weights = count * sum(phase.weights for phase in plan.phases)
        if weights <= MOST_WEIGHTS and plan.work(chars, symbols) <= 1.05 * work:
            break
    return plan


def _with_lessons(plan: MixPlan, chars: int, symbols: int, work: float) -> MixPlan:
    """The most lessons within this work. A round is held in memory, so it has a limit."""
    large = symbols > LARGE_ALPHABET
    room = ROUND // 3 if large else ROUND
    size = max(1, min(chars // 20, room))
    together, best = max(1, room // size), None
    for count in range(min(together, 20), min(chars, MOST_LESSONS) // size + 1):
        stretches = spread(chars, size, count)[::-1]  # the end is most like what comes next
        parts = -(-len(stretches) // together)
        rounds = [stretches[n::parts] for n in range(parts)]
        lessons = count * size  # with few, the gate must be kept from memorising them
        epochs, decay = min(10, max(3, 900_000 // lessons)), min(2, max(0.1, 60_000 / lessons))
        gate = (128, 32) if lessons > 50_000 and not large else plan.gate
        rates = 0.004, 0.0005
        trial = replace(plan, gate=gate, rounds=rounds, epochs=epochs, rates=rates, decay=decay)
        if best and trial.gate_work(chars, symbols) > work:
            break
        best = trial
    return best or plan

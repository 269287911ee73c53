"""The mix's experts and gate, against naive versions of them."""

import re
from dataclasses import replace

import numpy as np
import pytest
import reference
from conftest import NOVEL, TEXT, file_bytes, small, trained

import moby_rnn
from moby_rnn.models.base import select
from moby_rnn.models.mix import model as mix_model
from moby_rnn.models.mix.contexts import REACH, VIEWS, views_of
from moby_rnn.models.mix.experts import Advice
from moby_rnn.models.mix.gate import Gate, gate_shapes
from moby_rnn.models.mix.lessons import Lessons
from moby_rnn.models.mix.model import Library, Mix
from moby_rnn.models.mix.panel import (
    COUNTERS,
    FEW_COUNTERS,
    MORE_COUNTERS,
    UNLISTED,
    Counter,
    Panel,
)
from moby_rnn.models.mix.team import Team
from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.recipes.job import Job
from moby_rnn.support.errors import MobyError
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training import gate_course

EVERY = Panel(
    50, (0, 2, 32), (*(COUNTERS | FEW_COUNTERS | MORE_COUNTERS).values(), *UNLISTED.counters)
)
THOROUGH = {"alphabet": "verbatim", "minutes": 0.05, "context_size": 9, "epochs": 1}


def shown(view, text):
    shapes = re.sub(r"\d", "0", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", text)))
    return {
        "nothing": "",
        "exact": text,
        "folded": text.lower().replace("\n", " "),
        "letters": re.sub(r"\W", "", text.lower()),
        "shape": shapes,
        "marks": re.sub(r"[\w\s]", "", text),
    }[view]


def naive_context(counter, text):
    before = text[: max(0, len(text) - counter.skip)]
    *lines, line = before.split("\n")
    if counter.context == "last":
        key = shown(counter.view, before[-241:])[::-1][: counter.length]
    elif counter.context == "words":
        *runs, now = re.findall(r"\w+|\W+", before[-200:].lower().replace("\n", " ")) or [""]
        words = [*(run for run in runs[::-1] if run.isalnum()), "", ""]
        key = now, *(words[n] for n in range(2) if counter.length >> n & 1)
    elif counter.context == "column":
        key = len(line)
    else:
        key = (lines[-1] + "\n")[len(line) :][:1] if lines else ""
    return key, shown(counter.then, text[-1:])


def naive_echoes(echo, text, symbols):
    counts, worth = np.zeros((len(text) + 1, len(symbols))), (echo.fade / 100) ** np.arange(32)
    for now in range(len(text) + 1):
        for then in range(max(0, now - echo.window), now):
            agree = [x == y for x, y in zip(text[:now][::-1], text[:then][::-1][:32], strict=False)]
            likeness = np.exp(echo.length * worth[: len(agree)] @ agree / worth.sum())
            counts[now, symbols.index(text[then])] += likeness / (now - then + echo.horizon)
    return counts


def naive_counts(counter, training, text, symbols):
    """(len(text) + 1, V): after each number of characters."""
    if counter.context == "echo":
        return naive_echoes(counter, text, symbols)
    counts = np.zeros((len(text) + 1, len(symbols)))
    known = [
        naive_context(counter, (training[-1] + training)[: n + 1]) for n in range(len(training))
    ]
    keys = [naive_context(counter, text[:n]) for n in range(len(text) + 1)]
    for now, key in enumerate(keys):
        for other, symbol in zip(known, training * counter.trained, strict=False):
            counts[now, symbols.index(symbol)] += other == key
        places = [n for n in range(now)[::-1] if keys[n] == key and now - n <= counter.window]
        for age, n in enumerate(places[: counter.most]):
            nearness = counter.horizon / (counter.horizon + now - n) if counter.horizon else 1
            counts[now, symbols.index(text[n])] += (counter.fade / 100) ** age * nearness
    return counts


def naive_by_length(ngram, seen):
    """p given each length of context that the trie has, from none up."""
    trie, found = ngram.trie, []

    def children(node):
        return {trie.symbol[child]: child for child in range(*trie.children[node : node + 2])}

    p = np.full(ngram.symbols, 1 / ngram.symbols)
    for length in range(len(seen) + 1):
        node = 0
        for symbol in seen[len(seen) - length :]:
            node = node if node is None else children(node).get(symbol)
        if node is None or not children(node):
            break
        p = p * trie.backoff[node]
        for symbol, child in children(node).items():
            p[symbol] += trie.weight[child]
        found.append(p)
    return found


def random_gate(panel, rng, dtype="f"):
    return Gate._make(rng.normal(0, 0.1, size).astype(dtype) for size in gate_shapes(panel, 4, 3))


def naive_log_probs(gate, experts, features, offsets=0):
    w, c = np.split(np.tanh(features @ gate.G1 + gate.g1) @ gate.G2 + gate.g2, [len(experts)])
    units = np.maximum(0, gate.gate_U @ experts + c[:, None])
    return reference.log_softmax(w @ experts + gate.gate_v @ units + offsets)


def built(panel, alphabet, training, rng, team=None):
    ids = alphabet.encode(training)
    library = Library(ids, alphabet.restart, views_of(alphabet.symbols))
    return Mix(panel, team or Team(), fit_ngram(alphabet, ids, 6), library, random_gate(panel, rng))


def read(mix, ids, state=None):
    inputs = np.reshape(ids, (len(ids), -1))
    return mix.predict(inputs, state or mix.new_state(inputs.shape[1]))


@pytest.mark.parametrize("frozen", [False, True])
def test_the_mix_equals_its_equations_in_float64(frozen, rng):
    model = trained("mix", **THOROUGH)._trained
    alphabet, team = model.alphabet, model.predictor.team
    lines = re.sub(r"(.{20,30}) ", "\\1\n", re.sub(r"[^ -~]", " ", TEXT[:900]))
    training, text = lines[:250], lines[220:300] + lines[250:280].lower() + lines[270:290]
    text = "".join(symbol for symbol in text if symbol in alphabet.symbols)
    short = Counter("last", 1, window=20), replace(MORE_COUNTERS["near echo"], window=20)
    panel = replace(EVERY, counters=(*EVERY.counters, *short), words=True)
    mix, ids = built(panel, alphabet, training, rng, team), alphabet.encode(text).tolist()
    inputs = np.array([mix.start, *ids])[:, None]
    ours = read(mix.frozen() if frozen else mix, inputs)[0][:, 0]

    votes = [
        reference.log_probs(one.shape, reference.as_float64(one), inputs, one.new_state(1))
        for one in team.chars
    ]
    said = [one.evidence(inputs.astype(np.int32), one.new_state(1))[0] for one in team.words]
    assert len(votes) == len(said) > 1
    neural, words = np.mean(votes, 0)[:, 0], np.mean(said, 0)
    counters = [replace(one, window=0) if frozen else one for one in panel.counters]
    every = np.stack([naive_counts(one, training, text, alphabet.symbols) for one in counters], 1)
    every, priors = np.hstack([words, every]), np.array([[2], *([one.prior] for one in counters)])
    for t, counts in enumerate(every):
        by_length = naive_by_length(mix.ngram, [alphabet.symbols.index(" "), *ids[:t]])
        matched, totals = len(by_length) - 1, counts.sum(1)
        p = np.exp(reference.log_softmax((neural[t] + np.log(by_length[-1])) / 2))
        fitted = np.array([p, *(by_length[min(n, matched)] for n in panel.lengths)])
        shape = shown("shape", text[:t][-1:])
        features = np.hstack(
            [
                np.sqrt(-(fitted * np.log(fitted)).sum(1)) - 1,
                3 * fitted[1:] @ p - 1,
                3 * matched / mix.ngram.order - 2,
                np.log1p(totals) - 0.5,
                counts @ p / (totals + 0.1),
                (counts**2).sum(1) / (totals**2 + 0.1),
                [*(shape == kind for kind in "aA0 \n"), shape not in "aA0 \n"],
            ]
        )
        experts = np.vstack([np.log(fitted), np.log1p(counts / (priors * p + 1e-8))])
        np.testing.assert_allclose(ours[t], naive_log_probs(mix.gate, experts, features), atol=2e-4)


def test_a_count_can_outgrow_one_entry_of_its_table(rng):
    panel = Panel(0, (32,), (Counter("last", 1),))
    mix = built(panel, Alphabet("ab", False, False), "a" * 9001 + "b", rng)
    advice = mix.consult(np.array([[0]], np.int32), mix.new_state(1))[0]
    first, _, lift = advice.experts[0].astype(float)
    np.testing.assert_allclose(np.expm1(lift) * 2 * np.exp(first), [9000, 1], rtol=1e-3)


def test_gate_gradient_matches_finite_differences(rng):
    weights, symbols = random_gate(UNLISTED, rng, float), 37
    experts = rng.normal(size=(9, UNLISTED.experts, symbols))
    features, offsets = rng.normal(size=(9, UNLISTED.features)), rng.random((9, symbols))
    targets = rng.integers(symbols, size=9).astype(np.int32)

    def loss(**changed):
        rows = zip(experts, features, offsets, targets, strict=True)
        return -np.sum([naive_log_probs(weights._replace(**changed), *x)[y] for *x, y in rows])

    single = Gate._make(array.astype("f") for array in weights)
    advice = Advice(experts.astype("f"), features.astype("f"))
    gradient = single.gradient(advice, targets, offsets.astype("f"))
    for name, array, d_array in zip(Gate._fields, weights, gradient, strict=True):
        nudge = 1e-6 * rng.normal(size=array.shape)
        slope = (loss(**{name: array + nudge}) - loss(**{name: array - nudge})) / 2
        assert np.sum(d_array * nudge) == pytest.approx(slope, rel=1e-3)


def test_a_shortlist_stands_for_the_whole_alphabet(rng):
    log_p = np.tile(reference.log_softmax(rng.normal(size=100)).astype("f"), (4000, 1))
    advice = Advice(np.repeat(log_p[:, None], UNLISTED.experts, 1), np.zeros((4000, 1), "f"))
    lessons, targets = Lessons.empty(4000, UNLISTED, 100), rng.integers(100, size=4000)
    lessons.fill(advice, log_p, targets, rng)
    np.testing.assert_array_equal(lessons.experts[:, 0, -1], log_p[0, targets])
    assert np.exp(lessons.experts[:, 0] + lessons.offsets).sum(1).mean() == pytest.approx(
        1, abs=0.02
    )


@pytest.fixture
def forgetful(rng):
    """A mix with a short window, and a text with runs longer than any context looks back."""
    alphabet = Alphabet("\n .Aab", False, False)
    panel = replace(EVERY, counters=tuple(replace(one, window=300) for one in EVERY.counters))
    lengths = rng.choice([1, 2, 30, 33, 119, 300], 1500, p=[0.6, 0.35, 0.02, 0.01, 0.01, 0.01])
    ids = np.repeat(rng.integers(6, size=1500), lengths)
    return built(panel, alphabet, alphabet.decode(ids[:2000]), rng), ids


def test_pieces_equal_the_whole_and_the_state_is_bounded(forgetful, rng):
    mix, ids = forgetful
    ids[rng.integers(len(ids), size=2)] = mix.start
    state, pieces = None, []
    for piece in np.split(ids, np.unique(rng.integers(1, len(ids), 300))):
        log_probs, state = read(mix, piece, state)
        pieces.append(log_probs)
        assert state[0].size <= 1.5 * (300 + REACH)
    np.testing.assert_array_equal(np.concatenate(pieces), read(mix, ids)[0])


@pytest.mark.parametrize("streams", [3, 40])
def test_streams_branch_in_any_order_and_change_nothing(streams, forgetful, rng, monkeypatch):
    mix, ids = forgetful
    trunk, (first, second) = read(mix, ids[:900])[1], rng.integers(6, size=(2, 9, streams))
    kept, parents = [array.copy() for array in trunk], rng.integers(streams, size=streams)
    monkeypatch.setattr(mix_model, "_FLOATS_AT_ONCE", 35 * mix.panel.experts * mix.symbols)
    state = read(mix, first, select(trunk, np.zeros(streams, int)))[1]
    together = read(mix, second, select(state, parents))[0]
    monkeypatch.undo()
    for b in 0, 1, streams - 1:
        alone = read(mix, np.concatenate([ids[:900], first[:, parents[b]], second[:, b]]))[0]
        np.testing.assert_array_equal(together[:, b], alone[-9:, 0])
    assert all(map(np.array_equal, kept, trunk))


@pytest.mark.parametrize("settings", [{}, {"neural": "none"}, THOROUGH], ids=str)
def test_the_mix_keeps_the_protocol(settings, monkeypatch):
    monkeypatch.setattr("moby_rnn.recipes.words.FEWEST_WORDS", 2)
    moby_rnn.check("mix", **settings)


def test_a_mix_with_no_network_beats_its_ngram_and_learns_as_it_reads(tmp_path):
    text = NOVEL[20_000:40_000]
    model = moby_rnn.train(text, model="mix", neural="none")
    figures, counted = (
        moby_rnn.evaluate(m, text) for m in (model, moby_rnn.train(text, model="ngram"))
    )
    assert figures["bits_per_char"] < counted["bits_per_char"] - 0.05
    once, twice = model.log_probs("the quizzical axolotl Zyx " * 2).reshape(2, -1).sum(1)
    assert twice > once / 2
    with pytest.raises(MobyError, match="no hidden state"):
        model.states("sea")
    with pytest.raises(MobyError, match="no network cannot continue"):
        moby_rnn.train(text, init_from=model)


def test_validation_text_has_no_effect_on_the_gate():
    text = trained("mix").normalise(TEXT).strip()
    other = text[:-500] + "Z" * 500
    gates = (
        moby_rnn.train(t, **small("mix", neural="none"))._trained.predictor.gate
        for t in (text, other)
    )
    assert all(map(np.array_equal, *gates))


def test_scoring_leaves_the_model_as_it_was(tmp_path):
    model = trained("mix", **THOROUGH)
    before = file_bytes(model, tmp_path), model.log_probs(TEXT[:300]).tolist()
    model.score(NOVEL[6000:9000])
    assert (file_bytes(model, tmp_path), model.log_probs(TEXT[:300]).tolist()) == before


def test_a_vote_outlasts_the_next_reading_by_its_thread(rng):
    team = trained("mix", **THOROUGH)._trained.predictor.team
    first, second = rng.integers(20, size=(2, 50, 1), dtype=np.int32)
    for n in 0, len(team.chars):
        vote = team.read(n, first, team.new_state(1))[0]
        kept = vote.copy()
        team.read(n, second, team.new_state(1))
        np.testing.assert_array_equal(vote, kept)


def test_a_large_alphabet_has_fewer_counters(rng):
    words = ["".join(map(chr, rng.integers(0x4E00, 0x5200, 3))) for _ in range(400)]
    text = "。".join(rng.choice(words, 1500))
    model = moby_rnn.train(text, model="mix", neural="none")
    assert len(model._trained.predictor.panel.counters) == len(FEW_COUNTERS)
    figures = moby_rnn.evaluate(model, text)
    assert figures["bits_per_char"] < figures["bigram_bits_per_char"]


def test_views_fold_any_script():
    views = dict(zip(VIEWS, views_of("\n ,Жж٣語"), strict=True))
    assert views["letters"].tolist() == [0, 0, 0, 4, 4, 6, 7, 0]
    assert views["shape"].tolist() == [5, 4, 9, 2, 1, 3, 1, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda shape, arrays: arrays.update(text=arrays["text"] + 100),
        lambda shape, arrays: arrays.update(views=arrays["views"][:, :-1]),
        lambda shape, arrays: arrays.update(gate_U=arrays["gate_U"][:, :-1]),
        lambda shape, arrays: shape["experts"]["counters"][0].update(context="rhyme"),
        lambda shape, arrays: shape["experts"]["counters"][0].update(skip=-1),
    ],
)
def test_parts_that_do_not_fit_are_refused(damage):
    shape, arrays = trained("mix")._trained.predictor.dump()
    damage(shape, arrays)
    with pytest.raises(ValueError, match=r"do not fit|counters"):
        Mix.restore(shape, arrays)


def test_the_gate_is_fitted_on_text_that_no_expert_has_seen(monkeypatch):
    seen, real_read, real_descend = [], gate_course.windows, Job.descend

    def descend(job, *args, **options):
        seen.append(job.ids.tobytes())
        real_descend(job, *args, **options)

    def windows(alphabet, blocks, size):
        lessons.append(blocks[0].tobytes())
        assert lessons[-1] not in counted[-1]
        return real_read(alphabet, blocks, size)

    def count(alphabet, ids, order):
        counted.append(ids.tobytes())
        return fit_ngram(alphabet, ids, order)

    lessons, counted = [], []
    monkeypatch.setattr(Job, "descend", descend)
    monkeypatch.setattr(gate_course, "windows", windows)
    monkeypatch.setattr(gate_course, "fit_ngram", count)
    moby_rnn.train(TEXT, **small("mix"))
    assert seen[0] + b"".join(lessons[-3:]) == counted[-1]


def test_a_text_is_not_expected_to_open_as_the_training_text_does(rng):
    panel = Panel(0, (32,), (COUNTERS["last 8"],))
    mix = built(panel, Alphabet("abc", False, False), "abcabcbb", rng)
    advice = mix.consult(np.array([[mix.start], [0]], np.int32), mix.new_state(1))[0]
    assert not advice.experts[:, -1].any()

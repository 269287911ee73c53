"""Sampling and searching with a model of a list."""

import functools
import itertools

import numpy as np
import pytest
from conftest import TEXT, trained

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.generation import items


@functools.cache
def listed():
    words = sorted(set(trained("ngram").normalise(TEXT).split()))
    return set(words), moby_rnn.train(
        "\n".join(words), model="ngram", lines=True, alphabet="folded"
    )


def test_new_items_are_not_in_the_list():
    words, model = listed()
    assert words & set(model.generate(length=2000).split())  # plain sampling does repeat them
    found = model.new_items(50, "s")
    assert len(set(found) - words) == 50
    assert all(item.startswith("S") and "\n" not in item for item in found)
    assert model.new_items(3, "s") == found[:3]


@pytest.mark.parametrize(
    ("options", "most"), [({"temperature": 0}, 1), ({"temperature": 1e-6}, 2 * items.PATIENCE)]
)
def test_a_hopeless_search_for_items_ends_soon(options, most, monkeypatch, caplog):
    tries, draw = [], items.continuations
    monkeypatch.setattr(items, "continuations", lambda *a: tries.extend(a[2]) or draw(*a))
    assert len(listed()[1].new_items(100_000, **options)) <= 1
    assert 0 < len(tries) <= most
    assert "higher temperature" in caplog.text


def test_the_default_length_suits_long_items(rng):
    lines = ["".join(rng.choice([*"abc"], length)) for length in rng.geometric(1 / 800, 60)]
    model = moby_rnn.train("\n".join(lines), model="ngram", order=1, lines=True)
    mean = np.mean([len(item) for item in model.new_items(200)])
    assert mean == pytest.approx(np.mean([len(line) for line in lines]), rel=0.2)
    assert max(map(len, model.new_items(5, length=300))) < 300


def test_a_stop_text_ends_an_item():
    words, model = listed()
    found = model.new_items(40, stop="e")
    assert len(set(found) - words) == 40
    assert any(item.endswith("E") for item in found)
    assert not any("E" in item[:-1] for item in found)
    with pytest.raises(MobyError, match="never writes"):
        model.new_items(1, stop="\n\n")


def test_a_beam_finds_the_likeliest_new_item():
    every = ["".join(x) for n in range(1, 7) for x in itertools.product("ab", repeat=n)]
    old = every[:14] + every[20:30:3]
    settings = {"model": "ngram", "order": 3, "alphabet": "verbatim", "lines": True}
    model = moby_rnn.train("\n".join(old), **settings, val_fraction=0, test_fraction=0)
    best = max(set(every) - set(old), key=lambda item: model.log_probs(item + "\n").sum())
    assert model.beam_search(width=200) == best + "\n"
    assert model.beam_search(width=1)[:-1] not in ["", *old]
    with pytest.raises(MobyError, match="no new item"):
        model.beam_search(length=3)


def test_a_narrow_beam_ends_an_item_whose_end_is_never_likeliest():
    lines = ["ab" * n for n in range(20, 60)]
    model = moby_rnn.train(lines, model="ngram", order=2)
    assert model.beam_search(width=1) == "ab\n"

import gzip
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import RECIPES, TEXT, trained

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.analysis.surprise import Coloured
from moby_rnn.scoring import scorer

KINDS = [
    *((recipe, {}) for recipe in RECIPES),
    ("lstm", {"alphabet": "verbatim"}),
    ("ngram", {"alphabet": "verbatim"}),
    ("ngram", {"alphabet": "verbatim", "lines": True}),
    ("ngram", {"lines": True}),
    ("stack_rbm", {"lines": True}),
]
every_kind = pytest.mark.parametrize(("recipe", "changes"), KINDS, ids=str)


def bits(figures):
    return figures["bits_per_char"] * figures["chars"]


@every_kind
def test_unknown_characters_never_help(recipe, changes, rng):
    model = trained(recipe, **changes)
    known = [c for c in model.symbols if c.isalnum()]
    for start in rng.integers(len(TEXT) - 30, size=12):
        text = f"a{TEXT[start : start + 30]}".replace("\n", " ")
        cut, count = rng.integers(len(text) + 1), rng.integers(1, 4)
        head, tail = text[:cut], text[cut:]
        marred = model.score(head + "鲸" * count + tail)
        assert marred["unknown_chars"] == count + model.score(text)["unknown_chars"]
        assert bits(marred) > bits(model.score(text)) + 20 * count
        assert bits(marred) > bits(model.score(head + "".join(rng.choice(known, count)) + tail))
        row = model.score_lines(f"the\n{head}{'鲸' * count}{tail}\n鲸")[1]
        assert bits(row) == pytest.approx(bits(marred))


@pytest.mark.parametrize("recipe", ["stack_rbm", "mix", "ngram"])
def test_an_unknown_character_is_passed_over_and_charged(recipe):
    model = trained(recipe)
    plain, marred = model.log_probs("the white whale"), model.log_probs("the 鲸 white wha鲸le")
    np.testing.assert_array_equal(np.delete(marred, [4, 5, 15]), plain)
    assert marred[5] == 0  # the second of two spaces
    assert marred[15] <= np.log(model.next_probs("the white wha").min() / 0x110000) + 0.01
    assert model.generate("a鲸", 30) == "A鲸" + model.generate("a", 30)[1:]


def test_each_line_gets_a_row_and_is_scored_apart():
    model, lines = trained("lstm"), ["the sea", "", ":-) ###", "the $$ sea 😂", "zqxj"]
    rows = model.score_lines("\r\n".join(lines) + "\n")
    assert [(row["line"], row["text"]) for row in rows] == list(enumerate(lines, 1))
    assert [row["erased_chars"] for row in rows] == [0, 0, 6, 3, 0]
    assert [row["bits_per_char"] is None for row in rows] == [False, True, True, False, False]
    for row in rows[3:]:
        alone = model.score(row["text"])
        assert {key: row[key] for key in alone} == pytest.approx(alone)
    assert model.score_lines("") == []


def test_a_text_longer_than_a_window_scores_the_same(monkeypatch):
    model, text = trained("stack_rbm"), "the sea\n" + "call 鲸 me 鲸鲸 ishmael, " * 9
    whole = model.log_probs(text), [bits(row) for row in model.score_lines(text)]
    monkeypatch.setattr(scorer, "WINDOW", 11)
    np.testing.assert_array_equal(model.log_probs(text), whole[0])
    assert [bits(row) for row in model.score_lines(text)] == pytest.approx(whole[1])


def test_scoring_reads_what_training_reads(tmp_path):
    model, text = trained("ngram"), "the sea\nthe ship\n"
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "b.csv").write_text('id,title\n1,the sea\n2,"the\nship"\n')
    rows = model.score_lines(text)
    assert model.score(tmp_path / "a.txt.gz") == model.score(text)
    assert model.score(tmp_path, include="*.gz") == model.score(text)
    assert model.score_lines(tmp_path / "b.csv", column="title") == rows
    assert model.score_lines(io.BytesIO(text.encode("utf-16")), encoding="utf-16") == rows
    with pytest.raises(MobyError, match="did you mean column"):
        model.score(text, colum="title")
    for method in model.score, model.score_lines:
        with pytest.raises(MobyError, match=r"pathlib\.Path"):
            method(str(tmp_path / "b.csv"))


def test_a_path_stands_for_its_text(tmp_path):
    model, path = trained("ngram"), tmp_path / "prompt.txt"
    path.write_text("Call me")
    for name in "normalise", "next_probs", "log_probs", "generate", "beam_search":
        assert np.array_equal(getattr(model, name)(path), getattr(model, name)("Call me"))
    assert model.generate_many(2, path) == model.generate_many(2, "Call me")


@pytest.mark.parametrize("call", [moby_rnn.load, lambda x: trained("ngram").save(x)])
@pytest.mark.parametrize("path", [None, 3, b"model.npz"])
def test_a_path_of_the_wrong_type_is_named(call, path):
    with pytest.raises(MobyError, match=f"the path is {type(path).__name__}"):
        call(path)


def test_coloured_text_stays_text():
    text = "the <script>alert('&amp;')</script>\n$x$ \x1b 鲸"
    shown = trained("ngram", alphabet="verbatim").colour(text)
    body, _legend = ElementTree.fromstring(f"<div>{shown._repr_html_()}</div>")
    assert {element.tag for element in body.iter()} == {"pre", "span"}
    assert "".join(body.itertext()) == text.replace("\x1b", r"\x1b")
    assert str(shown) == text


def test_colours_follow_the_bits():
    shown = Coloured("abcde", np.log([0.9, 0.6, 0.2, 0.05, 0.001]))
    body, legend = ElementTree.fromstring(f"<div>{shown.html()}</div>")
    assert [span.text for span in body] == ["ab", "c", "d", "e"]
    assert [span.attrib for span in body] == [span.attrib for span in legend]
    assert [span.text.strip() for span in legend] == ["under 1", "under 3", "under 6", "more"]
    assert len({span.get("style") for span in body}) == 4

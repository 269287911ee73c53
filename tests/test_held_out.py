"""A figure that is called held out comes from text that the model never trained on."""

import gzip
import io
import itertools
import json
import logging
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import NOVEL, ROOT, TEXT, file_bytes, run, small, trained
from project import metrics, set_params
from texts import encode_document

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.cli.train import train as train_command
from moby_rnn.text import corpus as corpus_module
from moby_rnn.text import overlap
from moby_rnn.text.preparing import encode_texts
from moby_rnn.text.splitting import cut, split

WORDS = sorted(set(re.findall("[a-z]+", TEXT)))
OTHER, THIRD = NOVEL[50_000:52_000], NOVEL[90_000:92_000]
QUICK = small("rnn", epochs=0.2)


def ngram(text, **settings):
    return moby_rnn.train(text, **{"model": "ngram", "order": 3} | settings)


def splits_of(items, val=0.2, test=0.2, **own):
    texts = {key: ["\n".join(lines)] for key, lines in ({"corpus": items} | own).items()}
    corpus = split(encode_texts(texts, False, True), val, test)
    return [corpus.alphabet.decode(ids).splitlines() for ids in corpus.parts]


def as_format_1(model):
    return moby_rnn.Model(replace(model._trained, seen=None))


@pytest.mark.parametrize("text", ["", "a", "--- ***"])
@pytest.mark.parametrize("lines", [False, True])
def test_too_little_text_is_refused(text, lines):
    with pytest.raises(MobyError, match="too few"):
        split(encode_texts({"corpus": [text]}, True, lines), 0.05, 0.05)


def test_no_item_is_in_two_splits_or_moves_as_the_list_grows(rng, monkeypatch):
    monkeypatch.setattr(corpus_module, "BLOCK", 50)
    for _ in range(30):
        items = rng.choice(WORDS[:150], rng.integers(30, 400)).tolist()
        parts = splits_of(items)
        assert sorted(itertools.chain(*parts)) == sorted(items)
        assert sum(len(set(part)) for part in parts) == len(set(items))
        assert splits_of(items[::-1]) == parts
        grown = splits_of(["é", *items, *WORDS[150:200]])
        assert all(set(old) <= set(new) for old, new in zip(parts, grown, strict=True))


def test_items_that_are_alike_are_split_in_the_right_shares():
    sizes = map(len, splits_of([f"item {n}" for n in range(20_000)], 0.1, 0.3))
    assert list(sizes) == pytest.approx([12_000, 2000, 6000], abs=200)


def test_own_lists_lose_the_items_of_earlier_splits(caplog):
    parts = splits_of(["a", "b", "c"], val_corpus=["d", "a"], test_corpus=["d", "b", "e"])
    assert [sorted(part) for part in parts] == [["a", "b", "c"], ["d"], ["e"]]
    assert "2 of 3 test items are left out" in caplog.text


def test_a_tiny_list_says_that_a_split_is_empty(caplog):
    items = splits_of(WORDS)[0][:5]
    assert moby_rnn.evaluate(ngram(items), items)["split"] == "none"
    assert "test_fraction holds out no item" in caplog.text


def test_overlap_equals_a_plain_search(rng, monkeypatch):
    monkeypatch.setattr(overlap, "_BLOCK", 64)
    alphabet, _ = encode_document([TEXT], False, False)
    for start, length in rng.integers(1, 900, (20, 2)):
        train, held = TEXT[:1000], TEXT[start + 300 :][: length + 50]
        expected = np.mean([held[at : at + 50] in train for at in range(0, len(held) - 49, 50)])
        assert overlap.overlap(alphabet, alphabet.encode(held), alphabet.encode(train)) == expected


def test_a_book_that_is_there_twice_is_warned_of(caplog):
    assert moby_rnn.evaluate(ngram(TEXT), TEXT)["held_out_overlap"] == 0
    assert not caplog.text
    model = ngram(TEXT * 2)
    assert "100% of the test text is also in the training text" in caplog.text
    assert moby_rnn.evaluate(model, TEXT * 2)["held_out_overlap"] == 1
    assert moby_rnn.evaluate(ngram(TEXT[:300] * 2), TEXT[:300] * 2)["held_out_overlap"] == 1


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (TEXT[:3000], {}),
        (TEXT[3000:] + TEXT[:3000], {}),
        (NOVEL[6000:12_000], {}),
        (TEXT, {"test_fraction": 0.3}),
        (TEXT, {"val_fraction": 0, "test_fraction": 0.1}),
        (TEXT, {"test_corpus": TEXT}),
    ],
    ids=["head", "turned", "other", "fraction", "validation", "copy"],
)
def test_evaluate_refuses_other_text(text, settings, old):
    model = as_format_1(trained("ngram")) if old else trained("ngram")
    assert moby_rnn.evaluate(model, TEXT) == moby_rnn.evaluate(trained("ngram"), TEXT)
    with pytest.raises(MobyError, match=r"trained|copy"):
        moby_rnn.evaluate(model, text, **settings)


def test_a_list_of_format_1_is_cut_as_it_was_and_loses_its_repeats():
    items = WORDS + WORDS[::2]
    corpus = cut(encode_texts({"corpus": ["\n".join(items)]}, False, True), 0.1, 0.1, by_place=True)
    np.random.RandomState(0).shuffle(order := np.arange(len(items)))
    dealt, train_end = [items[n] for n in order], int(0.8 * len(items))
    earlier, later = dealt[: int(0.9 * len(items))], dealt[int(0.9 * len(items)) :]
    model = ngram(dealt[:train_end], val_fraction=0, test_fraction=0)._trained
    settings = model.settings | {"val_fraction": 0.1, "test_fraction": 0.1}
    model = moby_rnn.Model(replace(model, seen=None, settings=settings))
    assert corpus.alphabet.decode(corpus.test.ids).split() == [x for x in later if x not in earlier]
    assert moby_rnn.evaluate(model, items)["split"] == "test"
    with pytest.raises(MobyError, match="not the text"):
        moby_rnn.evaluate(model, items[::-1])


def test_a_child_is_never_tested_on_its_ancestors_text(tmp_path):
    parent = moby_rnn.train(TEXT, **QUICK)
    moby_rnn.train(TEXT + OTHER, init_from=parent, **QUICK)
    moby_rnn.train(OTHER, init_from=parent, **QUICK).save(tmp_path / "child.npz")
    for start in (parent, tmp_path / "child.npz"):
        with pytest.raises(MobyError, match=r"already trained on about \d+% of the test text"):
            moby_rnn.train(THIRD + TEXT[77:3000], init_from=start, **QUICK)
    with pytest.raises(MobyError, match="already trained on"):
        moby_rnn.evaluate(moby_rnn.load(tmp_path / "child.npz"), OTHER, test_corpus=TEXT[:900])
    with pytest.raises(MobyError, match="already trained on"):
        moby_rnn.train(TEXT, init_from=as_format_1(parent), test_fraction=0.3, **QUICK)


def test_a_short_excerpt_of_a_long_parents_text_is_not_held_out():
    parent = moby_rnn.train(NOVEL, **QUICK | {"num_seq": None, "epochs": 0.002})
    for start in range(5000, 900_000, 100_003):
        with pytest.raises(MobyError, match="already trained on"):
            moby_rnn.train(NOVEL[start : start + 1500], init_from=parent, **QUICK)
    moby_rnn.train(NOVEL[-1500:], init_from=parent, **QUICK)


def test_validation_text_that_is_trained_on_is_warned_of(caplog):
    ngram(TEXT, val_corpus=TEXT[:900])
    assert "100% of the validation text is also in the training text" in caplog.text


def test_a_child_of_a_list_is_tested_on_items_that_are_new_to_it():
    parent = moby_rnn.train(WORDS, **QUICK)
    grown = [*WORDS, "zebu"]
    child = moby_rnn.train(grown, init_from=parent, test_fraction=0.5, **QUICK)
    corpus, _ = moby_rnn.api.training.held_out(child._trained, grown)
    tested = set(corpus.alphabet.decode(corpus.test.ids).lower().split())
    folded = splits_of([word.upper() for word in WORDS], 0.05, 0.05)
    assert tested - {"zebu"} == {word.lower() for word in folded[2]} != set()


def test_own_files_replace_their_fractions(tmp_path):
    (tmp_path / "val.txt").write_text(OTHER, encoding="utf-8")
    own = {"val_corpus": str(tmp_path / "val.txt"), "test_corpus": THIRD}
    model = ngram(TEXT, **own)
    figures = moby_rnn.evaluate(model, TEXT, **own)
    assert (figures["train_chars"], figures["split"]) == (len(TEXT), "test")
    for key, text in (("bits_per_char", THIRD), ("val_bits_per_char", OTHER)):
        assert figures[key] == pytest.approx(model.score(text)["bits_per_char"], abs=1e-5)
    assert ngram(TEXT, test_corpus=THIRD).info()["figures"]["train_chars"] == 0.95 * len(TEXT)
    with pytest.raises(MobyError, match="trained with a test_corpus"):
        moby_rnn.evaluate(model, TEXT, val_corpus=OTHER)
    with pytest.raises(MobyError, match="validation text"):
        moby_rnn.evaluate(model, TEXT, test_corpus=OTHER)
    with pytest.raises(MobyError, match="in both corpus and val_corpus"):
        ngram(tmp_path, **own)


def test_a_model_depends_on_neither_its_test_text_nor_its_container(tmp_path):
    def bytes_of(text, **settings):
        return file_bytes(moby_rnn.train(text, **QUICK, **settings), tmp_path)

    saved = TEXT.replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(saved))
    expected = bytes_of(TEXT)
    assert bytes_of(tmp_path / "a.txt.gz") == bytes_of(io.BytesIO(saved)) == expected
    assert bytes_of(TEXT[:-200] + TEXT[-200:].replace("e", "a")) == expected
    assert bytes_of(TEXT, test_corpus=OTHER) == bytes_of(TEXT, test_corpus=THIRD[:999])
    assert bytes_of(WORDS, test_corpus=["zebu"]) == bytes_of(WORDS, test_corpus=["yak", "gnu"])


@pytest.mark.parametrize("text", [TEXT, WORDS], ids=["prose", "list"])
def test_with_nothing_held_out_only_the_training_figure_is_given(text):
    model = moby_rnn.train(text, val_fraction=0, test_fraction=0, **small("stack_rbm"))
    names = {*moby_rnn.evaluate(model, text), *model.info()["figures"], *model.history[-1]}
    assert {name for name in names if "bits" in name or "acc" in name} == {"train_bits_per_char"}


def test_a_model_that_is_worse_than_the_unigram_says_so(rng, caplog):
    noise = "".join(rng.choice([*"ACGT"], 10_000))
    ngram(noise, order=1)
    assert not caplog.text
    ngram(noise, order=7)
    assert re.search("worse than the unigram .* lower order", caplog.text)


def test_folding_refuses_to_destroy_and_keeps_a_parents_symbols():
    with pytest.raises(MobyError, match="alphabet=verbatim"):
        ngram("C(=O)[O-]\n" * 50, alphabet="folded")
    parent = moby_rnn.train("Un été déjà passé. " * 20, **QUICK)
    assert (
        moby_rnn.train(TEXT + " José " + TEXT, init_from=parent, **QUICK)._trained.counts[-1] == 1
    )


def test_the_library_says_what_it_read(capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("moby_rnn"), "propagate", False)  # as with no logging
    ngram("Call me, sir" * 10, alphabet="folded")
    assert capsys.readouterr().err.splitlines()[:2] == [
        "read 110 characters, 40 symbols; folding erased 10.0% of the visible characters",
        "99 characters to train on, 5 for validation and 6 for test",
    ]


def test_the_command_reads_standard_input_and_spares_its_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test.txt").write_text(OTHER, encoding="utf-8")
    arguments = ["-", "--json", "-Smodel=ngram", "-Sorder=3", "-Stest_corpus=test.txt", "-o"]
    done = CliRunner().invoke(train_command, [*arguments, "m.npz"], TEXT.encode())
    model = ngram(TEXT, test_corpus=OTHER)
    assert json.loads(done.stdout) == moby_rnn.evaluate(model, TEXT, test_corpus=OTHER)
    assert (tmp_path / "m.npz").read_bytes() == file_bytes(model, tmp_path)
    with pytest.raises(MobyError, match="is the test_corpus"):
        moby_rnn.train_to_file(TEXT, "test.txt", test_corpus="test.txt")
    with open("test.txt", "rb") as stream, pytest.raises(MobyError, match="is the corpus"):
        moby_rnn.train_to_file(stream, "test.txt")


def test_files_of_format_1_are_evaluated_on_their_own_text_alone():
    model = moby_rnn.load(ROOT / "tests/models/ngram.npz")
    figures = moby_rnn.evaluate(model, NOVEL[:1500])
    assert figures["val_bits_per_char"] == pytest.approx(3.319259, abs=1e-5)
    with pytest.raises(MobyError, match="not the text"):
        moby_rnn.evaluate(model, NOVEL[100:1600])


def test_the_pipeline_takes_own_files_and_keeps_a_parents_symbols(project, tmp_path):
    parent = moby_rnn.train("Un été déjà passé. " * 20, **QUICK)
    parent.save(project / "data/parent.npz")
    texts = {"corpus": TEXT + "José", "val_corpus": OTHER, "test_corpus": THIRD}
    for key, text in texts.items():
        (project / f"data/{key}.gz").write_bytes(gzip.compress(text.encode()))
    paths = {key: f"data/{key}.gz" for key in texts}
    set_params(project, **paths, init_from="data/parent.npz", model="rnn", rnn={"epochs": 0.2})
    said = run("dvc", "repro", "evaluate", cwd=project).err
    assert re.search("read 3 files: .* 42 symbols; folding erased .*for test", said, re.DOTALL)
    model = moby_rnn.train(**texts, init_from=parent, **QUICK)
    assert (project / "results/moby_rnn.npz").read_bytes() == file_bytes(model, tmp_path)
    assert metrics(project) == moby_rnn.evaluate(model, texts.pop("corpus"), **texts)
    assert (project / "results/progress.csv").read_text().count("\n") == 1 + len(model.history)

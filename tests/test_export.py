import numpy as np
import pytest
from conftest import ROOT, TEXT

import moby_rnn
from moby_rnn.export.arpa import word
from moby_rnn.export.formats import export

NEEDS = "needs the interop extra"
ODD_TEXT = TEXT.replace("ing ", "<s>\t").replace("the ", "é\u00a0🐳\\").replace("of ", "</script>")
NAMES = "\n".join(sorted(set(TEXT.replace("of ", "of_").split()))).replace("_", " ") + "\n"


def fixture(recipe):
    return moby_rnn.load(ROOT / f"tests/models/{recipe}.npz")


def test_rbms_replace_the_whole_of_a_longer_export_and_no_other(tmp_path):
    others = fixture("stack_rbm").export(tmp_path, "m[1]-2")
    assert len(fixture("stack_rbm").export(tmp_path, "m[1]")) > 1
    shared = fixture("shared_rbm")
    assert shared.export(tmp_path, "m[1]") == [tmp_path / "m[1]-0-state.npz"]
    assert set(tmp_path.iterdir()) == {tmp_path / "m[1]-0-state.npz", *others}
    with np.load(tmp_path / "m[1]-0-state.npz") as written:
        assert np.array_equal(written["b_h"], shared._trained.predictor.dump()[1]["b_h"][0])


def read_arpa(model, folder):
    kenlm = pytest.importorskip("kenlm", reason=NEEDS)
    config = kenlm.Config()
    config.show_progress = False
    return kenlm.Model(str(export(model._trained, folder / "model.arpa", "")[0]), config)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (TEXT, {"alphabet": "folded", "order": 6}),
        (TEXT, {"alphabet": "folded", "order": 1}),
        (ODD_TEXT, {"alphabet": "verbatim", "order": 4}),
        (NAMES, {"alphabet": "verbatim", "order": 5, "lines": True}),
        (NAMES, {"alphabet": "folded", "order": 2, "lines": True}),
    ],
    ids=["folded", "unigram", "verbatim", "list", "folded list"],
)
def test_kenlm_gives_our_scores(tmp_path, text, settings):
    model = moby_rnn.train(text, model="ngram", **settings)
    theirs = read_arpa(model, tmp_path)
    unseen = model.symbols.replace("\n", "")[::-1].strip()
    if settings["alphabet"] == "verbatim" and not settings.get("lines"):
        unseen += text[:300]  # line ends inside a sentence
    for line in [*text.split("\n")[:40], model.generate(length=60, temperature=3), unseen]:
        line = model.normalise(line).strip()
        if settings.get("lines"):
            line = line.partition("\n")[0]
        if line:
            scores = [score for score, *_ in theirs.full_scores(" ".join(map(word, line)))]
            ours = model.log_probs(line + "\n")
            np.testing.assert_allclose(np.array(scores) * np.log(10), ours, atol=2e-5)


def test_arpa_without_any_white_space_loads_and_a_high_order_is_warned_of(tmp_path, caplog):
    genes = "".join(np.random.default_rng(0).choice(list("ACGT"), 3000))
    model = moby_rnn.train(genes, model="ngram", alphabet="verbatim", order=7)
    export(model._trained, tmp_path / "long.arpa", "")
    assert "MAX_ORDER=7" in caplog.text
    model = moby_rnn.train(genes, model="ngram", alphabet="verbatim", order=3)
    total = read_arpa(model, tmp_path).score("G A T T A C A", eos=False) * np.log(10)
    assert total == pytest.approx(model.log_probs("GATTACA").sum(), abs=1e-4)

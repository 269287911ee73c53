"""Write a model file of the current format for each recipe, and the scores that it must give.

Run `python tests/make_models.py` before a format's first release, and never after it.
"""

import json

from conftest import NOVEL, RECIPES, ROOT, small

import moby_rnn
from moby_rnn.storage import FORMAT

PROSE = NOVEL[:1500]
ITEMS = sorted(set(PROSE.split()))
SCORED = "Call me Ishmael.\nSome years ago"


def make(folder):
    folder.mkdir(exist_ok=True)
    tiny = {"context_size": 6, "temporal_depth": 4, "progress": False}
    runs = {name: (PROSE, small(name, **tiny)) for name in RECIPES}
    runs["list"] = ITEMS, small("gru", alphabet="verbatim", **tiny)
    runs["word"] = PROSE, small("stack_rbm", position="word", **tiny)
    expected = {}
    for name, (text, settings) in runs.items():
        model = moby_rnn.train(text, **settings, **{"order": 3} if name in ("ngram", "mix") else {})
        model.save(folder / f"{name}.npz")
        expected[name] = {
            "log_probs": model.log_probs(SCORED).round(5).tolist(),
            "bits_per_char": moby_rnn.evaluate(model, text)["bits_per_char"],
        }
    rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n", newline="\n")


if __name__ == "__main__":
    make(ROOT / f"tests/models/format{FORMAT}")

"""Write model files that need the current format, and the scores that they must give.

Run `python tests/make_models.py` before a format's first release, and never after it.
"""

import json

from conftest import NOVEL, ROOT, small

import moby_rnn
from moby_rnn.storage import FORMAT

PROSE = NOVEL[:1500]
ITEMS = sorted(set(PROSE.split()))
LONGER = NOVEL[:6000]  # with words enough for a network over them
SCORED = "Call me Ishmael.\nSome years ago"


def make(folder):
    folder.mkdir(exist_ok=True)
    tiny = small("mix", context_size=6, order=3, progress=False)
    runs = {
        "folds": (LONGER, tiny | {"minutes": 0.04}),
        "counts": (PROSE, tiny | {"minutes": 1, "neural": "none"}),
    }
    expected = {}
    for name, (text, settings) in runs.items():
        model = moby_rnn.train(text, **settings)
        model.save(folder / f"{name}.npz")
        expected[name] = {
            "log_probs": model.log_probs(SCORED).round(5).tolist(),
            "bits_per_char": moby_rnn.evaluate(model, text)["bits_per_char"],
        }
    rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n", newline="\n")


if __name__ == "__main__":
    make(ROOT / f"tests/models/format{FORMAT}")

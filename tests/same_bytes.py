"""Train, evaluate, sample and plot with every recipe, and compare the hashes with committed ones.

    python tests/same_bytes.py [NAME ...]     exits with 1 if any differ
    python tests/same_bytes.py --write        after a change to training, metrics or plots

It needs neither pytest nor DVC, so that it can run under an emulator. What saved models write for
a seed is pinned in models/samples.json, which only ever gains entries.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import moby_rnn
from moby_rnn import recipes

HERE = Path(__file__).parent
HASHES, SAMPLES = HERE / "same_bytes.json", HERE / "models/samples.json"
TEXT = (HERE.parent / "data/moby.txt").read_text(encoding="utf-8")[:8000]
SMALL = {"context_size": 37, "temporal_depth": 9, "epochs": 1}  # wider than any vector
RUNS = {name: {"model": name, **SMALL} for name in recipes.names()} | {
    "ngram": {"model": "ngram"},
    "bfloat16": {"model": "lstm", **SMALL, "context_size": 97, "layers": 2, "batch_size": 27},
    "word_pcd": {"model": "stack_rbm", **SMALL, "position": "word", "gradient": "pcd"},
    "minutes": {"model": "mix", "minutes": 0.01},
    "list": {"model": "gru", **SMALL, "optimizer": "adam"},
}
SAVED = {p.relative_to(SAMPLES.parent).as_posix(): p for p in sorted(SAMPLES.parent.rglob("*.npz"))}


def digest(data):
    return hashlib.sha256(data if type(data) is bytes else json.dumps(data).encode()).hexdigest()[
        :16
    ]


def written(model):
    """What a model writes in each way of drawing."""
    ways = [{}, {"temperature": 0.7, "top_k": 9, "top_p": 0.9}]
    if recipes.RECIPES[model.info()["model"]].is_rbm:
        ways.append({"sampler": "gibbs"})
    texts = [model.generate("The", 400, seed=7, **way) for way in ways]
    return digest([*texts, model.beam_search("The", 9, 3)])


def hashes(name):
    text = TEXT.split() if name == "list" else TEXT
    model = moby_rnn.train(text, progress=False, **RUNS[name])
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.npz"))
        found = {"model": digest(Path(folder, "model.npz").read_bytes())}
    found |= {"metrics": digest(moby_rnn.evaluate(model, text)), "samples": written(model)}
    if name == "stack_rbm":
        found |= {f"plot {key}": digest(plot.png()) for key, plot in model.plot(text).items()}
    return found


def committed(path):
    return json.loads(path.read_bytes())


def write():
    samples = {name: written(moby_rnn.load(path)) for name, path in SAVED.items()}
    for path, rows in (
        (HASHES, {n: hashes(n) for n in RUNS}),
        (SAMPLES, samples | committed(SAMPLES)),
    ):
        path.write_text(json.dumps(rows, indent=2, sort_keys=True) + "\n", newline="\n")


def compare(names):
    expected, failed = committed(HASHES) | committed(SAMPLES), False
    for name in names or [*RUNS, *SAVED]:
        found = hashes(name) if name in RUNS else written(moby_rnn.load(SAVED[name]))
        failed |= found != expected[name]
        print(name, "is the same" if found == expected[name] else f"differs: {found}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(write() if sys.argv[1:] == ["--write"] else compare(sys.argv[1:]))

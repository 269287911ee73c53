"""Time and peak memory of each stage, command and API call: `python -m benchmarks.interfaces`.

Give corpus paths, or sizes such as 10KB and 100MB for the novel cut or repeated to that size.
Training is held to two million characters, so that the rest of the work shows.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
TRAINED_CHARS = 2_000_000
MOBY = sys.executable, "-m", "moby_rnn"
API = """
import pathlib, sys, time, moby_rnn
model, text = moby_rnn.load("m.npz"), pathlib.Path(sys.argv[1]).read_text(encoding="utf-8")
start = time.perf_counter()
eval(sys.argv[2])
print(time.perf_counter() - start)
"""
CALLS = (
    "normalise(text)",
    "log_probs(text[:10**6])",
    "score_lines(text[:10**5])",
    "next_probs(text[:1000])",
    "generate()",
    "generate(top_p=0.9)",
    "generate_many(64)",
    "beam_search()",
)


def measured(folder: Path, *command: object, until: str = "") -> str:
    """Run a command to its end, or until a file appears."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as out:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=out, stderr=out)
        while until and not list(folder.glob(until)) and time.perf_counter() - start < 600:
            time.sleep(0.01)
        if until:
            process.kill()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        output = out.read().decode(errors="replace")
    if status and not until:
        sys.exit(output)
    if API in command:
        return f"{float(output.split()[-1]):.3f} s"
    return f"{seconds:.1f} s, {usage.ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB"


def corpus_for(name: str, folder: Path) -> Path:
    if name[-2:] not in ("KB", "MB"):
        return Path(name).resolve()
    novel = (ROOT / "data/moby.txt").read_text(encoding="utf-8")
    size = int(name[:-2]) * (1000 if name.endswith("KB") else 10**6)
    with (folder / "corpus.txt").open("w", encoding="utf-8") as file:
        file.writelines(novel[: size - done] for done in range(0, size, len(novel)))
    return folder / "corpus.txt"


def column(name: str, folder: Path) -> dict[str, str]:
    for part in ("src", "stages", "data", "plugins"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / "dvc.yaml", folder)
    corpus = corpus_for(name, folder)
    epochs = min(1, TRAINED_CHARS / corpus.stat().st_size)
    params = YAML().load(ROOT / "params.yaml")
    params["corpus"], params["stack_rbm"]["epochs"] = str(corpus), epochs
    YAML().dump(params, folder / "params.yaml")

    cells = {}
    for stage in ("preprocess", "encode", "train", "evaluate", "sample", "plot"):
        cells[f"stage {stage}"] = measured(folder, sys.executable, f"stages/{stage}.py")
    (folder / "results/moby_rnn.npz").rename(folder / "m.npz")
    train = "train", corpus, "-o", "new.npz", f"-Sepochs={epochs}", "-Salphabet=folded"
    cells["`train`, to its first checkpoint"] = measured(
        folder, *MOBY, *train, until=".checkpoints/*/tied.npz"
    )
    for command, *rest in (("score", corpus), ("sample",), ("info",), ("export",)):
        cells[f"`{command}`"] = measured(folder, *MOBY, command, "m.npz", *rest)
    for call in CALLS:
        cells[f"`{call}`"] = measured(folder, sys.executable, "-c", API, corpus, f"model.{call}")
    return cells


def main(names: list[str]) -> None:
    columns = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(column(name, Path(folder)))
    print("| |", " | ".join(Path(name).name for name in names), "|")
    print("|---|" + "--:|" * len(names))
    for row in columns[0]:
        print(f"| {row} |", " | ".join(cells[row] for cells in columns), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or ["10KB", "1MB", "10MB", "100MB"])

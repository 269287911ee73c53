"""Sweeps and the report."""

import json
import subprocess
import time
from contextlib import ExitStack

import psutil
import pytest
from conftest import ENV, MOBY, TEXT, file_bytes, run, trained
from project import PRIVATE_TEXT, metrics, published

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.experiments import report
from moby_rnn.experiments.cluster import connect
from moby_rnn.experiments.grid import read_sweep
from moby_rnn.experiments.results import Run, rank


def sweep_file(folder, text):
    (folder / "sweep.yaml").write_text(text)
    return folder / "sweep.yaml"


def statuses(done):
    return {line.split()[1].rstrip(":"): line.split()[0] for line in done.out.splitlines()}


def test_grids_and_seeds_expand(tmp_path):
    text = """
    defaults: {epochs: 1e-2}
    seeds: [0, 1]
    runs:
      a b: {grid: {context_size: [8, 9]}}
      c: {seeds: null, gru: {layers: 2}}"""
    runs = read_sweep(sweep_file(tmp_path, text))
    assert list(runs) == ["a_b-8-seed0", "a_b-8-seed1", "a_b-9-seed0", "a_b-9-seed1", "c"]
    assert runs["a_b-9-seed1"] == {"epochs": 0.01, "context_size": 9, "random_seed": 1}
    assert runs["c"] == {"epochs": 0.01, "gru.layers": 2}


@pytest.mark.parametrize(
    "text", ["", "[1]", "run: {}", "runs: [a]", "seeds: 3", "seeds: [1, 1]", "a: ["]
)
def test_bad_sweep_files(text, tmp_path):
    with pytest.raises(MobyError):
        read_sweep(sweep_file(tmp_path, text))


def test_a_local_cluster_listens_on_loopback_only():
    with connect(None, 1):
        listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_a_sweep_makes_ordinary_experiments(project, tmp_path):
    (tmp_path / "diary.txt").write_text(PRIVATE_TEXT, encoding="utf-8")
    file = sweep_file(
        tmp_path,
        f"""runs:
          gru: {{model: gru, epochs: 2, seeds: [0, 1]}}
          own: {{model: ngram, alphabet: verbatim, corpus: {tmp_path / "diary.txt"}}}
          giant: {{context_size: 100000}}
          typo: {{epoch: 1}}""",
    )
    (project / "src/stray.py").touch()
    assert "stray.py is not tracked" in run(*MOBY, "sweep", file, cwd=project, ok=False).err
    (project / "src/stray.py").unlink()
    evaluation = project / "src/moby_rnn/analysis/metrics.py"
    evaluation.write_text(evaluation.read_text().replace('"fresh_bits_per_char"', '"uncommitted"'))
    workspace = run("git", "status", "--porcelain", cwd=project).out

    done = run(*MOBY, "sweep", file, cwd=project, ok=False)
    expected = dict.fromkeys(["gru-seed0", "gru-seed1", "own"], "done")
    assert statuses(done) == expected | {"giant": "failed", "typo": "failed"}
    assert "lower context_size" in done.out
    assert run("git", "status", "--porcelain", cwd=project).out == workspace
    again = run(*MOBY, "sweep", file, "--only", "gru*", "--only", "own", cwd=project)
    assert statuses(again) == dict.fromkeys(expected, "skipped")

    table = run(*MOBY, "compare", cwd=project).out
    assert table.count("test split") == 2
    assert "±" in table
    page = (project / "report/index.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "http" not in page.replace("http-equiv", "").split("data:image")[0]

    assert "gru-seed1" in run("dvc", "exp", "show", "--csv", cwd=project).out
    assert "model" in run("dvc", "exp", "diff", "gru-seed0", "own", cwd=project).out
    assert b"quokka" not in published(project, tmp_path).lower()
    for name in ("own", "gru-seed1"):
        run("dvc", "exp", "apply", name, cwd=project)
        assert json.loads(run("dvc", "status", "--json", cwd=project).out) == {}
    model = trained("gru", random_seed=1)
    assert (project / "results/moby_rnn.npz").read_bytes() == file_bytes(model, tmp_path)
    assert metrics(project)["uncommitted"] == moby_rnn.evaluate(model, TEXT)["fresh_bits_per_char"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_a_killed_workers_run_is_retried_with_the_same_bytes(project, tmp_path):
    with ExitStack() as stack:

        def start(name, *command):
            folder = tmp_path / name
            folder.mkdir(exist_ok=True)
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            process = subprocess.Popen(command, cwd=folder, env=ENV, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        card = tmp_path / "scheduler.json"
        start("scheduler", "dask", "scheduler", *loopback, "--port", "0", "--scheduler-file", card)
        address = json.loads(wait_for(lambda: card.exists() and card.read_text()))["address"]
        options = *loopback, "--nthreads", "1", "--no-nanny", "--local-directory", "."
        workers = [start(name, "dask", "worker", address, *options) for name in ("one", "two")]
        wait_for(lambda: (tmp_path / "scheduler.log").read_text().count("Register worker") == 2)

        file = sweep_file(tmp_path, "seeds: [1, 2]")
        sweep = start("project", *MOBY, "sweep", file, "--scheduler", address)
        wait_for(lambda: list((tmp_path / "one").rglob("clean.txt")))
        orphans = psutil.Process(workers[0].pid).children(recursive=True)
        workers[0].kill()
        assert sweep.wait(180) == 0, (tmp_path / "project.log").read_text()
        assert orphans
        assert not [p for p in orphans if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    for seed in (1, 2):
        run("dvc", "exp", "apply", f"sweep-seed{seed}", cwd=project)
        local = file_bytes(trained("stack_rbm", random_seed=seed), tmp_path)
        assert (project / "results/moby_rnn.npz").read_bytes() == local


def test_ranking_joins_seeds_and_keeps_unlike_runs_apart():
    def make(name, bits, text="a", sources="code", **params):
        params = {"corpus": "c", "alphabet": "folded", "random_seed": 0, "width": 1} | params
        figures = {"bits_per_char": bits, "held_out_id": text, "split": "test"}
        return Run(name, params, sources, figures, [], "")

    first, second = rank(
        [
            make("x-seed0", 2.0),
            make("x-seed1", 3.0, random_seed=1),
            make("repeat", 2.0),
            make("wide", 2.4, width=2),
            make("edited", 2.6, sources="other code"),
            make("elsewhere", 1.0, text="b"),
        ]
    )
    assert [[*row[1:4], row[-1]] for row in report.rows(first)[1:]] == [
        ["wide", "1", "2.400", "width=2"],
        ["x", "2", "2.500 ± 0.707", "width=1"],
        ["edited", "1", "2.600", "width=1"],
    ]
    assert [entry.name for entry in second.entries] == ["elsewhere"]

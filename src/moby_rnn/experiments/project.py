"""The user's checkout: its files, its DVC cache and its experiments. The work tree is only read.

A DVC experiment is a commit on top of a baseline, under refs/exps/<baseline>/<name>.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from moby_rnn.settings import parse_yaml
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import write_bytes

CODE = "dvc.yaml", "src", "stages"  # what decides a run's results, beside settings and data


class Experiment(NamedTuple):
    name: str
    baseline: str
    commit: str
    subject: str


class Project:
    """The project in the current folder."""

    def __init__(self) -> None:
        if not all(Path(name).exists() for name in ("dvc.yaml", "params.yaml", ".dvc", ".git")):
            raise MobyError("this is not a Moby RNN checkout: run the command at the top of one")
        self.head = self.text("rev-parse", "HEAD")

    def git(self, *args: str, data: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        environment = {**os.environ, **(env or {})}
        done = subprocess.run(["git", *args], input=data, env=environment, capture_output=True)
        if done.returncode:
            raise MobyError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *args: str, **options: Any) -> str:
        return self.git(*args, **options).decode(errors="replace").strip()

    def read(self, commit: str, path: str) -> bytes:
        return self.git("cat-file", "blob", f"{commit}:{path}")

    def code_id(self, tree: str) -> str:
        return self.text("ls-tree", tree, "--", *CODE)

    @contextmanager
    def _spare_index(self) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory() as folder:
            yield {"GIT_INDEX_FILE": str(Path(folder, "index"))}

    def snapshot(self) -> str:
        """A git tree of the tracked files as they now stand, committed or not."""
        if stray := self.text("ls-files", "--others", "--exclude-standard", "--", *CODE):
            raise MobyError(
                f"{stray.splitlines()[0]} is not tracked, so runs would lack it: `git add` it, or "
                "remove it"
            )
        with self._spare_index() as env:
            shutil.copy2(self.text("rev-parse", "--git-path", "index"), env["GIT_INDEX_FILE"])
            self.git("add", "--update", env=env)
            return self.text("write-tree", env=env)

    def experiments(self) -> list[Experiment]:
        found = []
        listing = self.text(
            "for-each-ref", "--format=%(refname) %(objectname) %(subject)", "refs/exps"
        )
        for line in listing.splitlines():
            ref, commit, subject = (*line.split(" ", 2), "")[:3]
            parts = ref.split("/", 4)
            if len(parts) == 5 and len(parts[2]) == 2:  # the others are DVC's own bookkeeping
                found.append(Experiment(parts[4], parts[2] + parts[3], commit, subject))
        return found

    def record(self, name: str, subject: str, tree: str, files: Mapping[str, bytes]) -> None:
        """Make a new experiment of a tree with some files replaced."""
        with self._spare_index() as env:
            self.git("read-tree", tree, env=env)
            for path, data in files.items():
                blob = self.text("hash-object", "-w", "--stdin", data=data)
                self.git("update-index", "--add", "--cacheinfo", "100644", blob, path, env=env)
            tree = self.text("write-tree", env=env)
        commit = self.text("commit-tree", tree, "-p", self.head, "-m", subject)
        self.git("update-ref", f"refs/exps/{self.head[:2]}/{self.head[2:]}/{name}", commit, "")

    @cached_property
    def cache(self) -> Path:
        try:
            from dvc.repo import Repo
        except ModuleNotFoundError:
            raise MobyError("DVC is missing: run pip install -e '.[pipeline]'") from None
        with Repo() as repo:
            return Path(repo.cache.local_cache_dir)

    def add_to_cache(self, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            path = self.cache / name
            if not path.resolve().is_relative_to(self.cache.resolve()):
                raise MobyError(f"a worker sent {name!r}, outside the cache: check the cluster")
            if not path.exists():
                write_bytes(path, data)
                path.chmod(0o444)  # as DVC protects its own

    def outputs(self, lock: bytes) -> dict[str, Path]:
        """Where the cache would hold each output that a dvc.lock lists."""
        stages = parse_yaml(lock.decode(), "dvc.lock")["stages"].values()
        return {out["path"]: self.cached(out["md5"]) for stage in stages for out in stage["outs"]}

    def cached(self, md5: str) -> Path:
        return self.cache / "files" / "md5" / md5[:2] / md5[2:]

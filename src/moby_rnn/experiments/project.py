"""The user's checkout: its files, its DVC cache and its experiments. The work tree is only read.

A DVC experiment is a commit on top of a baseline, under refs/exps/<baseline>/<name>.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from moby_rnn.settings import parse_yaml
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import write_bytes

CODE = "dvc.yaml", "plugins", "src", "stages"  # what decides results, beside settings and data


class Experiment(NamedTuple):
    name: str
    baseline: str
    commit: str
    subject: str


class Project:
    """The project in the current folder."""

    def __init__(self) -> None:
        if not all(Path(name).exists() for name in ("dvc.yaml", "params.yaml", ".dvc")):
            raise MobyError("this is not a Moby RNN checkout: run the command at the top of one")
        self.prefix = self.text("rev-parse", "--show-prefix")  # of a project in a subfolder
        try:
            self.head = self.text("rev-parse", "--verify", "HEAD")
        except MobyError:
            raise MobyError("experiments stand on a commit: `git commit` the project") from None

    def git(self, *args: str, data: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        environment = {**os.environ, **(env or {})}
        done = subprocess.run(["git", *args], input=data, env=environment, capture_output=True)
        if done.returncode:
            raise MobyError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *args: str, **options: Any) -> str:
        return self.git(*args, **options).decode(errors="replace").strip()

    def read(self, commit: str, path: str) -> bytes:
        return self.git("cat-file", "blob", f"{commit}:./{path}")

    def read_yaml(self, commit: str, path: str) -> Any:
        return parse_yaml(self.read(commit, path).decode("utf-8-sig", "replace"), path)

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
            self.git("add", "--update", ".", env=env)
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
                entry = "100644", blob, self.prefix + path
                self.git("update-index", "--add", "--cacheinfo", *entry, env=env)
            tree = self.text("write-tree", env=env)
        commit = self.text("commit-tree", tree, "-p", self.head, "-m", subject)
        self.git("update-ref", f"refs/exps/{self.head[:2]}/{self.head[2:]}/{name}", commit, "")

    @contextmanager
    def _dvc(self) -> Iterator[Any]:
        try:
            from dvc.exceptions import DvcException
            from dvc.repo import Repo
        except ModuleNotFoundError:
            raise MobyError("DVC is missing: run pip install -e '.[pipeline]'") from None
        try:
            with Repo() as repo:
                yield repo
        except DvcException as error:
            raise MobyError(f"DVC failed: {error}") from None

    @cached_property
    def cache(self) -> Path:
        with self._dvc() as repo:
            return Path(repo.cache.local_cache_dir)

    def lock_entry(self, path: str) -> dict[str, Any]:
        """What dvc.lock would say of this input."""
        with self._dvc() as repo:
            from dvc.dependency import loads_from
            from dvc.stage import Stage

            (dep,) = loads_from(Stage(repo), [path])
            dep.save()
            sizes = {key: value for key, value in dep.meta.to_dict().items() if key != "isdir"}
            return {"path": path, "hash": "md5", "md5": dep.hash_info.value, **sizes}

    def outputs_in_git(self, tree: str) -> list[str]:
        """dvc.lock, and the outputs that dvc.yaml keeps out of the cache."""
        return ["dvc.lock"] + [
            path
            for stage in self.read_yaml(tree, "dvc.yaml")["stages"].values()
            for kind in ("outs", "metrics", "plots")
            for output in stage.get(kind, [])
            for path, flags in (output.items() if isinstance(output, dict) else ())
            if not flags.get("cache", True)
        ]

    def ignore_files(self, tree: str, outputs: Iterable[str]) -> dict[str, bytes]:
        """The .gitignore files that DVC would write beside these cached outputs."""
        files: dict[str, bytes] = {}
        with self._dvc() as repo:
            exposed = [PurePosixPath(p) for p in outputs if not repo.scm.is_ignored(p)]
        for output in exposed:
            path = str(output.with_name(".gitignore"))
            if path not in files:
                has_one = self.text("ls-tree", tree, "--", path)
                files[path] = self.read(tree, path) + b"\n" if has_one else b""
            files[path] += b"/%s\n" % re.sub(r"([][*?\\ ])", r"\\\1", output.name).encode()
        return files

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
        outs = (out for stage in stages for out in stage.get("outs", []))
        return {out["path"]: self.cached(out["md5"]) for out in outs}

    def cached(self, md5: str) -> Path:
        return self.cache / "files" / "md5" / md5[:2] / md5[2:]

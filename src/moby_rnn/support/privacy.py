"""Keep text that is in none of the user's commits out of the commits that DVC makes.

An experiment commits every tracked file as it stands, and every input that dulwich does not call
ignored. It does so after a stage is skipped or restored from the run cache too, when no code of
ours runs. So a plain `dvc repro` is held to the same rule, and only the project's own .gitignore
can make a file private: it is a dependency of the first stage, and unlike .git/info/exclude it
reaches a temporary or queued experiment.
"""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from moby_rnn.support.errors import MobyError


def refuse_exposed(*paths: Path) -> None:
    """Refuse inputs that an experiment in the current folder would publish."""
    from configobj import ConfigObj
    from scmrepo.exceptions import SCMError
    from scmrepo.git import Git

    if ConfigObj(".dvc/config").get("core", {}).get("no_scm", "").lower() == "true":
        return
    try:
        scm = Git(os.getcwd())
    except SCMError:  # no repository, so no experiments
        return
    try:
        checkout = _Checkout(scm)
        # A text that was written over the novel is committed even if this run reads another.
        checkout.refuse_edits(f for f in Path("data").glob("*") if f.name != "README.md")
        for path in paths:
            files = list(_files_and_links(path))
            checkout.refuse_edits([path, *filter(Path.is_symlink, files)])
            checkout.refuse_untracked(path, files)
    finally:
        scm.close()


def _files_and_links(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, files in os.walk(path):
        yield from (Path(folder, name) for name in files)
        yield from filter(Path.is_symlink, (Path(folder, name) for name in folders))


class _Checkout:
    """The git repository, as DVC's own library sees it."""

    def __init__(self, scm: Any) -> None:
        self.scm, self.repo, self.root = scm, scm.dulwich.repo, Path(scm.root_dir).resolve()
        self.index = self.repo.open_index()
        self.tracked = {self.root / os.fsdecode(name): name for name in self.index}

    def refuse_edits(self, paths: Iterable[Path]) -> None:
        places = {Path(os.path.realpath(path)) for path in paths}
        # A temporary experiment holds a copy of each edit in the main checkout, DVC_ROOT.
        main = os.path.realpath(os.environ.get("DVC_ROOT", "."))
        places |= {Path.cwd() / p.relative_to(main) for p in places if p.is_relative_to(main)}
        for file in self.tracked:
            if places.intersection([file, *file.parents]) and self._is_edited(file):
                raise MobyError(
                    f"git tracks {os.path.relpath(file)} and its text is not committed, so an "
                    "experiment would publish it: commit it to share it, or copy it to a new name "
                    "in data/ and `git restore --staged --worktree` this one"
                )

    def refuse_untracked(self, path: Path, files: list[Path]) -> None:
        for file in (Path(os.path.abspath(file)) for file in files):
            if (
                not file.is_relative_to(Path.cwd())
                or file in self.tracked
                or self._is_private(file)
            ):
                continue
            modules = (self.root / module for module in self.scm.list_submodules())
            if any(map(Path(os.path.abspath(path)).is_relative_to, modules)):
                return  # DVC passes these over
            raise MobyError(
                f"{os.path.relpath(file)} is neither tracked nor ignored by the project's "
                ".gitignore, so an experiment would publish it: move it into data/ or list it "
                "there to keep it private, or commit it to share it"
            )

    def _is_edited(self, file: Path) -> bool:
        from dulwich.index import blob_from_path_and_stat
        from dulwich.object_store import tree_lookup_path

        if not (file.is_file() or file.is_symlink()):
            return False
        name = self.tracked[file]
        try:
            if self.scm.no_commits:  # no experiment can run until the index is committed
                committed = self.index[name].sha
            else:
                head = self.repo[self.repo.head()]
                _, committed = tree_lookup_path(self.repo.get_object, head.tree, name)
        except KeyError:
            return True
        blob = blob_from_path_and_stat(os.fsencode(file), file.lstat())
        return committed not in (blob.id, self._normalizer.checkin_normalize(blob, name).id)

    def _is_private(self, file: Path) -> bool:
        if not self.scm.dulwich.is_ignored(file):
            return False
        name = file.relative_to(Path.cwd())
        return bool(self._own_rules.is_ignored(name.as_posix() + "/" * file.is_dir())) or any(
            Path(f"{part}.dvc").is_file()
            for part in (name, *name.parents)  # from `dvc add`
        )

    @cached_property
    def _normalizer(self) -> Any:
        return self.repo.get_blob_normalizer()

    @cached_property
    def _own_rules(self) -> Any:
        """The project's .gitignore alone. No other is found beneath a top that is a file."""
        from dulwich.ignore import IgnoreFilter, IgnoreFilterManager

        rules = [IgnoreFilter.from_path(".gitignore")] if Path(".gitignore").exists() else []
        return IgnoreFilterManager(".gitignore", rules, ignorecase=False)

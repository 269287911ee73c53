"""Run a sweep on Dask, and record each result as an ordinary DVC experiment."""

import logging
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from moby_rnn.experiments import worker
from moby_rnn.experiments.cluster import connect
from moby_rnn.experiments.parcel import Data, Parcel
from moby_rnn.experiments.project import Project
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError

log = logging.getLogger(__name__)


class Result(NamedTuple):
    name: str
    status: str  # done, skipped or failed
    detail: str = ""  # the error, or the time taken


class Sweep:
    def __init__(self, project: Project) -> None:
        project.git("var", "GIT_COMMITTER_IDENT")  # fail now, not after the first run
        self.project, self.tree = project, project.snapshot()
        self.known = project.experiments()

    def run(
        self, runs: dict[str, dict[str, Any]], scheduler: str | None, jobs: int | None
    ) -> Iterator[Result]:
        """Yield each run's result as it ends."""
        base, code_id = self.project.read(self.tree, "params.yaml"), self.project.code_id(self.tree)
        data_for = cache(Data.pack)
        waiting: dict[str, Parcel] = {}
        for name, changes in runs.items():
            try:
                parcel = Parcel.pack(base, changes, code_id, data_for)
            except MobyError as error:
                yield Result(name, "failed", str(error))
                continue
            if files := self._finished(parcel):
                yield Result(self._record(name, parcel, files), "skipped")
            else:
                waiting[name] = parcel
        if waiting:
            with connect(scheduler, jobs or min(threads.count(), len(waiting))) as client:
                yield from self._dispatch(client, waiting)

    def _dispatch(self, client: Any, waiting: dict[str, Parcel]) -> Iterator[Result]:
        from distributed import as_completed

        log.info("starting %d runs", len(waiting))
        # A task holds each archive: unlike scattered data, it outlives the death of a worker.
        send = cache(lambda archive: client.submit(bytes, archive, pure=False))
        code = send(self.project.git("archive", "--format=zip", self.tree))
        names = {
            client.submit(
                worker.run,
                [code, *(send(item.archive) for item in parcel.data)],
                parcel.worker_params,
                pure=False,
                priority=-place,
            ): name
            for place, (name, parcel) in enumerate(waiting.items())
        }
        for future in as_completed(names):
            name = names.pop(future)
            try:
                error, files, cached, seconds = future.result()
            except Exception as lost:  # Dask has given up on it, or the worker itself is broken
                error = f"{type(lost).__name__}: {lost}"
            future.release()
            if error:
                yield Result(name, "failed", error)
                continue
            self.project.add_to_cache(cached)
            files["dvc.lock"] = waiting[name].lock_for_home(files["dvc.lock"])
            yield Result(self._record(name, waiting[name], files), "done", f"{seconds:.0f} s")

    def _finished(self, parcel: Parcel) -> dict[str, bytes]:
        """The files of an earlier run with this code, data and settings, if its cache is whole."""
        for experiment in self.known:
            if experiment.subject == _subject(parcel):
                lock = self.project.read(experiment.commit, "dvc.lock")
                outputs = self.project.outputs(lock)
                in_git = ["dvc.lock", *filter(worker.belongs_in_git, outputs)]
                if all(file.exists() for path, file in outputs.items() if path not in in_git):
                    return {path: self.project.read(experiment.commit, path) for path in in_git}
        return {}

    def _record(self, name: str, parcel: Parcel, files: dict[str, bytes]) -> str:
        """Make the experiment unless it is there. Another of the same name is never replaced."""
        head, subject = self.project.head, _subject(parcel)
        taken = {known.name: known.subject for known in self.known if known.baseline == head}
        if taken.get(name, subject) != subject:
            name = f"{name}-{parcel.key[:6]}"
        if name not in taken:
            kept = {path: data for path, data in files.items() if worker.belongs_in_git(path)}
            self.project.record(name, subject, self.tree, kept | {"params.yaml": parcel.params})
        return name


def _subject(parcel: Parcel) -> str:
    return f"moby-rnn sweep: {parcel.key}"

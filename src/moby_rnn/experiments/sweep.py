"""Run a sweep on Dask, and record each result as an ordinary DVC experiment."""

import logging
import uuid
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from moby_rnn.experiments import worker
from moby_rnn.experiments.cluster import connect, in_order_of_ending, portable_run
from moby_rnn.experiments.grid import Changes
from moby_rnn.experiments.parcel import Data, Parcel
from moby_rnn.experiments.project import CODE, Project
from moby_rnn.recipes import load_plugins
from moby_rnn.settings import NO_FILE, PATH_KEYS, flatten
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError
from moby_rnn.support.privacy import refuse_exposed

log = logging.getLogger(__name__)


class Result(NamedTuple):
    name: str
    status: str  # done, skipped or failed
    detail: str = ""  # the error, or the time taken


class Sweep:
    def __init__(self, project: Project) -> None:
        project.git("var", "GIT_COMMITTER_IDENT")  # fail now, not after the first run
        self.project, self.tree = project, project.snapshot()
        load_plugins(Path().glob("plugins"))
        self.params = flatten(project.read_yaml(self.tree, "params.yaml"))
        self.in_git = project.outputs_in_git(self.tree)
        self.known = project.experiments()

    def run(
        self, runs: dict[str, Changes], scheduler: str | None, jobs: int | None
    ) -> Iterator[Result]:
        """Yield each run's result as it ends."""
        # Every experiment holds the same tree, so one exposed text stops them all.
        inputs = {
            str(run.get(key) or NO_FILE)
            for run in (self.params, *runs.values())
            for key in PATH_KEYS
        }
        refuse_exposed(*map(Path, sorted(inputs)))
        self._tell_what_is_uncommitted(runs)
        base, code_id = self.project.read(self.tree, "params.yaml"), self.project.code_id(self.tree)
        data_for = cache(partial(Data.pack, self.project))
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

    def _tell_what_is_uncommitted(self, runs: dict[str, Changes]) -> None:
        """`dvc exp run -S` leaves its settings in params.yaml, where they are easy to forget."""
        project = self.project
        committed = flatten(project.read_yaml(project.head, "params.yaml"))
        inherited = [
            f"{key}={value} (HEAD has {committed.get(key, 'none')})"
            for key, value in self.params.items()
            if value != committed.get(key) and not all(key in run for run in runs.values())
        ]
        if inherited:
            log.warning(
                "the runs inherit %s from params.yaml: to undo that, `git restore params.yaml`",
                ", ".join(inherited),
            )
        diff = "diff", "--name-only", "--relative", project.head, self.tree, "--", *CODE
        if edited := project.text(*diff).splitlines():
            log.info("the runs include your uncommitted edits to %s", ", ".join(edited))

    def _dispatch(self, client: Any, waiting: dict[str, Parcel]) -> Iterator[Result]:
        log.info("starting %d of the runs", len(waiting))
        topic, said = f"moby-rnn-{uuid.uuid4().hex}", set()

        def relay(event: tuple[float, list[str]]) -> None:
            name, line = event[1]
            line = waiting[name].with_own_paths(line)
            if line.startswith("warning: "):
                log.warning("%s: %s", name, line.removeprefix("warning: "))
            elif line not in said or worker.PROGRESS.match(line):  # most runs read the same text
                said.add(line)
                log.info("%s: %s", name, line)

        client.subscribe_topic(topic, relay)
        # A task holds each archive: unlike scattered data, it outlives the death of a worker.
        send = cache(lambda archive: client.submit(bytes, archive, pure=False))
        code, run = send(self.project.git("archive", "--format=zip", self.tree)), portable_run()
        names = {}
        for place, (name, parcel) in enumerate(waiting.items()):
            archives = [code, *(send(item.archive) for item in parcel.data.values())]
            task = run, archives, parcel.worker_params, self.in_git, topic, name
            names[client.submit(*task, pure=False, priority=-place)] = name
        for future in in_order_of_ending(client, list(names)):
            name = names.pop(future)
            try:
                outcome = future.result()
            except Exception as lost:  # Dask has given up on it, or the worker itself is broken
                outcome = {"error": f"{type(lost).__name__}: {lost}"}
            future.release()
            if "error" in outcome:
                yield Result(name, "failed", waiting[name].with_own_paths(outcome["error"]))
                continue
            self.project.add_to_cache(outcome["cache"])
            recorded = self._record(name, waiting[name], outcome["files"])
            yield Result(recorded, "done", f"{outcome['seconds']:.0f} s")

    def _cached_outputs(self, lock: bytes) -> dict[str, Path]:
        outputs = self.project.outputs(lock)
        return {path: file for path, file in outputs.items() if path not in self.in_git}

    def _finished(self, parcel: Parcel) -> dict[str, bytes]:
        """The files of an earlier run with this code, data and settings, if its cache is whole."""
        for experiment in self.known:
            if experiment.subject == _subject(parcel):
                read = partial(self.project.read, experiment.commit)
                if all(file.exists() for file in self._cached_outputs(read("dvc.lock")).values()):
                    return {path: read(path) for path in self.in_git}
        return {}

    def _record(self, name: str, parcel: Parcel, files: dict[str, bytes]) -> str:
        """Make the experiment unless it is there. Another of the same name is never replaced."""
        head, subject = self.project.head, _subject(parcel)
        taken = {known.name: known.subject for known in self.known if known.baseline == head}
        if taken.get(name, subject) != subject:
            name = f"{name}-{parcel.key[:6]}"
        if name not in taken:
            kept = {path: files[path] for path in self.in_git}
            kept |= self.project.ignore_files(self.tree, self._cached_outputs(files["dvc.lock"]))
            kept["dvc.lock"] = parcel.lock_for_home(files["dvc.lock"])
            self.project.record(name, subject, self.tree, kept | {"params.yaml": parcel.params})
        return name


def _subject(parcel: Parcel) -> str:
    return f"moby-rnn sweep: {parcel.key}"

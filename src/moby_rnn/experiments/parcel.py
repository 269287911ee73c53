"""Pack one run for a worker that shares no disk with us, and unpack what it sends back."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

from ruamel.yaml import YAML

from moby_rnn import recipes
from moby_rnn.experiments.grid import Changes, merged
from moby_rnn.experiments.project import Project
from moby_rnn.settings import KEYS, NO_FILE, PATH_KEYS, flatten
from moby_rnn.support.errors import MobyError
from moby_rnn.text.folders import files_of
from moby_rnn.text.reading import check_corpus_size


@dataclass(frozen=True)
class Data:
    """A text or a parent model: just the files that a run reads, with links to files followed."""

    path: str  # as the user gave it
    place: str  # on the worker
    archive: bytes
    digest: str
    lock_entry: dict[str, Any]  # of the user's own file or folder, which may hold more

    @classmethod
    def pack(cls, project: Project, path: str, include: str | None) -> "Data":
        source = Path(path)
        check_corpus_size(source, include)
        folder = hashlib.sha256(repr((path, include)).encode()).hexdigest()[:12]
        place = f"data/inputs/{folder}/{source.absolute().name.strip('.') or 'text'}"
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for file in files_of(source, include):
                name = Path(place, file.relative_to(source)).as_posix()
                archive.writestr(zipfile.ZipInfo(name), file.read_bytes())
        data = buffer.getvalue()
        return cls(path, place, data, hashlib.sha256(data).hexdigest(), project.lock_entry(path))


@dataclass(frozen=True)
class Parcel:
    key: str  # a hash of the code, the data and the settings
    params: bytes  # params.yaml, for the experiment
    worker_params: bytes  # the same, with the data's places on the worker
    data: dict[str, Data]  # by the setting that names it

    @classmethod
    def pack(
        cls,
        base: bytes,
        changes: Changes,
        code_id: str,
        data_for: Callable[[str, str | None], Data],
    ) -> "Parcel":
        params, values = YAML().load(base), flatten(YAML(typ="safe").load(base))
        model = str((values | changes).get("model"))
        settings = recipes.build_settings(merged(model, values, changes))
        work_dir = PurePath(settings.work_dir)
        if work_dir.anchor or ".." in work_dir.parts:
            raise MobyError(f"work_dir is {settings.work_dir}: keep it inside the project")
        block = asdict(settings.block)
        params.setdefault(settings.model, block)  # a plug-in's recipe may have none yet
        for key in changes:
            if key in KEYS:
                params[key] = getattr(settings, key)
            else:
                name = key.rpartition(".")[2]
                params[settings.model][name] = block[name]
        data = {
            key: data_for(path, None if key == "init_from" else settings.include)
            for key in PATH_KEYS
            if (path := getattr(settings, key)) != NO_FILE
        }
        digests = [item.digest for item in data.values()]
        key = hashlib.sha256(json.dumps([code_id, asdict(settings), digests]).encode()).hexdigest()
        for_experiment = _dump(params)
        params.update({name: item.place for name, item in data.items()})
        return cls(key[:20], for_experiment, _dump(params), data)

    def with_own_paths(self, message: str) -> str:
        for item in self.data.values():
            message = message.replace(item.place, item.path)
        return message

    def lock_for_home(self, lock: bytes) -> bytes:
        """A run's dvc.lock, as DVC would have written it beside the user's own files."""
        document = YAML().load(lock)
        own = {name: item for item in self.data.values() for name in (item.place, item.path)}
        for stage in document["stages"].values():
            deps = [
                dict(own[dep["path"]].lock_entry) if dep["path"] in own else dep
                for dep in stage.get("deps", [])
            ]
            if deps:
                stage["deps"] = sorted(deps, key=lambda dep: dep["path"])
            values = stage.get("params", {}).get("params.yaml", {})
            values.update({key: item.path for key, item in self.data.items() if key in values})
        return _dump(document)


def _dump(document: Any) -> bytes:
    stream = io.BytesIO()
    YAML().dump(document, stream)
    return stream.getvalue()

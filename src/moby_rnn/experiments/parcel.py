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
from moby_rnn.settings import KEYS, flatten
from moby_rnn.support.errors import MobyError
from moby_rnn.support.privacy import refuse_exposed
from moby_rnn.text.reading import check_corpus_size

_PATH_KEYS = "corpus", "init_from"


def is_local(path: str) -> bool:
    """Whether a path stays inside the project, and so means the same on a worker."""
    return not PurePath(path).anchor and ".." not in PurePath(path).parts


@dataclass(frozen=True)
class Data:
    """A corpus or a parent model."""

    path: str  # as the user gave it
    place: str  # on the worker
    archive: bytes

    @classmethod
    def pack(cls, path: str) -> "Data":
        source = Path(path)
        refuse_exposed(source)
        check_corpus_size(source)
        outside = f"data/outside/{hashlib.sha256(path.encode()).hexdigest()[:12]}"
        place = path if is_local(path) else outside
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            # Hidden files too: DVC hashes them, and the lock must match the user's folder.
            for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
                if file.is_file() and ".git" not in file.relative_to(source).parts:
                    name = Path(place, file.relative_to(source)).as_posix()
                    archive.writestr(zipfile.ZipInfo(name), file.read_bytes())
        return cls(path, place, buffer.getvalue())


@dataclass(frozen=True)
class Parcel:
    key: str  # a hash of the code, the data and the settings
    params: bytes  # params.yaml, for the experiment
    worker_params: bytes  # the same, with the data's places on the worker
    data: list[Data]

    @classmethod
    def pack(
        cls, base: bytes, changes: dict[str, Any], code_id: str, data_for: Callable[[str], Data]
    ) -> "Parcel":
        params = YAML().load(base)
        settings = recipes.build_settings(flatten(YAML(typ="safe").load(base)) | changes)
        if not is_local(settings.work_dir):
            raise MobyError(f"work_dir is {settings.work_dir}: keep it inside the project")
        for key in changes:
            block, _, name = key.rpartition(".")
            if key in KEYS:
                params[key] = getattr(settings, key)
            elif block in recipes.names() and block != settings.model:
                params[block][name] = changes[key]
            else:
                params[settings.model][name] = getattr(settings.block, name)
        data = [data_for(getattr(settings, key)) for key in _PATH_KEYS]
        digest = hashlib.sha256(json.dumps([code_id, asdict(settings)]).encode())
        for item in data:
            digest.update(item.archive)
        for_experiment = _dump(params)
        params.update({key: item.place for key, item in zip(_PATH_KEYS, data, strict=True)})
        return cls(digest.hexdigest()[:20], for_experiment, _dump(params), data)

    def lock_for_home(self, lock: bytes) -> bytes:
        """A worker's dvc.lock, with the user's own paths."""
        paths, document = {item.place: item.path for item in self.data}, YAML().load(lock)
        for stage in document["stages"].values():
            for dep in stage["deps"]:
                dep["path"] = paths.get(dep["path"], dep["path"])
            values = stage["params"]["params.yaml"]
            values.update({key: paths[values[key]] for key in _PATH_KEYS if key in values})
        return _dump(document)


def _dump(document: Any) -> bytes:
    stream = io.BytesIO()
    YAML().dump(document, stream)
    return stream.getvalue()

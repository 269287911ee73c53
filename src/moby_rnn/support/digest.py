"""A hash of source code, for whatever must not outlive an edit to it."""

import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def source_digest(*paths: Path, having: bytes = b"") -> str:
    """Of these files, and of the Python files in these folders, that hold the given text."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            if having in (source := file.read_bytes()):
                digest.update(source)
    return digest.hexdigest()[:20]

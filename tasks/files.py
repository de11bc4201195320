"""Writing files on shared storage, where a reader must never see half of one."""

import hashlib
import json
import os
import uuid
from pathlib import Path

from sfgda.tasks.errors import SfgdaError

PARTIAL_SUFFIX = ".partial"


def write_whole(path: Path, content: bytes | str) -> None:
    """Write under a unique name, then rename: atomic without locks, also on NFS and Lustre."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SfgdaError(f"Cannot write {path}: {error.strerror}.") from error


def digest(value: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=10).hexdigest()


def cache_home() -> Path:
    """The user's folder for whatever sfgda can build again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sfgda"

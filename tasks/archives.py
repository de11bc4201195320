"""Getting a publisher's file, and reading its members without unpacking anything to disk."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import cache_home

TIMEOUT_SECONDS = 60
MAX_MEMBER_BYTES = 2 * 1024**3
# What the standard library, NumPy and pandas raise on a file that is cut short or of another kind.
UNREADABLE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    LookupError,
    NotImplementedError,  # a compression that zipfile lacks
    OverflowError,
)

Members = dict[str, Callable[[], bytes]]


def data_home() -> Path:
    return Path(os.environ.get("SFGDA_DATA") or cache_home() / "data")


def downloads() -> Path:
    return data_home() / "downloads"


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Turns a parser's complaint into a message that names the file."""
    try:
        yield
    except UNREADABLE as error:
        raise SfgdaError(f"Cannot read {what}: {str(error).strip().rstrip('.')}.") from error


@contextmanager
def published(publisher: str, name: str) -> Iterator[Path]:
    """The file `name`, from SFGDA_MIRROR or else its publisher. A download is kept only if the block can use it."""
    origin = os.environ.get("SFGDA_MIRROR") or publisher
    if "://" not in origin:
        path = Path(origin) / name
        if not path.is_file():
            raise SfgdaError(f"The mirror {origin} (SFGDA_MIRROR) has no {name}. Its publisher is {publisher}{name}.")
        with _blaming(path, f"Replace it with {publisher}{name}."):
            yield path
        return
    url = f"{origin.rstrip('/')}/{name}"
    path = _download(url, name)
    try:
        with _blaming(path, f"It came from {url}, and was not kept."):
            yield path
    except SfgdaError:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def _blaming(path: Path, advice: str) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except SfgdaError as error:
        raise SfgdaError(f"{error} {advice}") from error


def _download(url: str, name: str) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        # No hash: publishers repack their archives, so the parsed content is verified instead.
        return Path(pooch.retrieve(url, None, name, downloads(), downloader=downloader))
    except OSError as error:
        advice = "Without internet access, set SFGDA_MIRROR to a folder or URL that has the file."
        raise SfgdaError(f"Cannot download {url}: {error}. {advice}") from error


@contextmanager
def members(path: Path) -> Iterator[Members]:
    """The files in a folder, .tar.gz or zip by base name, each as a function that reads it."""
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file()]
        yield _by_base_name(path, [(file.name, file.stat().st_size, file.read_bytes) for file in files])
    elif path.name.endswith(".tar.gz"):
        with tarfile.open(path, "r:gz") as tar:
            yield _by_base_name(path, [(m.name, m.size, partial(_tar_bytes, tar, m)) for m in tar if m.isfile()])
    else:
        if path.is_file() and not zipfile.is_zipfile(path):
            raise SfgdaError(f"{path} is not a whole zip archive: it may be truncated, or a web page saved as one.")
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            if any(entry.flag_bits & 1 for entry in entries):
                raise SfgdaError(f"{path} has a password. Unpack it first.")
            yield _by_base_name(path, [(e.filename, e.file_size, partial(archive.read, e)) for e in entries])


def _tar_bytes(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = tar.extractfile(member)
    assert file is not None
    return file.read()


def _by_base_name(path: Path, files: list[tuple[str, int, Callable[[], bytes]]]) -> Members:
    for name, size, _ in files:
        if size > MAX_MEMBER_BYTES:
            raise SfgdaError(f"{name} in {path} is larger than the limit of {MAX_MEMBER_BYTES // 1024**3} GiB.")
    return {PurePosixPath(name).name: read for name, _, read in files}


def member(files: Members, name: str, path: Path) -> bytes:
    if name not in files:
        raise SfgdaError(f"{path} has no {name}.")
    return files[name]()

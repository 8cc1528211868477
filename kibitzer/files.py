"""Reading, replacing and locking small files."""

import codecs
import errno
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kibitzer.errors import KibitzerError

MAX_TEXT_BYTES = 1_000_000

Stamp = tuple[int, int, int] | None


def stamp(path: Path | str) -> Stamp:
    """A value that changes whenever the file does."""
    try:
        status = os.stat(path)  # noqa: PTH116 - on the hook's path, and a third of pathlib's cost
    except (OSError, ValueError):  # the second is for a name with a NUL
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def read_text(path: Path, limit: int = MAX_TEXT_BYTES, newline: str | None = None) -> str:
    """Read a file that a person wrote."""
    try:
        if path.stat().st_size > limit:
            raise KibitzerError(f"{path}: larger than the limit of {limit // 1000:,} kB; shorten it")
        return decoded(path.read_bytes(), path, newline)
    except OSError as error:
        raise KibitzerError(f"{path}: {error.strerror}") from None


def decoded(content: bytes, source: Path | str, newline: str | None = None) -> str:
    try:
        return io.StringIO(content.decode("utf-8-sig"), newline).read()
    except UnicodeDecodeError as error:
        raise KibitzerError(f"{source}: not UTF-8 text at byte {error.start}; save it as UTF-8") from None


def replace_text(path: Path, text: str) -> None:
    """A file that a person wrote keeps its byte order mark."""
    has_mark = path.exists() and path.read_bytes().startswith(codecs.BOM_UTF8)
    replace(path, text.encode("utf-8-sig" if has_mark else "utf-8", errors="backslashreplace"))


def replace(path: Path, content: bytes) -> None:
    """Write all or nothing, through a symlink, keeping the mode. A new file is private."""
    target = path.resolve()
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_own(path: Path, content: bytes, signature: bytes) -> None:
    """Replace only an earlier file of the same kind, known by the signature near its start. A new file is private."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as existing:
            if signature not in existing.read(2000):
                raise KibitzerError(f"{path} exists and holds something else; remove it, or choose another name")
        replace(path, content)
    else:  # nothing to lose, and it may be a pipe or a device
        path.touch(0o600)
        path.write_bytes(content)


def append(path: Path, content: bytes) -> int:
    """Append in one write, so that concurrent writers do not interleave. Returns the new end."""
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        return file.tell()


def remove(path: Path) -> None:
    """A file or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, seconds: float) -> Iterator[None]:
    """Raises TimeoutError if another process holds the lock for that long. A negative time waits for ever."""
    from filelock import FileLock  # slow to import, and most commands take no lock

    lock = FileLock(path, timeout=seconds, mode=0o600)
    with _naming_missing_locks(path.parent):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def require_locks(folder: Path) -> None:
    """Of the kind that DuckDB takes. It reports a file system without them as a conflict with another process."""
    if sys.platform != "win32":
        with _naming_missing_locks(folder), tempfile.TemporaryFile(dir=folder) as file:
            os.lockf(file.fileno(), os.F_TLOCK, 0)


@contextmanager
def _naming_missing_locks(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL):
            raise
        raise KibitzerError(
            f"the file system of {folder} cannot lock files ({error.strerror}). "
            "Set KIBITZER_HOME to a folder on a local disk"
        ) from None

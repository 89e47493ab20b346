"""Files: how any of them is replaced, and the versioned JSON of the stored formats."""

import errno
import json
import math
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lbtool.errors import InputError

Document = dict[str, Any]

_IMMEDIATE = {"batch_size": 1, "delay": 0}


def _run_2(run: Document) -> Document:
    return run | _IMMEDIATE | {"earlier_trials": 0}


def _trial_2(trial: Document) -> Document:
    added = {"hash_seed": None, "transcript": None, "revision": 1}
    return trial | added | {"settings": trial["settings"] | _IMMEDIATE}


# For each format, the steps from version 1 to 2, from 2 to 3, and so on. Adding a step raises the
# version that is written.
_MIGRATIONS: dict[str, tuple[Callable[[Document], Document], ...]] = {
    # Each version only adds what a bound may lack: kinds of evidence; a question or a closed form;
    # and proofs that split a mean, or that go by the modes on a path.
    "bound": (lambda bound: bound,) * 3,
    "run": (_run_2,),
    "comparison": (lambda comparison: {"runs": list(map(_run_2, comparison["runs"]))},),
    "agent": (lambda agent: agent | {"pending": [0] * len(agent["pulls"]), "lapse": None},),
    "trial": (_trial_2,),
}


def _version(kind: str) -> int:
    return 1 + len(_MIGRATIONS[kind])


def is_read_only(path: str | PathLike[str]) -> bool:
    """The mode is read too, since the superuser has access to every file."""
    return os.path.exists(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222)


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A draft to write, which becomes the file at `path` if the block succeeds.

    The draft has the same name in a folder of its own, so a writer that reads the suffix, or
    stores the name in an archive, does as it would at `path`.
    """
    given = Path(os.path.expanduser(path))
    try:
        if is_read_only(given):
            raise InputError(f"cannot write {path}: it is read-only.")
        target, stream = Path(os.path.realpath(given)), _is_stream(given)
        beside = not stream and (os.access(target.parent, os.W_OK) or not target.exists())
        with TemporaryDirectory(".partial", ".", target.parent if beside else None) as folder:
            draft = Path(folder, given.name)
            yield draft
            if stream:
                given.write_bytes(draft.read_bytes())
            elif not (beside and _rename(draft, target)):
                _overwrite(draft, target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from error


def _is_stream(path: Path) -> bool:
    """A device, a pipe, or an open descriptor such as /dev/stdout, which may lead to a file."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return True
    except FileNotFoundError:
        return False
    while not any(map(path.parent.resolve().match, ("/dev/fd", "/proc/*/fd"))):
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


def _rename(draft: Path, target: Path) -> bool:
    """One step, so that a kill leaves the old file or the new one. False if it is not allowed."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    if target.exists():
        old = target.stat()
        if hasattr(os, "chown"):
            # Only the superuser may give a file away, but a member may keep its group.
            with suppress(OSError):
                os.chown(draft, -1, old.st_gid)
                os.chown(draft, old.st_uid, -1)
        # Some file systems have no modes.
        with suppress(PermissionError):
            shutil.copymode(target, draft)
    try:
        draft.replace(target)
    except OSError as error:
        # Another user's file in a sticky folder, or a file that is mounted on its own.
        if target.exists() and error.errno in (errno.EPERM, errno.EBUSY):
            return False
        raise
    return True


def _overwrite(draft: Path, target: Path) -> None:
    """For a file that can be written but not replaced. Nothing is truncated until the end, so
    the old content still has its room on a full disk."""

    def write(content: bytes) -> None:
        with target.open("rb+") as file:
            file.write(content)
            file.truncate()

    with ExitStack() as undo:
        undo.callback(write, target.read_bytes())
        write(draft.read_bytes())
        undo.pop_all()


def plain(data: Any) -> Any:
    """As strict JSON data, in which infinities and NaN are strings."""
    if isinstance(data, np.ndarray) and np.isfinite(data).all():
        return data.tolist()
    if isinstance(data, np.ndarray | list | tuple):
        return [plain(item) for item in data]
    if isinstance(data, dict):
        return {key: plain(item) for key, item in data.items()}
    data = data.item() if isinstance(data, np.generic) else data
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"{value!r} cannot be saved: labels must be numbers, text or tuples of them.")


def write_document(path: str | PathLike[str], kind: str, content: Document) -> None:
    document = {"format": f"lbtool-{kind}", "version": _version(kind), **content}
    text = json.dumps(document, allow_nan=False, default=_plain)
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


@contextmanager
def read_document(path: str | PathLike[str], kind: str) -> Iterator[Document]:
    """The file's content, migrated to the current version.

    A missing or malformed entry met in the block is reported as damage.
    """
    try:
        document = json.loads(Path(os.path.expanduser(path)).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a saved lbtool {kind}: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != f"lbtool-{kind}":
        raise InputError(f"{path} is not a saved lbtool {kind}.")
    version, newest = document.get("version"), _version(kind)
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {version!r}, and this lbtool reads a saved {kind} up to "
            f"version {newest}. Upgrade lbtool."
        )
    try:
        for migrate in _MIGRATIONS[kind][int(document["version"]) - 1 :]:
            document = migrate(document)
        yield document | {"version": newest}
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}).") from None


def read_array(values: Any, shape: tuple[int, ...], *, whole: bool = False) -> Any:
    """Finite numbers in the given shape; if `whole`, counts."""
    array = np.array(values)
    if array.shape != shape or (array.size and array.dtype.kind not in ("i" if whole else "if")):
        raise ValueError(f"expected {'counts' if whole else 'numbers'} in the shape {shape}")
    if not np.all(np.isfinite(array)) or (whole and np.any(array < 0)):
        raise ValueError("a number is out of range")
    return array.astype(np.int64 if whole else float)


def tupled(value: Any) -> Any:
    """JSON has no tuples."""
    return tuple(map(tupled, value)) if isinstance(value, list) else value

"""Reading a text file, and writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gridworld_env import checks
from gridworld_env.checks import WorldError

MAX_BYTES = 8 * checks.MAX_SIDE**2  # a short number and its separator for each cell


def read_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise WorldError(
                f"the file has {size:,} bytes, more than a map within the limit of "
                f"{checks.MAX_SIDE}x{checks.MAX_SIDE} needs; crop or coarsen it"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise WorldError(f"cannot read it ({error.strerror}); check the path") from None
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].split(b"\n")
        raise WorldError(
            f"line {len(lines)}, column {len(lines[-1]) + 1}: byte "
            f"{error.object[error.start]:#04x} is not UTF-8; save the file as UTF-8"
        ) from None


def check_output(path: str | os.PathLike[str]) -> None:
    """Refuse a hopeless path, so that callers can do so before the work that would fill it."""
    target = Path(path)
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {target}: there is no folder {target.parent}; create it")
    if (target.exists() or Path(os.path.realpath(target)).is_symlink()) and not target.is_file():
        raise ValueError(f"cannot write {target}: it is not a plain file; give a file's name")
    # Renaming a draft over a file asks the file for no permission, and root needs none.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise ValueError(f"cannot write {target}: it is read-only; pick another name")


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A scratch file that takes the place of `path` only if the block succeeds."""
    check_output(path)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise ValueError(f"cannot write {path} ({error.strerror}); pick another place") from None

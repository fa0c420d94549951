"""Care over what commands write: no file is lost, and names stay text."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gridworld_env.checks import printable
from gridworld_env.files import check_output

PICTURES = (".png", ".gif", ".svg", ".pdf", ".html", ".dot", ".gv")  # that no command reads
GLANCE = 2**20  # characters of a file that tell what it holds, even if it begins with many walls


def guard(
    inputs: Iterable[str | Path | None],
    outputs: Iterable[Path | None],
    force: bool = False,
    results: str | None = None,
) -> None:
    """Refuse, before the work, an output that cannot be written or that would lose a file.

    An output is never an input or another output. Without `force`, it replaces only a picture,
    an empty file, or text in which the pattern `results` finds the command's earlier results.
    """
    taken = {_identity(path) for path in inputs if path}
    for path in filter(None, outputs):
        check_output(path)
        if _identity(path) in taken:
            raise ValueError(f"{path} is named twice, and would be overwritten; pick another name")
        taken.add(_identity(path))
        if not (force or _expendable(path, results)):
            raise ValueError(
                f"{path} exists and may be your own work, such as a world; "
                "pick another name, or add --force to replace it"
            )


def _identity(path: str | Path) -> object:
    """What all the names of one file share, through links and in any case."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _expendable(path: Path, results: str | None) -> bool:
    if path.suffix.lower() in PICTURES or not path.exists():
        return True
    with path.open(encoding="utf-8", errors="replace") as file:
        text = file.read(GLANCE)
    return not text or bool(results and re.search(results, text))


def as_text(words: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula, a number or a date."""
    text = printable(words)
    return text if re.match(r"[^\W\d]|[./#](?!\d)", text) else "'" + text

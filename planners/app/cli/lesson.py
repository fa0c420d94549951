"""`bellman-grid lesson`."""

import sys

import click

from planners.app.lesson.chapters import CHAPTERS
from planners.app.lesson.pages import as_text


@click.command("lesson")
@click.argument("chapter", type=click.IntRange(1, len(CHAPTERS)), required=False)
def command(chapter: int | None) -> None:
    """Read a course on Bellman's equation. It needs no programming. CHAPTER is 1 to 10."""
    numbers = [chapter] if chapter else range(1, len(CHAPTERS) + 1)
    for index, page in enumerate(page for number in numbers for page in as_text(number)):
        pausing = index and sys.stdin.isatty() and sys.stdout.isatty()
        if (
            pausing
            and click.prompt("Press Enter to go on, or q to stop", "", show_default=False) == "q"
        ):
            return
        print(page, end="\n\n")

"""The chapters as terminal text, and as Markdown with pictures."""

import textwrap
from collections.abc import Iterator

from gridworld_env.render.layers import Layers
from gridworld_env.render.text import describe_layers
from planners.app.lesson.chapters import CHAPTERS, Command, Figure, Working

SCREEN = 20  # lines between pauses
REPRODUCE = "To see it for yourself:"


def as_text(number: int) -> Iterator[str]:
    """A chapter, a screenful at a time."""
    title, chapter = CHAPTERS[number - 1]
    page = f"{number}. {title}\n{'=' * len(f'{number}. {title}')}"
    for block in chapter():
        match block:
            case Working(lines):
                text = textwrap.indent("\n".join(lines), "    ")
            case Figure(caption, world, layers):
                tables = describe_layers(world, Layers.of(world, **layers), None, digits=3)
                text = textwrap.indent(f"{caption}:\n{tables}", "    ")
            case Command(line):
                text = f"{REPRODUCE}\n    {line}"
            case _:
                text = textwrap.fill(block, 78)
        if isinstance(block, str) and page.count("\n") > SCREEN - 6:
            yield page
            page = text
        else:
            page += "\n\n" + text
    yield page


def as_markdown() -> tuple[str, dict[str, Figure]]:
    """The page, and the figures that it links to, by file name."""
    figures: dict[str, Figure] = {}
    parts = [
        "# A lesson on Bellman's equation",
        "What a Markov decision process is, and how value iteration solves one. "
        "`bellman-grid lesson` gives the same course in a terminal, and works out every number "
        "as it goes. `python scripts/make_docs.py` writes this page from it.",
    ]
    for number, (title, chapter) in enumerate(CHAPTERS, 1):
        parts.append(f"## {number}. {title}")
        for block in chapter():
            match block:
                case Working(lines):
                    parts.append("\n".join(["```text", *lines, "```"]))
                case Figure(caption, _, _):
                    figures[name := f"images/lesson-{len(figures) + 1}.png"] = block
                    parts.append(f"{caption}:\n\n![{caption}]({name})")
                case Command(line):
                    parts.append(f"{REPRODUCE}\n\n```sh\n{line}\n```")
                case _:
                    parts.append(textwrap.fill(block, 100))
    return "\n\n".join(parts) + "\n", figures

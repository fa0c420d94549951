"""`solve --check`: marking an answer sheet, or those of a class."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from gridworld_env.checks import printable
from planners import Diagnosis, progress
from planners.app import marking
from planners.app.cli.console import guard, has_content, say, working
from planners.app.cli.solve.request import Request
from planners.app.subjects.subject import Subject
from planners.checks import positive


def run(subject: Subject, request: Request) -> int:
    """Print the marks. The exit status is 0 only if every sheet is right."""
    tol = None if request.tol is None else positive(request.tol, "--tol")
    named = request.spec, request.policy, request.gradebook
    others = [Path(name).resolve() for name in named if name]
    sheets = [sheet for path in request.check for sheet in _sheets_in(path, others)]
    guard([request.spec, request.policy, *sheets], [request.gradebook], request.force)
    results: dict[Path, Diagnosis | ValueError] = {}
    with working("marking", alone=len(sheets) > 1):
        # `tol` is for marking, so the right answer is still found to the solver's own tolerance.
        (tables,) = request._replace(tol=None).stages(subject)
        mark = marking.marker(subject, tables, request.shown[0], request.decimals, tol)
        for done, sheet in enumerate(sheets):
            progress.report("marking", done, len(sheets))
            try:
                results[sheet] = mark(sheet)
            except ValueError as error:  # a sheet that cannot be read stops nothing
                results[sheet] = error
    outcomes = Counter(map(marking.outcome, results.values()))
    if request.gradebook and has_content(request.gradebook) and set(outcomes) == {"unreadable"}:
        say(f"no sheet can be read, so {request.gradebook} is kept")
    elif request.gradebook:
        marking.save_gradebook(request.gradebook, results)
    if len(sheets) > 1 or request.check[0].is_dir():
        tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        text = f"{_verdicts(results)}\n\nIn all: {tally}."
    elif isinstance(result := results[sheets[0]], ValueError):
        raise ValueError(f"{sheets[0]}: {result}")
    else:
        text = result.report(rows=None)
    print(subject.heading(), text, sep="\n\n")
    return 0 if set(outcomes) == {"right"} else 1


def _sheets_in(path: Path, others: Collection[Path]) -> list[Path]:
    """That file, or the files under that folder, apart from hidden ones and `others`."""
    if not path.is_dir():
        return [path]
    sheets = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
        if file.is_file() and file.resolve() not in others
    ]
    if not sheets:
        raise ValueError(f"the folder {path} has no sheets; name one that has")
    return sheets


def _verdicts(results: dict[Path, Diagnosis | ValueError]) -> str:
    """A line for each sheet."""
    width, lines = max(len(str(sheet)) for sheet in results), []
    for sheet, result in results.items():
        if isinstance(result, ValueError):
            verdict = f"Unreadable: {result}."
        else:
            verdict = result.verdict + (f" Mistake: {result.mistake}." if result.mistake else "")
        lines.append(printable(f"{sheet!s:{width}}  {verdict}"))
    return "\n".join(lines)

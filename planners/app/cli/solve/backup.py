"""`solve --backup`: Bellman's equation for one cell, with the numbers filled in."""

from planners.app.cli.console import working
from planners.app.cli.solve.request import Request
from planners.app.study.equation import Equation
from planners.app.subjects.subject import Subject


def run(subject: Subject, request: Request) -> int:
    """Print the cell's equation at each stage that was asked for."""
    world = subject.grid_for("--backup")
    state = world.state(request.backup, "--backup")
    if 0 in request.sweeps:
        raise ValueError("sweep 0 has no backup, since its values are set to zero; start at 1")
    parts = [] if request.latex else [subject.heading()]
    for tables in request.stages(subject):
        task = tables.task
        with working("solving"):
            basis = task.before_last_backup
            error = task.answer.error_bound if task.sweeps is None else 0.0
        taken = None if task.policy is None else task.policy[state]
        backup = Equation(
            world,
            task.mdp,
            state,
            basis,
            task.sweeps is not None,
            taken,
            decimals=request.decimals,
            error=error,
        )
        stage = f"{tables.stage.capitalize()}. " if tables.stage else ""
        parts.append(stage + (backup.as_latex() if request.latex else backup.as_text()))
    print(*parts, sep="\n\n")
    return 0

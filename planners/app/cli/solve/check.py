"""`solve --check`: marking an answer sheet."""

from functools import partial

from gridworld_env import World
from planners.app.cli.console import working
from planners.app.cli.solve.request import Request
from planners.app.study.captions import heading
from planners.app.study.marking import mark
from planners.app.study.sheets import read_values


def run(world: World, request: Request) -> int:
    assert request.check
    with working("marking"):
        sheet = read_values(request.check, world)
        right, report = mark(world, sheet, partial(request.question(world).answer, world))
    print(heading(world), "", *report, sep="\n")
    return 0 if right else 1

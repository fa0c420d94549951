import io
import os
import re
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image

import planners
from gridworld_env import builtin_names, load_world, save_world
from planners import progress
from planners.app.cli.console import working
from planners.checks import InputError


def test_alone_it_solves_intro_and_plays_in_the_terminal(run):
    status, out, _ = run()
    assert status == 0
    for words in (
        "gamma 0.9, slip 0.2, living reward -0.1",
        "0.908",
        "↑",
        "0.122816",
        "Reached the",
    ):
        assert words in out


def test_pictures_are_saved(run):
    assert run("solve", "classic", "--png", "a.png", "--size", 300)[0] == 0
    assert 300 < Image.open("a.png").width < 380
    assert run("rollout", "--gif", "a.gif", "--seed", 1, "--size", 200)[0] == 0
    assert Image.open("a.gif").n_frames > 10


def test_a_rollout_stands_beside_the_exact_value(run):
    out = run("rollout", "classic", "--episodes", 2000, "--seed", 0)[1]
    mean, error = map(float, re.search(r"episodes: (\S+) ± (\S+)", out).groups())
    assert "Exact value within 100 steps: 0.7453" in out
    assert abs(mean - 0.7453) < 4 * error < 0.03
    assert run("rollout", "classic", "--episodes", 2000, "--seed", 0)[1] == out


def test_worlds(run):
    assert all(name in run("worlds")[1] for name in builtin_names())
    assert "Sutton and Barto" in run("worlds", "cliff", "--slip", 0.1, "--save", "mine.toml")[1]
    assert load_world("mine.toml") == load_world("cliff", slip=0.1)


def test_a_legend_and_more_moves(run):
    out = run("rollout", "s_X/X_F", "--legend", "s=S,X=#,_=.,F=G", "--moves", 8, "--slip", 0)[1]
    assert re.findall(r"went ([\w-]+)", out) in (["right", "down-right"], ["down-right", "right"])


@pytest.mark.parametrize(
    "words",
    [
        "solve SG --csv a.csv",
        "solve SG --dot a.dot",
        "solve SG --png a.png",
        "solve SG --figure a.svg",
        "solve SG --animation a.gif",
        "solve SG --check sheet.txt --gradebook a.csv",
        "rollout SG --gif a.gif",
        "explore SG --html a.html",
        "learn SG --plot a.png",
        "sweep SG --csv a.csv",
        "sweep SG --plot a.png",
        "worlds SG --save a.toml",
        "worlds SG --png a.png",
    ],
)
def test_no_file_with_content_is_replaced(run, words):
    Path("sheet.txt").write_text("1 0")
    (path := Path(words.split()[-1])).write_text("0.5,0.25\n")
    status, out, err = run(*words.split())
    assert (status, out, "--force" in err, path.read_text()) == (2, "", True, "0.5,0.25\n")


def test_an_empty_file_is_filled_and_its_own_results_need_force(run):
    Path("a.csv").touch()
    assert run("solve", "S.G", "--csv", "a.csv")[0] == 0
    first = Path("a.csv").read_text()
    assert (run("solve", "SG", "--csv", "a.csv")[0], Path("a.csv").read_text()) == (2, first)
    assert run("solve", "SG", "--csv", "a.csv", "--force")[0] == 0
    assert Path("a.csv").read_text().count(",") == 1


@pytest.mark.parametrize(
    ("typed", "at_terminal", "status"),
    [("y\n", True, 0), ("n\n", True, 2), ("\n", True, 2), ("y\n", False, 2)],
)
def test_only_a_yes_at_a_terminal_replaces_a_file(run, monkeypatch, typed, at_terminal, status):
    Path("mine.toml").write_text('map = "S..G"')
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: at_terminal)
    assert run("worlds", "cliff", "--save", "mine.toml")[0] == status
    assert load_world("mine.toml").shape == ((1, 4) if status else (4, 12))


def test_a_read_only_file_is_kept(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        save_world(load_world(), path)
    assert path.read_text() == "kept"


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_links_hide_no_input_and_a_loop_of_them_gets_one_line(run):
    Path("map.csv").write_text("S,,G\n")
    Path("hard.png").hardlink_to("map.csv")
    Path("soft.png").symlink_to("map.csv")
    Path("loop.toml").symlink_to("loop.toml")
    for words, expected in [
        ("learn map.csv --plot hard.png", "named twice"),
        ("worlds map.csv --png soft.png", "named twice"),
        ("rollout loop.toml", "cannot read"),
        ("worlds intro --save loop.toml --force", "not a plain file"),
    ]:
        status, _, err = run(*words.split())
        assert (status, expected in err) == (2, True)


@pytest.mark.parametrize("command", ["solve", "rollout", "worlds"])
def test_it_says_when_no_goal_can_be_reached(run, command):
    for rows, hopeless in [
        ("S.FF", False),
        ("teleports", False),
        ("S#G", True),
        ("SPG", True),
        ("S.G", False),
    ]:
        status, _, err = run(command, rows)
        assert (status, "no goal can be reached" in err) == (0, hopeless)


def test_a_generated_world_is_searched_for_its_goal_only_once_it_is_changed(run):
    assert run("worlds", "maze:7")[2] == ""
    assert "no goal can be reached" in run("worlds", "maze:7", "--legend", ".=#")[2]


@pytest.mark.parametrize(
    ("command", "error", "expected"),
    [
        ("solve", InputError("use 2=2, or", ("horizon", "tol")), "2=2, or --horizon or --tol\n"),
        ("rollout", InputError("use", ("horizon", "gamma")), "use solve --horizon or --gamma\n"),
        ("solve", EOFError("Ran out of input"), "Ran out of input\n"),
        ("solve", MemoryError(), "out of memory\n"),
    ],
)
def test_an_error_is_put_in_the_commands_words(run, monkeypatch, command, error, expected):
    monkeypatch.setattr(planners, "solve", Mock(side_effect=error))
    status, _, err = run(command)
    assert (status, err.endswith(expected)) == (2, True)


def test_it_says_once_that_it_is_compiling(capsys):
    with working("runs", alone=True):
        for _ in range(2):
            progress.report("compiling a test's kernel", 0)
            progress.report("iterating", 0)
    assert capsys.readouterr().err.count("compiling a test's kernel") == 1


def test_a_closed_standard_output_still_lets_a_file_be_saved(run, monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    assert run("worlds", "cliff", "--save", "mine.toml") == (0, "", "")
    assert load_world("mine.toml") == load_world("cliff")


def test_text_from_a_file_stays_text(run):
    Path("w.toml").write_text(
        'name = "[red]a\\u001b[2J"\ndescription = "\\u001b]0;b\\u0007"\nmap = "SG"'
    )
    for command in ("solve", "worlds", "rollout"):
        out = run(command, "w.toml")[1]
        assert "[red]a" in out
        assert "\x1b" not in out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("solve S../.G", "row 1, column 2"),
        ("solve Mine.xlsx", "a spreadsheet as .csv"),
        ("solve --png a.pdf", "end the name in .png"),
        ("solve absent.txt", "absent.txt"),
        ("solve --slip 1.5", "slip is 1.5"),
        ("solve --gamma nan", "cannot read 'nan'"),
        ("solve --gamma high", "cannot read 'high'; give a number"),
        ("solve --start 9", "ROW,COL"),
        ("solve --png nowhere/a.png", "no folder nowhere"),
        ("solve classic --living-reward 0.1 --png a.png", "earns without end"),
        ("solve --png a.png --size 3", "size is 3"),
        ("solve map.csv --csv map.csv", "overwritten"),
        ("rollout --episodes 0", "--episodes"),
        ("explore", "needs a display"),
        ("lesson 11", "11"),
        ("sweep --gamma 1:0:0.1", "range 1:0:0.1 is empty"),
        ("sweep --learner sarsa --seed 0:9999 --gamma 0:1:0.001", "limit"),
        ("worlds intro --save mine.txt", ".toml"),
        ("sweep --learner sarsa --steps 0", "1 or more"),
        ("sweep --csv map.csv", "--force"),
        ("sweep map.csv --csv map.csv --force", "named twice"),
        ("sweep --csv a.png --plot a.png", "named twice"),
        pytest.param("solve --slip " + '{"a":' * 5000, "write JSON such as", id="nested JSON"),
        ("rollout ..G", "no start"),
        ("learn ..G", "no start"),
        ("learn --planning 3", "--planning is for dyna_q"),
        ("learn --learner sarsa --policy uniform", "--policy is for monte_carlo, td"),
        ("learn --steps 5 --episodes 5", "do not go together"),
        ("learn --learner td --trace 2", "trace is 2"),
        ("solv", "no command 'solv'"),
        ("--gamma 1 solve", "after 'solve'"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, words, expected):
    Path("map.csv").write_text("S,,G\n")
    status, out, err = run(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert expected in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"map.csv": "S,,G\n"}


@pytest.mark.parametrize(
    ("chapter", "numbers"),
    [
        (2, ["pays when the agent leaves it"]),
        (4, ["5 rewards", "4 for the moves"]),
        (3, ["1, 1, 1", "1, 0.9, 0.81"]),
        (5, ["0.9, 0.81, 0.73, 0.66"]),
        (6, ["0.41"]),
        (7, ["= 0.72", "= 0.43", "= 0.06", "0.48 and 0.07"]),
        (8, ["0.57", "0.53", "0.973", "0.12"]),
        (9, ["= -0.02", "-1.58"]),
    ],
)
def test_the_lessons_numbers(run, chapter, numbers):
    text = " ".join(run("lesson", chapter)[1].split())
    assert [number for number in numbers if number not in text] == []

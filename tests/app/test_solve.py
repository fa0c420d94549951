"""What `solve` prints, exports and draws."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import planners
from gridworld_env import BellmanGridEnv


def printed(out, title):
    """The cells of each table with this title, without their labels."""
    blocks = [block.splitlines() for block in out.split("\n\n")]
    return [[row.split()[1:] for row in rows[2:]] for rows in blocks if rows[0] == title]


def test_json_is_strict(run):
    out = run("solve", "SG#.", "--slip", 0, "--gamma", 1, "--json")[1]
    answer = json.loads(out, parse_constant=pytest.fail)
    assert answer["values"] == [[1, 0, None, None]]
    assert (answer["policy"][0][0], answer["policy"][0][2]) == (2, None)
    assert answer["q"][0][0] == pytest.approx([0.9, 0.9, 1, 0.9])
    assert (answer["settings"]["gamma"], answer["error_bound"] <= 1e-6) == (1, True)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("lesson --sweeps 3 --show q", "0.428"),
        ("lesson --sweeps 999999999", "0.848"),
        ("frozenlake --horizon 100", "0.744190 with 100 steps left"),
        ("S.G --slip stay=0.5 --show visits", "2.000"),
        ("S.G --slip stay=0.5 --show visits --horizon 2 --csv", "1.5,0.5,0.0"),
        (".G/S. --slip 0 --sweeps 2 --show visits --csv --decimals 1", "0.5,0.0\n1.0,0.5"),
        ("classic --reward-on exit --start 0,0", "0.811558"),
        ("classic --breakpoints living-reward", "-0.022145      (2, 3) left to down"),
        ("lesson --breakpoints gamma --between 0.96 1 --json", "[0.97313"),
        ("--csv corridor", "0.81"),
        ("corridor --csv --show q", "0,3,0.7"),
        ("teleports --policy uniform", " 8.789 "),
        (
            "corners --policy uniform --horizon 3 --start 0,1",
            "-2.437500 with 3 steps left; at best",
        ),
        ("windy --moves 8", "worth -7.0"),
        ("windy --moves 9 --csv --show q", "up,down-left,down-right,up-right,up-left,stay\n"),
        ("S./.G --moves 8 --slip 0 --show policy --csv", "↘,↓\n→,G\n"),
        ("..G --slip 0 --living-reward 0 --csv", "0.9,1.0,0.0"),
        ("lesson --sweeps 3 --csv --decimals 2", "0.52,0.78,1.00\n#,0.43,-1.00\n0.00,0.00,0.00\n"),
        ("lesson --decimals 1", "0  0.7  0.8  1.0\n".replace("  ", "   ")),
        ("lesson --gamma 9/10 --slip 20%", "gamma 0.9, slip 0.2"),
        ("..G --json", '"start_value": null'),
        ("..G", "\n\nEvery value is proven"),
        ("S.G --sweeps 1 --living-reward 26.5", "the largest change is 26.5."),
        ("..G --sweeps 1", "from zero the largest change is"),
        ("..G --policy uniform", "own values."),
    ],
)
def test_solve(run, words, expected):
    status, out, _ = run("solve", *words.split())
    assert (status, expected in out) == (0, True), out


def test_sutton_and_bartos_figure_4_1(run):
    out = run("solve", "corners", "--policy", "uniform", "--sweeps", "2,3,10,inf")[1]
    tops = [grid[0] for grid in printed(out, "Values")]
    book = [[0, -1.75, -2, -2], [0, -2.44, -2.94, -3], [0, -6.1, -8.4, -9], [0, -14, -20, -22]]
    assert np.array(tops, float) == pytest.approx(np.array(book), abs=0.05)
    second, *later = printed(out, "Greedy policy")
    assert second[0] == ["G", "←", "←", "←↓→↑"]
    assert [grid[1] for grid in later] == [["↑", "←↑", "←↓", "↓"]] * 3


def test_cs188s_book_grid_and_its_q_after_k_sweeps(run):
    """Its agent works out Q and the policy from the values that k sweeps have left."""
    words = "solve", "classic", "--reward-on", "exit", "--living-reward", 0, "--gamma", 0.9

    def solved(*more):
        return json.loads(run(*words, "--json", *more)[1])

    assert solved()["values"][2] == pytest.approx([0.490684, 0.430844, 0.475471, 0.277296], 1e-5)
    v, q = solved("--sweeps", 3)["values"], solved("--sweeps", 4)["q"]
    assert q[1][2][3] == pytest.approx(0.9 * (0.8 * v[0][2] + 0.1 * v[1][2] + 0.1 * v[1][3]))


def test_sweeps_in_place(run):
    words = "solve", "corners", "--policy", "uniform", "--sweeps", 3, "--in-place"
    top = json.loads(run(*words, "--json")[1])["values"][0]
    assert top == pytest.approx([0, -2.8242, -3.8350, -4.1750], abs=1e-4)
    assert "After in-place sweep 3" in run(*words)[1]


def test_q_in_place_is_that_of_the_books_loop(run):
    model, values, q = BellmanGridEnv("lesson").P, np.zeros(9), np.zeros((9, 4))
    for state in [*range(9)] * 3:
        for action, outcomes in model[state].items():
            q[state, action] = sum(
                p * (r + 0.9 * values[s] * (not end)) for p, s, r, end in outcomes
            )
        values[state] = q[state].max()
    rows = run("solve", "lesson", "--sweeps", 3, "--in-place", "--show", "q", "--csv")[1]
    table = np.loadtxt(rows.splitlines(), delimiter=",", skiprows=1)
    assert table[:, 2:] == pytest.approx(np.delete(q, 3, axis=0))  # state 3 is the wall


def test_a_large_worlds_policy_has_every_tie(run):
    env = BellmanGridEnv("rooms:70:1", gamma=0.9)
    rows = run("solve", "rooms:70:1", "--gamma", 0.9, "--show", "policy", "--csv")[1]
    chosen = np.array([[a in cell for a in "←↓→↑"] for cell in re.split("[,\n]", rows.strip())])
    acting = env.world.per_state(env.world.holds)
    assert np.array_equal(chosen[acting], planners.solve(env).optimal_actions[acting])
    assert chosen.sum(axis=1).max() > 1


def test_the_help_has_every_option_under_a_heading(run):
    sections = dict(re.findall(r"(?m)^(\w.*):\n((?: .*\n)+)", run("solve", "--help")[1]))
    names = [re.findall(r"(?m)^  (?:-h, )?(--[\w-]+)", text) for text in sections.values()]
    assert (sum(map(len, names)), max(map(len, names))) == (35, 9)
    assert re.findall(r"--\w+", sections["Marking"]) == ["--check", "--gradebook"]


def test_actions_that_are_always_tied_have_no_breakpoint(run):
    """The bridge has the same pits on both sides, so on it down and up are worth the same."""
    out = run("solve", "bridge", "--breakpoints", "slip")[1]
    assert "(1, 1) right to left" in out
    assert not re.search(r"\(1, \d\) (down to up|up to down)", out)


def test_a_figure_shows_the_value_of_a_terminal_cell(run):
    """Cells that pay on exit are worth 0 at sweep 0, and their reward from sweep 1."""
    for sweeps in (0, 1):
        run("solve", "lesson", "--sweeps", sweeps, "--decimals", 1, "--figure", f"{sweeps}.svg")
    first, second = (re.findall("<!-- (.*) -->", Path(f"{k}.svg").read_text()) for k in (0, 1))
    assert (first.count("0.0") >= 8, "−1.0" in first, "−1.0" in second) == (True, False, True)


def test_the_rounds_of_policy_iteration(run):
    """From "always left", each round turns the one cell that is next to a better one."""
    world = "S..G", "--slip", 0, "--living-reward", 0
    out = run("solve", *world, "--rounds", "all", "--animation", "a.gif", "--size", 200)[1]
    assert ["".join(grid[0]) for grid in printed(out, "Policy")] == ["←←←G", "←←→G", "←→→G", "→→→G"]
    assert out.count("improvement changes 1 action.") == 3
    assert out.endswith("worth 0.810000, and improvement changes no action, so it is the last.\n")
    assert Image.open("a.gif").n_frames == 4
    Path("p.txt").write_text("↑ ↑ → G")
    for number, values in (
        ("2", [0, 0.9, 1, 0]),
        ("9", [0.81, 0.9, 1, 0]),
        ("inf", [0.81, 0.9, 1, 0]),
    ):
        out = run("solve", *world, "--policy", "p.txt", "--rounds", number, "--json")[1]
        assert json.loads(out)["values"] == [pytest.approx(values)]


def test_one_improvement_of_the_uniform_policy_is_optimal_in_figure_4_1(run):
    out = run("solve", "corners", "--policy", "uniform", "--rounds", "all")[1]
    tops = np.array([grid[0] for grid in printed(out, "Values")], float)
    assert tops.tolist() == [[0, -14, -20, -22], [0, -1, -2, -3]]
    assert "round 1 " in out.split("improvement changes 14 actions")[0]


def test_a_temperature_gives_the_soft_optimum(run):
    Path("m.csv").write_text("s,a,s',p,r\nhere,a,end,1,1\nhere,b,end,1,0\n")
    answer = json.loads(run("solve", "m.csv", "--temperature", 0.5, "--json")[1])
    assert answer["values"]["here"] == pytest.approx(0.5 * np.log(np.e**2 + 1))
    assert answer["probs"]["here"]["b"] == pytest.approx(1 / (np.e**2 + 1))
    assert "at temperature 0.1" in run("solve", "intro", "--temperature", 0.1)[1]


def test_a_policys_file_has_the_mark_by_which_excel_knows_utf_8(run):
    run("solve", "S.G", "--show", "policy", "--csv", "p.csv")
    assert Path("p.csv").read_bytes().startswith("\ufeff→,→,G".encode())


def test_a_figure_for_print_has_true_signs_and_no_colour(run):
    words = "solve", "intro", "--decimals", 1, "--style", "print", "--size", 300
    assert run(*words, "--figure", "f.svg", "--png", "f.png")[0] == 0
    texts = re.findall("<!-- (.*) -->", Path("f.svg").read_text())
    assert {"0.7", "0.9"} <= set(texts)
    assert "\u03b3 = 0.9, slip 0.2, living reward −0.1" in " ".join(texts)
    assert np.ptp(np.array(Image.open("f.png").convert("RGB")), axis=2).max() == 0


def test_a_policys_csv_is_as_printed(run):
    (table,) = printed(run("solve", "corners")[1], "Policy")
    rows = run("solve", "corners", "--show", "policy", "--csv")[1].splitlines()
    assert [row.split(",") for row in rows] == table
    assert rows[0] == "G,←,←,←↓"


def test_a_symbol_stays_text_in_a_spreadsheet(run):
    Path("w.toml").write_text('map = "S =A1 +1"\n[legend."=A1"]\nending = "pit"\nreward = 5')
    assert run("solve", "w.toml", "--show", "policy", "--csv")[1] == "→,'=A1,+1\n"


def test_a_narrow_terminal_gets_the_whole_cliff(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = run("solve", "cliff")[1].splitlines()
    assert max(map(len, lines)) <= 80
    assert ["3", "↑", *"C" * 10, "G"] in [line.split() for line in lines]
    assert any(line.endswith("-1.00") for line in lines)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("lesson --sweeps 3 --backup 1,1", "V = max(0.065, -0.090, -0.655, 0.428) = 0.428"),
        ("lesson --horizon 2 --backup 0,1", "right = 0.8 × (0 + 0.9 × 1.000)"),
        ("lesson --backup 1,1 --latex", r"= \mathbf{0.572}"),
        ("corners --policy uniform --sweeps 1 --in-place --backup 0,2", "= -1.250 under"),
        ("corners --policy uniform --sweeps 2 --backup 0,1", "0.25 × (-2.000) = -1.750"),
    ],
)
def test_a_backup_is_worked_out(run, words, expected):
    assert expected in run("solve", *words.split())[1]


def test_a_figure_has_a_panel_for_each_sweep_and_table(run):
    words = "lesson --sweeps 2,inf --show values --show q --figure f.svg"
    assert run("solve", *words.split())[0] == 0
    texts = re.findall("<!-- (.*) -->", Path("f.svg").read_text())
    headings = [text for text in texts if text.endswith((", Values", ", Q"))]
    assert headings == ["Sweep 2, Values", "Sweep 2, Q", "Converged, Values", "Converged, Q"]
    assert {"0.72", "0.85"} <= set(texts)


@pytest.mark.parametrize(
    ("words", "frames"), [("", 7), ("--sweeps 2", 3), ("--sweeps 1,inf", 2), ("--sweeps 9999", 7)]
)
def test_an_animation_has_a_frame_for_each_sweep(run, words, frames):
    """The corridor's start needs five steps to collect, so the sixth sweep changes nothing."""
    assert run("solve", "corridor", "--animation", "a.gif", "--size", 200, *words.split())[0] == 0
    assert Image.open("a.gif").n_frames == frames


def test_the_frames_of_a_policy_are_its_own_sweeps(run, monkeypatch):
    frames = []
    monkeypatch.setattr(
        "planners.app.cli.solve.save_animation", lambda _, panels, *a, **k: frames.extend(panels)
    )
    run("solve", "corners", "--policy", "uniform", "--sweeps", 3, "--animation", "a.gif")
    assert [frame.layers.values[1] for frame in frames] == [0, -1, -1.75, -2.4375]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--sweeps 2 --horizon 2", "--sweeps and --horizon do not go together"),
        ("--check map.csv --json", "--check and --json do not go together"),
        ("--json --decimals 2", "do not go together"),
        ("--rounds 0", "counted from 1"),
        ("--rounds all --csv", "one number to --rounds"),
        ("--rounds 1 --sweeps 1", "do not go together"),
        ("--check map.csv --tol -1", "--tol is -1"),
        ("--temperature 1 --sweeps 1", "do not go together"),
        ("--in-place", "--in-place goes with --sweeps"),
        ("--in-place --average", "--average and --in-place do not go together"),
        ("--latex", "goes with --backup"),
        ("--gradebook g.csv", "goes with --check"),
        ("--sweeps 1,2 --csv", "one number to --sweeps"),
        ("--sweeps 1.5", "is not a count"),
        ("--sweeps 0 --backup 0,0", "sweep 0 has no backup"),
        ("--backup 9,9", "off the 3x3 grid"),
        ("--animation a.mp4", ".gif or .pdf"),
        ("..G --show visits", "start"),
        ("intro classic", "'classic' is a second world"),
        ("--check map.csv", "needs 3 rows and has 1"),
        ("--check map.csv --gradebook map.csv --force", "overwritten"),
        ("--policy uniform --show policy --check map.csv", "--show greedy"),
        ("S.G --policy map.csv", "column 1) has no action"),
        ("S.G --policy map.csv --csv map.csv --force", "overwritten"),
        ("--csv map.csv", "could be the world"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, words, expected):
    Path("map.csv").write_text(">,,G\n")
    status, out, err = run("solve", *words.split())
    assert (status, out, err.count("\n"), expected in err) == (2, "", 1, True), err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"map.csv": ">,,G\n"}

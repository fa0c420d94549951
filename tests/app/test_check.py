"""`solve --check`: one sheet, and a class."""

import csv
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import make

import planners
from planners.app import mark_sheet, save_sheet

RIGHT = ".67 .91 0\n# .51 0\n.12 .28 .01"
NO_SLIPS = ".80 1 0\n# .80 0\n.46 .62 .46"


@pytest.mark.parametrize(
    ("words", "text", "status", "expected"),
    [
        ("intro", "My answer\n0.7,0.9,G\n#,0.5,P\n0.1,0.3,0.0\n", 0, "to 1 decimal place"),
        ("intro --decimals 2", "0.7,0.9,G\n#,0.5,P\n0.1,0.3,0.0\n", 1, "6 of 6"),
        ("intro --decimals 1", RIGHT.replace(".51", ".53"), 0, "Right"),
        ("intro", RIGHT.replace(".51", "?"), 1, "Incomplete"),
        ("intro", NO_SLIPS, 1, "(slip-forgotten)"),
        ("intro --tol 0.03", RIGHT.replace(".51", ".53"), 0, "Right"),
        ("intro --tol 0.01", RIGHT.replace(".51", ".53"), 1, "1 of 6"),
        ("lesson --sweeps 7 --decimals 2", "0.74,0.85,1\n#,0.57,-1\n0.37,0.45,0.24", 0, "Right"),
        ("corridor", "1 1 1 1 G", 1, "no discount"),
        ("corridor", ".65 .72 .81 .9 1", 1, "cut off"),
        ("lesson --sweeps 2", "0 0.72 1\n# 0 -1\n0 0 0", 0, "Right"),
        ("lesson --horizon 2", "0 0.80 1\n# 0 -1\n0 0 0", 1, "no discount"),
        ("corners --show policy", "G < < v\n^ < > v\n^ ^ >v v\n> > > G", 0, "Right"),
        ("corners --show policy", "G < < v\n^ < > v\n^ ^ >v v\n> > >^ G", 1, "1 of 14"),
        ("S.G --gamma 1 --slip 0 --living-reward 0 --show policy", "> < G", 1, "never-ends"),
    ],
)
def test_marking(run, words, text, status, expected):
    Path("v.txt").write_text(text)
    result = run("solve", *words.split(), "--check", "v.txt")
    assert (result[0], expected in result[1]) == (status, True), result


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("values", "0 -1.7 -2 -2/-1.7 -2 -2 -2/-2 -2 -2 -1.7/-2 -2 -1.7 0"),
        ("greedy", "G ← ← ←↓→↑/↑ ←↑ ←↓→↑ ↓/↑ ←↓→↑ ↓→ ↓/←↓→↑ → → G"),
    ],
)
def test_figure_4_1_after_two_sweeps_is_right_only_then(run, table, rows):
    Path("k.txt").write_text(rows.replace("/", "\n"))
    words = "solve", "corners", "--policy", "uniform", "--show", table, "--check", "k.txt"
    assert [run(*words, "--sweeps", k)[0] for k in (2, 3)] == [0, 1]


@pytest.mark.parametrize(
    "question",
    ["lesson", "lesson --show q", "lesson --show policy", "corners --policy uniform --show greedy"],
)
def test_sweeps_in_place_are_right_only_when_they_are_asked_for(run, question):
    words = "solve", *question.split(), "--sweeps", 2
    run(*words, "--csv", "two.csv")
    run(*words, "--in-place", "--csv", "one.csv")
    assert run(*words, "--in-place", "--check", "one.csv")[0] == 0
    status, out, _ = run(*words, "--in-place", "--check", "two.csv")
    assert (status, "not in place" in out) == (1, True)


def test_a_sweep_in_place_may_round_each_value_as_it_is_written(run):
    values = np.zeros((4, 4))
    for row, col in [divmod(state, 4) for state in range(1, 15)] * 2:
        near = [(row, col - 1), (row + 1, col), (row, col + 1), (row - 1, col)]
        total = sum(values[tuple(np.clip(cell, 0, 3))] for cell in near)
        values[row, col] = round(-1 + total / 4 - 1e-9, 1)
    np.savetxt("v.csv", values, "%.1f", ",")
    words = "corners --policy uniform --sweeps 2 --in-place --check v.csv"
    status, out, _ = run("solve", *words.split())
    assert (status, "as by hand" in out) == (0, True), out


def test_three_significant_figures_are_right(run):
    values = planners.solve(make("cliff", gamma=0.99)).values
    np.savetxt("v.csv", values.reshape(4, 12), "%.3g", ",")
    assert run("solve", "cliff", "--gamma", 0.99, "--check", "v.csv")[0] == 0


def test_every_wrong_cell_is_listed(run):
    np.savetxt("v.csv", np.full((1, 30), 7.25), "%.2f", ",")
    out = run("solve", "S" + "." * 28 + "G", "--check", "v.csv")[1]
    assert [col for col in range(30) if f"column {col} " not in out] == []


@pytest.mark.parametrize("table", ["values", "q", "policy", "greedy", "visits"])
@pytest.mark.parametrize(
    "words",
    [
        "classic --moves 9 --sweeps 2",
        "teleports --moves 5 --horizon 3",
        "SG#. --gamma 1 --slip 0",
        "S/./G --reward-on exit",
    ],
)
def test_whatever_csv_writes_check_reads(run, words, table):
    solve = "solve", *words.split(), "--show", table
    assert run(*solve, "--csv", "t.csv")[0] == 0
    assert "Right" in run(*solve, "--check", "t.csv")[1]


@pytest.mark.parametrize("table", ["values", "q", "policy"])
def test_whatever_is_printed_check_reads(run, table):
    Path("t.txt").write_text(run("solve", "classic", "--show", table)[1])
    assert "Right" in run("solve", "classic", "--show", table, "--check", "t.txt")[1]


def test_a_policy_that_was_saved_can_be_evaluated(run):
    run("solve", "classic", "--show", "policy", "--csv", "p.csv")
    assert "start is worth 0.745308; at best" in run("solve", "classic", "--policy", "p.csv")[1]


@pytest.mark.parametrize("between", [["--check"], []])
def test_each_sheet_gets_a_verdict(run, between):
    Path("wrong.csv").write_text(NO_SLIPS)
    Path("right.csv").write_text(RIGHT)
    status, out, _ = run("solve", "intro", "--check", "wrong.csv", *between, "right.csv")
    wrong, right = out.splitlines()[2:4]
    assert (status, right.split()[:2]) == (1, ["right.csv", "Right:"])
    assert wrong.startswith("wrong.csv  Wrong:")
    assert wrong.endswith("Mistake: slip-forgotten.")


def test_a_class(run):
    Path("late").mkdir()
    sheets = {"=1+1.csv": RIGHT, "b.txt": NO_SLIPS, "late/d.txt": RIGHT.replace(".51", ".55")}
    for name, text in {**sheets, ".hidden": "", "map.txt": "..G\n#.P\nS.."}.items():
        Path(name).write_text(text)
    Path("c.xlsx").write_bytes(b"PK\x03\x04\xff")
    for _ in range(2):  # the second run does not mark the first one's gradebook
        status, out, _ = run(
            "solve", "map.txt", "--check", ".", "--gradebook", "marks.csv", "--force"
        )
        assert (status, out.splitlines()[-1]) == (1, "In all: 2 wrong, 1 right, 1 unreadable.")
    assert [row[:4] for row in csv.reader(Path("marks.csv").read_text().splitlines())] == [
        ["sheet", "result", "share_right", "mistake"],
        ["'=1+1.csv", "right", "1.0", ""],
        ["b.txt", "wrong", "0.0", "slip-forgotten"],
        ["c.xlsx", "unreadable", "", ""],
        ["late/d.txt", "wrong", "0.8333", ""],
    ]


@pytest.mark.parametrize("sweeps", [3, 5, 8])
@pytest.mark.parametrize("world", ["lesson", "intro", "classic"])
def test_a_sheet_that_was_rounded_at_each_sweep_is_right(run, world, sweeps):
    env = make(world)
    values = np.zeros(len(env.unwrapped.P))
    for _ in range(sweeps):
        values = planners.backup(env, values).max(axis=1).round(2)
    np.savetxt("v.csv", values.reshape(3, -1), "%.2f", ",")
    assert run("solve", world, "--sweeps", sweeps, "--check", "v.csv")[0] == 0


def test_every_sheet_is_marked_out_of_the_same_cells(run):
    Path("a.txt").write_text(RIGHT.replace(".51", ".55"))
    Path("b.txt").write_text(".67 .91 .33\n# .55 .33\n.12 .28 .01")  # and two wrong terminal cells
    run("solve", "intro", "--check", "a.txt", "b.txt", "--gradebook", "marks.csv")
    rows = csv.DictReader(Path("marks.csv").read_text().splitlines())
    assert [row["share_right"] for row in rows] == ["0.8333", "0.8333"]


@pytest.mark.parametrize("show", ["values", "q", "policy"])
@pytest.mark.parametrize("world", ["intro", "racing"])
def test_a_blank_sheet_has_no_answers_and_a_key_is_right(tmp_path, world, show):
    save_sheet(world, path := tmp_path / "s.csv", show, blank=True)
    assert "?" in path.read_text("utf-8")
    with pytest.raises(ValueError, match="the table has no"):
        mark_sheet(world, path, show)
    save_sheet(world, path, show, sweeps=3, decimals=2)
    assert mark_sheet(world, path, show, sweeps=3).share_right == 1


def script(monkeypatch, name, *words):
    path = Path(__file__).parents[2] / "scripts" / name
    monkeypatch.setattr("sys.argv", [name, *map(str, words)])
    runpy.run_path(str(path), run_name="__main__")


def test_homework_differs_for_each_student_and_is_marked_into_one_gradebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("names.txt").write_text("Student A\n\n../Student B\n=Student C\nÉlève, D\n", "utf-8-sig")
    script(monkeypatch, "homework.py", "make", "week")
    keys = [path.read_text() for path in sorted(Path("week/keys").glob("*.csv"))]
    assert len(set(keys)) == len(list(Path("week/students").glob("*/world.png"))) == 4
    blank = Path("week/students/student-c/student-c.csv").read_text()
    for name, text in (("Student A.txt", keys[0]), ("student-b.csv", keys[0]), ("x.csv", blank)):
        Path("week/handed-in", name).write_text(text)
    Path("week/handed-in/student-c.csv").write_text(blank)
    script(monkeypatch, "homework.py", "mark", "week")
    book = Path("week/gradebook.csv").read_text("utf-8-sig")
    assert [row[:2] for row in csv.reader(book.splitlines())][1:] == [
        ["student-a", "right"],
        ["student-b", "wrong"],  # copied from the first
        ["student-c", "unreadable"],
        ["élève-d", "unreadable"],
        ["x.csv", "unreadable"],
    ]
    for job in ("make", "mark"):
        with pytest.raises(SystemExit, match="exists"):
            script(monkeypatch, "homework.py", job, "week")


def test_the_autograder_allows_a_tolerance_names_a_mistake_and_outlives_a_crash(tmp_path):
    code = """
def value_iteration(P, gamma):
    print("working")
    V, change = [0] * len(P), 1
    while change > 1e-3:
        old, V = V, [max(sum(p * BACKUP for p, t, r, end in P[s][a]) for a in P[s]) for s in P]
        change = max(abs(a - b) for a, b in zip(old, V))
    return V
"""
    backups = {
        "a": "(r + gamma * V[t] * (not end))",
        "b": "gamma * (r + V[t] * (not end))",
        "c": "x",
    }
    for name, backup in backups.items():
        (tmp_path / f"{name}.py").write_text(code.replace("BACKUP", backup))

    def marks(*words):
        script = Path(__file__).parents[2] / "scripts" / "autograder.py"
        ran = subprocess.run([sys.executable, script, tmp_path, *words], capture_output=True)
        return [row[2:4] for row in csv.reader(ran.stdout.decode().splitlines())][1:]

    right, discounted, crashed = ["1", ""], ["0", "reward-discounted"], ["0", ""]
    assert marks() == [right, right, discounted, discounted, crashed, crashed]
    for name in "ac":
        (tmp_path / f"{name}.py").unlink()
    assert marks("--tol", "0.5") == [right, right]


def test_a_gradebook_is_not_replaced_by_one_of_unreadable_sheets(run):
    run("solve", "classic", "--csv", "sheet.csv")
    marking = "--check", "sheet.csv", "--gradebook", "marks.csv", "--force"
    assert run("solve", "classic", *marking)[0] == 0
    good = Path("marks.csv").read_text()
    assert "marks.csv is unchanged" in run("solve", "cliff", *marking)[2]
    assert Path("marks.csv").read_text() == good


BOOK = "classic --reward-on exit --living-reward 0 --gamma 0.9"


def checked(run, words, rows):
    """What is printed for a sheet, and its row of the gradebook."""
    Path("s.txt").write_text(rows.replace(" / ", "\n"), "utf-8")
    out = run("solve", *words.split(), "--check", "s.txt", "--gradebook", "m.csv", "--force")[1]
    return out, *csv.DictReader(Path("m.csv").read_text("utf-8-sig").splitlines())


@pytest.mark.parametrize(
    ("words", "rows", "expected"),
    [
        (f"{BOOK} --sweeps 2 --show policy", "↑ → → G / ↑ # ↑ P / ↑ ↑ ↑ ↓", "for --show greedy"),
        (f"{BOOK} --sweeps 3", ".62 .73 .84 1 / .52 # .57 -1 / .45 .39 .46 .23", "None of the"),
        ("classic --show policy", "→ → → G / ↑ # ↑ P / ↑ ← ↑ ←", "row 2, column 2"),
    ],
)
def test_no_mistake_is_named_from_one_action_or_from_a_near_match(run, words, rows, expected):
    out, row = checked(run, words, rows)
    assert (row["result"], row["mistake"], expected in out) == ("wrong", "", True), out


@pytest.mark.parametrize(("goal", "pit", "faults"), [(2.71, -1, 1), (2.71, -2.71, 2), (2, "P", 1)])
def test_the_verdict_and_the_share_count_the_same_cells(run, goal, pit, faults):
    rows = f"0 .52 .78 {goal} / 0 # .43 {pit} / 0 0 0 0"
    out, row = checked(run, f"{BOOK} --sweeps 3", rows)
    assert f"Wrong: {faults} of 11 values" in out
    assert float(row["share_right"]) == pytest.approx(1 - faults / 11, abs=1e-4)


def test_a_terminal_cell_that_is_always_worth_0_is_not_marked(run):
    out, row = checked(run, "intro", ".67 .91 2.71 / # .51 0 / .12 .28 .01")
    assert (row["result"], row["share_right"]) == ("right", "1.0")
    assert "Not marked: row 0, column 2" in out


def test_the_verdict_gives_the_precision_that_was_checked(run):
    out, _ = checked(run, f"{BOOK} --sweeps 3", "0 .5184 .78 1 / 0 # .4284 -1 / 0 0 0 0")
    assert "Right: every value agrees to the decimal places written, which range from 2 to 4" in out


def test_a_name_that_is_a_number_may_be_written_as_a_spreadsheet_saves_it(run):
    Path("walk.csv").write_text("state,action,next,probability,reward\na,+1,b,1,1\na,-1,b,1,0\n")
    for action, result in (("1", "right"), ("1.0", "right"), ("-1", "wrong")):
        _, row = checked(run, "walk.csv --gamma 0.9 --show policy", f"state,action / a,{action}")
        assert row["result"] == result

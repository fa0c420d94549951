"""The command on model files."""

import csv
import io
import json
import re
from pathlib import Path
from unittest.mock import patch

import pytest

import planners

HEADER = "state,action,next_state,probability,reward\n"
COIN = "s,a,s',p,r\nup,flip,up,0.5,1\nup,flip,down,0.5,0\nup,quit,down,1,0.25\n"


def test_a_sheet_is_a_model_if_it_names_the_columns(run):
    Path("coin.csv").write_text(f"A game\n{COIN}")
    Path("map.csv").write_text("A state of play\nS,.,G\n.,#,.\n")
    assert run("worlds", "coin.csv")[1].startswith("coin (2 states): gamma 0.9, start up\n")
    assert run("worlds", "map.csv")[1].startswith("map (2x3)")


def test_rollout_plays_a_model_by_name(run):
    out = run("rollout", "student", "--start", "phone")[1]
    assert re.findall(r"(\w+), to", out) == ["quit", "study", "study", "study"]
    assert "Reached asleep after 4 steps: return 6.000" in out
    Path("coin.csv").write_text(COIN)
    out = run("rollout", "coin.csv", "--gamma", 1, "--episodes", 1000, "--seed", 0)[1]
    mean, error = map(float, re.search(r"episodes: (\S+) ± (\S+)", out).groups())
    assert "Exact value within 100 steps: 1.0000" in out  # heads before the first tail
    assert abs(mean - 1) < 4 * error < 0.2


def test_sweep_takes_a_models_gamma(run):
    out = run("sweep", "racing", "--gamma", 0, "--gamma", 0.9, "--workers", 1)[1]
    values = [float(row["start_value"]) for row in csv.DictReader(io.StringIO(out))]
    assert values == pytest.approx([2, 15.5])


def test_a_model_is_saved_to_edit_and_a_world_as_its_model(run):
    assert run("worlds", "racing", "--save", "mine.csv")[0] == 0
    assert planners.solve(planners.load_model("mine.csv", 0.9)).named_policy["cool"] == "fast"
    assert run("worlds", "classic", "--save", "mine.csv")[0] == 2
    assert run("worlds", "classic", "--save", "mine.csv", "--force")[0] == 0
    values = planners.solve(planners.load_model("mine.csv", 1)).named_values
    assert values[8] == pytest.approx(0.745308, abs=1e-6)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("rollout coin.csv --slip 0.1", "--slip is for grid worlds"),
        ("rollout coin.csv --start down", "is terminal"),
        ("rollout coin.csv --start edge", "no state 'edge'"),
        ("rollout coin.csv --gamma 2", "gamma is 2"),
        ("rollout coin.csv --gif a.gif", "no grid"),
        ("worlds coin.csv --save a.toml", "no grid"),
        ("--world robot", "no grid"),
        ("solve coin.csv --png a.png", "solve --dot"),
        ("solve robot --csv coin.csv", "--force"),
        ("solve robot --check coin.csv", "under the header state,value"),
        ("sweep --csv coin.csv", "--force"),
    ],
)
def test_what_makes_no_sense_for_a_model_is_refused(run, words, expected):
    Path("coin.csv").write_text(COIN)
    status, out, err = run(*words.split())
    assert (status, out, expected in err) == (2, "", True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"coin.csv": COIN}


def test_solve_prints_values_policy_and_q_by_name(run):
    lines = [" ".join(line.split()) for line in run("solve", "student")[1].splitlines()]
    for line in ("phone 6.000000 quit", "class 3 pub 9.400000", "asleep 0.000000 (terminal)"):
        assert line in lines


@pytest.mark.parametrize(
    ("words", "cool", "warm"),
    [
        ("--gamma 1 --sweeps 2", 3.5, 2.5),
        ("--gamma 1 --horizon 2", 3.5, 2.5),
        ("--gamma 0 --policy uniform", 1.5, -4.5),
        ("--gamma 0.5 --policy slow.csv", 2, 2),
    ],
)
def test_json_goes_by_name(run, words, cool, warm):
    Path("slow.csv").write_text("My policy\nAction;State\nslow;warm\n\nslow;cool;\n")
    answer = json.loads(run("solve", "racing", *words.split(), "--json")[1])
    assert answer["values"] == pytest.approx({"cool": cool, "warm": warm, "overheated": 0})
    assert (answer["q"]["warm"]["fast"], answer["policy"]["overheated"]) == (-10, None)


def test_at_sweep_zero_each_state_takes_an_action_that_it_has(run):
    out = run("solve", "student", "--sweeps", 0, "--show", "visits", "--json")[1]
    assert json.loads(out)["policy"]["phone"] in ("browse", "quit")


@pytest.mark.parametrize("table", ["values", "q", "policy", "visits"])
def test_check_reads_what_csv_writes_and_names_stay_text(run, table):
    Path("odd.csv").write_text(COIN.replace("up", '"=1+1, a"').replace("flip", "7"))
    words = "solve", "odd.csv", "--show", table
    assert run(*words, "--csv", "t.csv")[0] == 0
    assert Path("t.csv").read_text().splitlines()[1].startswith('"\'=1+1, a",')
    assert run(*words, "--check", "t.csv")[0] == 0
    assert run(*words, "--check", "t.csv", "--gamma", 0, "--start", "=1+1, a")[0] == (
        table in ("values", "q")
    )


def test_the_graph_marks_the_policy(run):
    assert run("solve", "racing", "--dot", "racing.dot")[0] == 0
    graph = Path("racing.dot").read_text()
    assert re.findall(r'(s\d)a\d \[label="(\w+)".*penwidth', graph) == [
        ("s0", "fast"),
        ("s1", "slow"),
    ]


@pytest.mark.parametrize(
    ("spec", "gain"),
    [
        ("racing", 1.5),  # half the time it is cool and earns 2; otherwise it is warm and earns 1
        ("robot", 2 / 1.2),  # it searches for 2 and, one time in five, spends a step recharging
        ("teleports", 10 / 5),  # A pays 10, and the way back takes four steps
    ],
)
def test_the_average_reward_of_a_model_and_of_a_world(run, spec, gain):
    assert json.loads(run("solve", spec, "--average", "--json")[1])["gain"] == pytest.approx(gain)
    assert f"{gain:.6f} a step" in run("solve", spec, "--average")[1]
    assert run("solve", spec, "--average", "--gamma", 0.5)[0] == 2


def test_the_first_lines_name_the_terminal_states(run):
    Path("typo.csv").write_text(f"{HEADER}cool,go,wram,1,1\nwarm,go,cool,.5,1\nwarm,go,end,.5,0\n")
    for command in ("solve", "rollout", "worlds"):
        assert run(command, "typo.csv")[1].splitlines()[1] == "Terminal states: wram, end"


def test_the_gambler_starts_in_the_first_state_that_has_an_action(run):
    Path("g.csv").write_text(f"{HEADER}1,bet,2,.5,0\n1,bet,0,.5,0\n2,bet,3,.5,1\n2,bet,1,.5,0\n")
    out = run("solve", "g.csv", "--gamma", 1)[1]
    assert ("start 1\n" in out, "The start is worth 0.333333" in out) == (True, True)


def test_costs_are_least_and_are_shown_as_costs(run):
    """With w = 5 + 0.9 f and f = 0.45 (f + w), w is 550 / 29."""
    lines = "worn,fix,fine,1,5\nworn,run,worn,1,3\nfine,run,fine,.5,0\nfine,run,worn,.5,0\n"
    Path("m.csv").write_text(f"State,Decision,Next state,Probability,Cost\n{lines}")
    out = " ".join(run("solve", "m.csv")[1].split())
    assert "state cost policy worn 18.965517 fix" in out
    assert ("worn run 20.068966" in out, "start has a cost of 18.965517" in out) == (True, True)
    answer = json.loads(run("solve", "m.csv", "--json")[1])
    assert answer["values"]["worn"] == answer["start_value"] == pytest.approx(550 / 29)
    assert "least average cost is 1.666667" in run("solve", "m.csv", "--average")[1]
    assert "Exact cost within 100 steps: 18.96" in run("rollout", "m.csv", "--episodes", 1)[1]
    assert re.search(r"worn +fix +fine +1 +5", run("worlds", "m.csv")[1])
    run("solve", "m.csv", "--csv", "key.csv", "--decimals", 2)
    assert Path("key.csv").read_text().split() == ["state,cost", "worn,18.97", "fine,15.52"]
    assert run("solve", "m.csv", "--check", "key.csv")[0] == 0
    Path("wrong.csv").write_text("state,cost\nworn,19.25\nfine,15.52")
    assert re.search(r" 19.25 +18.97", run("solve", "m.csv", "--check", "wrong.csv")[1])


@pytest.mark.parametrize(
    "text", ["From,Choice,Goes,Odds,Pay\na,go,b,1,5\n", "T: go : a : b 1.0\nR: go : a : * 5\n"]
)
def test_a_table_that_is_no_map_is_told_the_columns_of_a_model(run, text):
    Path("m.csv").write_text(text)
    status, _, err = run("solve", "m.csv")
    assert (status, HEADER.strip() in err, "State=" in err or "From=" in err) == (2, True, False)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--sweeps 2",
        "--sweeps 2 --in-place",
        "--horizon 2",
        "--policy uniform",
        "--policy p.csv --sweeps 2",
        "--rounds inf",
        "--average",
    ],
)
def test_a_state_with_very_many_actions_makes_no_table_of_states_by_actions(run, words):
    lines = (f"hub,a{i},s{i},1,{i}\ns{i},back,hub,1,0\n" for i in range(300))
    Path("hub.csv").write_text(HEADER + "".join(lines))
    Path("p.csv").write_text("state,action\nhub,a7\n" + "".join(f"s{i},back\n" for i in range(300)))
    tables = ["values", "q", "policy", "greedy", *["visits"] * (words != "--average")]
    shown = [f"--show={name}" for name in tables]
    with patch.object(planners.MDP, "table", side_effect=AssertionError):
        assert run("solve", "hub.csv", *words.split(), *shown)[0] == 0
        assert "a299" in run("solve", "hub.csv", *words.split(), *shown, "--json")[1]
        assert "a299" in run("solve", "hub.csv", *words.split(), "--show", "q", "--csv")[1]


def test_a_policy_that_stays_for_ever_has_endless_visits(run):
    Path("m.csv").write_text(f"{HEADER}a,stay,a,1,0\na,go,end,1,1\n")
    Path("p.csv").write_text("state,action\na,stay\n")
    assert "a,inf" in run("solve", "m.csv", "--policy", "p.csv", "--show", "visits", "--csv")[1]

"""Model files, as this release writes them and as people do."""

import csv
from enum import Enum
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import TAXI, make
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import planners
from planners import ModelError, load_model, save_model
from planners.models import spelling
from planners.models.files import is_model

HEAD = "state,action,next_state,probability,reward\n"
PUB = {"pub": {"stay": -1 + 0.5 * 2000 / 3, "walk": 2000 / 3}, "home": {}}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.csv"


@pytest.fixture
def load(file):
    def load(text):
        file.write_bytes(text.encode())
        return load_model(file)

    return load


def by_name(mdp):
    return {
        (mdp.state_name(s), mdp.action_name(s, a)): [
            (prob, mdp.state_name(arrival), reward, ended)
            for prob, arrival, reward, ended in mdp.outcomes(s, a)
        ]
        for s, a in np.argwhere(mdp.available & ~mdp.kinds.without_actions[:, None]).tolist()
    }


def test_a_version_1_file_opens_whole():
    assert by_name(load_model(Path(__file__).with_name("version-1.csv"))) == {
        ("pub", "stay"): [(1, "pub", -1, False)],
        ("pub", "=walk"): [(0.25, (2, -3), 0, False), (0.75, "007", 4, True)],
        ((2, -3), 0.5): [(1, 7, 1e-7, False)],
        (7, " rest "): [(0.5, 7, 0, False), (0.5, "pub", -2.5, True)],
    }


@pytest.mark.parametrize(
    ("name", "values", "policy"),
    [
        ("student", [6, 8, 10, 6, 0], ["study", "study", "study", "quit", None]),
        ("racing", [15.5, 14.5, 0], ["fast", "slow", None]),
        ("robot", [2 / 0.118, 1.8 / 0.118], ["search", "recharge"]),  # v = 2 + .9 (.8 v + .2 .9 v)
    ],
)
def test_the_examples(name, values, policy):
    solution = planners.solve(load_model(name))
    assert_allclose(solution.values, values, atol=1e-6)
    assert list(solution.named_policy.values()) == policy


def test_the_racing_car_with_two_steps_left():
    assert_allclose(planners.solve(load_model("racing", 1), horizon=2).values, [3.5, 2.5, 0])


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "pub,stay,pub,1,-1\npub,walk,home,.5,1000\npub,walk,pub,0.5,0",
        "s,a,s',p,r\npub,walk,home,1/2,1e3\npub,stay,pub,1,−1\npub,walk,pub,50%,0\n,,,,\n\n",
        "\ufeffsep=;\r\nR;P;Next State;Action;STATE\r\n-1;1;pub;stay;pub\r\n"
        "1.000;0,5;home;walk;pub\r\n0;0,5;pub;walk;pub\r\n",
        "My pub\n\n\tfrom\taction\tto\tprob\treward\tdone\tnote\n\tpub\tstay\tpub\t1\t-1\tFALSCH\n"
        "\tpub\twalk\thome\t0,5\t1\u00a0000,0\tWAHR\tlate\n\tpub\twalk\tpub\t0,5\t0\n",
        HEAD + '# a remark\npub , stay, "pub", 1, -1\n'
        'pub,walk,home,0.5,"1,000"\npub,walk,pub,0.5,0,,\n',
    ],
)
def test_a_file_as_people_keep_it(load, file, text):
    found = planners.solve(load(text), 0.5).named_q
    assert found == {state: pytest.approx(q) for state, q in PUB.items()}
    assert is_model(file)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no line names the columns"),
        (HEAD, "nothing under line 1"),
        ("title\ns,a,s',p,gain\n", "line 2: no heading says reward"),
        ("s,a,s',p,r,reward\n", "line 1: 'r' and 'reward' could each be reward"),
        (HEAD + "a,go,b,1,0\n\na,run,b,half,0", "line 4: probability is 'half'"),
        (HEAD + "a,go,b,1", "line 2: reward is empty"),
        (HEAD + "a,go,b,1,0\n,run,b,1,0", "line 3: state is empty"),
        (HEAD + "a,go,b,1,0,5", "line 2: it has 6 cells under 5 headings"),
        (HEAD + "b,go,a,1,0\na,go,b,1,0\nb,run,a,1,nan", "line 4: .*reward is 'nan'"),
        (HEAD + "1,0,0,1,0\n0,0,0,0,0\n0,0,1,0.9,0", "line 3: state 0, action 0: .*sum to 0.9"),
        (HEAD + "a,go,b,1,0\na,run,b,0,0", "line 3: state 'a', action 'run': .*sum to 0"),
        (HEAD + "door,leave,door,0,10", "sum to 0.*terminal state, which is one with no line"),
        (HEAD + "a,go,b,1,0\na,go,b,1,0", "line 2: .*sum to 2"),
        (HEAD + "low,go,Low,1,0", "line 2: next_state 'Low' has no line of its own, but 'low'"),
        (HEAD + '"(0, 1)",go,"(0,1)",1,0', "line 2: .*no line of its own"),
        ("s;a;s';p;r\na;go;b;1;1,250", "line 2: reward is '1,250'; it has two readings"),
        ("s,a,s',p,r,done\na,go,b,1,0,maybe", "line 2: terminated is 'maybe'"),
        ("s,a,s',p,r,over\na,go,a,1,0,yes\na,run,a,1,0,no", "'over'. says yes or no"),
    ],
)
def test_a_fault_is_named_with_its_line(load, text, words):
    with pytest.raises(ModelError, match=rf"model\.csv: .*{words}"):
        load(text)


def test_what_is_no_model(file):
    with pytest.raises(ModelError, match="racing, robot, student"):
        load_model(file)
    assert not is_model(file)
    file.write_text("S,A,P,G\n.,.,#,.")
    assert not is_model(file)
    file.write_text(HEAD + "café,go,b,1,0", "cp1252")
    with pytest.raises(ModelError, match="UTF-8"):
        load_model(file)


def test_an_accent_is_the_same_however_it_is_typed(load):
    assert load(HEAD + "caf\u00e9,stay,cafe\u0301,1,1").n_states == 1


def test_states_that_are_numbers_keep_their_numbers(load):
    mdp = load(HEAD + "2,1,0,1,5\n1,0,2,1,3")
    assert mdp.states is None
    assert_allclose(planners.solve(mdp, 1).values, [0, 8, 5])


@pytest.mark.parametrize("env", [make("classic"), gym.make(TAXI), gym.make("FrozenLake-v1")])
def test_an_env_there_and_back(env, file):
    save_model(env, file)
    assert_allclose(planners.solve(load_model(file), 0.9).q, planners.solve(env, 0.9).q, atol=2e-6)


plain = st.text(st.characters(codec="utf-8")) | st.integers() | st.floats(-1e20, 1e20)
tricky = st.sampled_from(
    ["=1+1", "-1", "@a", "007", "1e5", "'", "''", "TRUE", "Mar 1", "#", "e\u0301"]
)
names = st.recursive(plain | tricky, lambda inner: st.lists(inner, max_size=3).map(tuple))


@settings(max_examples=40)
@given(st.lists(names, min_size=2, max_size=2, unique=True), names)
def test_names_survive_and_stay_text(file, states, action):
    here, there = states
    mdp = planners.as_mdp({here: {action: [(1, there, 0.1, True)]}, there: {}})
    save_model(mdp, file)
    assert by_name(load_model(file)) == by_name(mdp)
    with file.open(encoding="utf-8-sig", newline="") as lines:
        row = list(csv.reader(lines))[1]
    for name, cell in zip((here, action, there), row, strict=False):
        assert not isinstance(name, str) or cell[0] == "'" or cell[0].isalpha()


@pytest.mark.parametrize("name", ["TRUE", "wahr", "Mar 1", "SEPT2", "3-4", "+A1", "\t=1"])
def test_a_name_that_a_spreadsheet_would_convert_is_marked(name):
    assert spelling.write_name(name) == f"'{name}"


def test_other_objects_are_saved_as_their_text_unless_two_look_alike(file):
    go = Enum("Move", "GO").GO
    save_model({(np.int64(1), "a"): {go: [(1, None, 0, True)]}, None: {}}, file)
    assert by_name(load_model(file)) == {((1, "a"), "Move.GO"): [(1, "None", 0, True)]}
    with pytest.raises(ModelError, match="would both be saved as 'None'"):
        save_model({"None": {go: [(1, None, 0, True)]}, None: {}}, file)


def test_a_read_only_file_is_kept(file):
    file.write_text("mine")
    file.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        save_model(load_model("robot"), file)
    assert [path.read_text() for path in file.parent.iterdir()] == ["mine"]


def start_value(mdp, gamma=0.9):
    return planners.solve(mdp, gamma).values[0]


NOTED = HEAD.replace("\n", ",note\n")


@pytest.mark.parametrize(
    "rows",
    [
        'a,go,b,1,1,"x\nb,go,end,1,100,',
        'a,go,b,1,1,"x\nb,go,c,1,100,\nc,go,end,1,1,5"',
        'a,go,b,1,1,"\nb,go,end,1,100,"',
        'a,go,b,1,"1\nb,go,end,1,100,',
        'a,go,b,1,1,"x\n' + "b,go,end,0,100,\n" * 10_000,
    ],
    ids=range(5),
)
def test_an_open_quote_is_refused(load, rows):
    with pytest.raises(ModelError, match=r"line 2: a quote"):
        load(NOTED + rows)


def test_a_note_may_span_lines(load):
    mdp = load(NOTED + 'a,go,b,1,1,"one, two\nand 3"\nb,go,end,1,100,"open')
    assert start_value(mdp) == pytest.approx(91)


@pytest.mark.parametrize(
    "comment", ["# a,old,end,1,100", "#a,old,end,1,100", "  # a, b, c, d, e, f, g", "#,,,,", "#,#1"]
)
def test_a_line_that_begins_with_a_hash_is_a_comment(load, comment):
    assert by_name(load(f"{HEAD}{comment}\na,go,end,1,1")) == {("a", "go"): [(1, "end", 1, True)]}


def test_names_may_begin_with_a_hash_if_a_next_state_does(load):
    assert start_value(load(HEAD + "#1,go,#2,1,1\n# remark\n#2,go,end,1,10")) == pytest.approx(10)


RACING = "cool,slow,cool,1,1\n{0},fast,cool,.5,2\n{0},fast,warm,.5,2\nwarm,slow,cool,1,1\n"


@pytest.mark.parametrize("typo", ["Cool", "cool.", "COOL", "c ool", "coool", "col", "colo", "Wram"])
def test_a_mistyped_state_is_refused_unless_the_file_has_a_terminated_column(load, typo):
    with pytest.raises(ModelError, match=f"line 3: nothing leads to state '{typo}'"):
        load(HEAD + RACING.format(typo))
    assert load(HEAD.replace("\n", ",terminated\n") + RACING.format(typo)).n_states == 3


@pytest.mark.parametrize("typo", ["Cool", "COOL", "c ool", "cool_", "\uff43ool"])
@pytest.mark.parametrize("first", ["{0},slow,cool,1,1", "{0},slow,{0},1,1"])
def test_the_first_state_too_is_refused_for_its_case_or_spacing(load, typo, first):
    rest = RACING.format("cool").partition("\n")[2]
    with pytest.raises(ModelError, match=f"line 2: nothing leads to state '{typo}'"):
        load(f"{HEAD}{first.format(typo)}\n{rest}")


@pytest.mark.parametrize(
    "rows",
    [
        RACING.format("parked"),
        "east,sail,port,1,1\nwest,ride,port,1,2\nport,dock,end,1,0",
        "port,dock,end,1,0\neast,sail,port,1,1\nwest,ride,port,1,2",
        "startA,go,mid,1,0\nstartB,go,mid,1,1\nmid,go,end,1,0",
        "room1,go,end,1,0\nroom2,run,end,1,0\nroom12,hop,end,1,0",
        "1,go,1,1,0\n-1,run,1,1,0\n11,hop,1,1,0",
        "a,go,A,1,0\nA,run,a,1,0\nb,hop,a,1,0",
    ],
)
def test_other_states_that_nothing_leads_to_are_kept(load, rows):
    assert len({state for state, _ in by_name(load(HEAD + rows))}) == 3


@pytest.mark.parametrize(
    ("terms", "accepted"),
    [
        ("0.333333 0.333333 0.333333", True),
        ("0.333 0.333 0.333", True),
        ("33.3% 33.3% 33.3%", True),
        ("0.1667 0.1667 0.6667", True),
        ("0.33 0.33 0.33", False),
        ("0.4999 0.4999", False),
        ("1/3 1/3 0.3330", False),
        ("1 0.0005", False),
    ],
)
def test_a_sum_may_be_off_by_the_rounding_of_its_terms(load, terms, accepted):
    text = HEAD + "".join(f"a,go,end{at},{p},6\n" for at, p in enumerate(terms.split()))
    if accepted:
        assert start_value(load(text)) == pytest.approx(6, abs=1e-9)
    else:
        with pytest.raises(ModelError, match="sum to"):
            load(text)


MACHINE = "worn,fix,fine,1,5\nworn,run,worn,1,3\nfine,run,fine,.5,0\nfine,run,worn,.5,0"


def test_costs_are_minimised_and_saved_as_costs(load, file):
    mdp = load("State,Decision,Next state,Probability,Cost\n" + MACHINE)
    solution = planners.solve(mdp, 0.9)
    assert mdp.costs and solution.named_policy["worn"] == "fix"
    assert solution.values[0] == pytest.approx(-5 / (1 - 0.9 * 0.45 / 0.55), abs=1e-6)
    save_model(mdp, file)
    assert "cost,terminated\nworn,fix,fine,1.0,5.0" in file.read_text()
    assert load_model(file).costs and by_name(load_model(file)) == by_name(mdp)


def test_cost_and_decision_give_way_to_reward_and_action(load):
    mdp = load("state,decision,action,next,p,cost,reward\na,old,go,b,1,7,2")
    assert not mdp.costs and by_name(mdp) == {("a", "go"): [(1, "b", 2, True)]}


def test_rows_in_memory_are_read_as_the_file_is():
    headings = ["State", "Action", "Next state", "P", "Reward"]
    rows = [[(np.int64(0), 1), "go", "b", "1/4", 4], [(0, 1), "go", 7, 0.75, np.float64(0)]]
    frame = pd.DataFrame([[(0, 1), *row[1:]] for row in rows], columns=headings)
    dicts = [dict(zip(headings, row, strict=True)) for row in rows]
    for source in ([headings, *rows], iter(dicts), frame, frame.set_index("State")):
        assert by_name(load_model(source)) == {
            ((0, 1), "go"): [(0.25, "b", 4, True), (0.75, 7, 0, True)]
        }
    for source in (rows, [], 3, {"a": 1}, [1]):
        with pytest.raises(ModelError, match=r"the table: .*state,action,next_state"):
            load_model(source)


@pytest.mark.parametrize(
    "text",
    [
        "```\n| s | a | s' | p | r |\n|:--|---|---|--:|---|\n| a | go | b | 1 | 2 |\n```",
        "From s take action a to next with p and r\n  s  a   next  p  r\n  a  go  b     1  2 \n",
        "s|a|next|P(s',a)|r\na|go|b|1|2",
    ],
)
def test_bars_and_spaces_separate_too(load, text):
    assert by_name(load(text)) == {("a", "go"): [(1, "b", 2, True)]}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"PK\x03\x04\x14\x00", r"\.xlsx"),
        ((HEAD + "a,go,b,1,0").encode("utf-16"), "UTF-16"),
        (rb"s & a & s' & p & r \\" + b"\n", "LaTeX"),
        (((HEAD + "a,go,b,1,0\n\n") * 2).encode(), "line 4: a second table"),
        (b"discount: 0.9\nT: go : a : b 1.0", "begin with state,action,next_state"),
    ],
)
def test_another_format_is_named(file, data, words):
    file.write_bytes(data)
    with pytest.raises(ModelError, match=words):
        load_model(file)


@pytest.mark.parametrize("heading", ["Cost ($)", "penalty"])
def test_a_column_of_costs_is_not_just_told_to_become_rewards(heading):
    with pytest.raises(ValueError, match="head them cost"):
        planners.load_model([("s", "a", "next", "p", heading), ("a", "go", "b", 1, 5)])


@pytest.mark.parametrize("stray", ["// a", "-- a", "*a*", "a!!"])
def test_marks_around_a_name_make_no_new_state(stray):
    rows = [("s", "a", "next", "p", "r"), (stray, "old", "end", 1, 100), ("a", "go", "end", 1, 1)]
    with pytest.raises(ValueError, match="nothing leads to state 'a'"):
        planners.load_model(rows)

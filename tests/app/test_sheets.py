"""Answer sheets, in the forms that people type and print them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gridworld_env import load_world
from planners import load_model
from planners.app.subjects import subject
from planners.app.subjects.sheets import read_grid_sheet as read_sheet
from planners.app.subjects.sheets import read_model_sheet

INTRO, PAIR = load_world("intro"), load_world("S.G")
OPEN = INTRO.per_state(INTRO.holds)


@pytest.mark.parametrize(
    "text",
    [
        ".67 .91 0\n# .51 0\n.12 .28 .01",
        "0,67;0,91;+1\n;0,51;−1\n0,12;0,28;0,01\n",
        "Homework,,,\n,,,\n.67,.91,0,\n\n#,.51,0,\n.12,.28,.01,\n,,,\n",
        "Name: Student 7\n.67 .91 goal\n_____ .51 pit\n.12 .28 .01\nIt took 12 sweeps.",
        ".67 .91 END\nXXXX .51 T\n1.2e-1 .28 1e-2",
        "| | 0 | 1 | 2 |\n|---|---|---|---|\n"
        "| 0 | .67 | .91 | G |\n| 1 | | .51 | P |\n| 2 | .12 | .28 | .01 |",
        "row,col,value\n0,0,.67\n0,1,.91\n1,1,.51\n2,2,.01\n2,1,.28\n2,0,.12\n1,0,#",
        "Week 2\n\nV*;Column;Row\n0,67;0;0\n0,91;1;0\n0,51;1;1\n0,12;0;2\n0,28;1;2\n0,01;2;2",
        "state,V2\n0,.67\n1,.91\n4,.51\n6,.12\n7,.28\n8,.01\nThat is all.",
        "State\tV(s)\n(0,0)\t.67\n(0,1)\t.91\n(1,1)\t.51\n(2,0)\t.12\n(2,1)\t.28\n(2,2)\t.01",
        "Lou\n.67 .91 0\n# .51 0\n.12 .28 .01",  # its letters are all marks for actions
        "State values\n.67 .91 0\n# .51 0\n.12 .28 .01",
        "0.67→ 0.91→ G\n# 0.51↑ P\n0.12→ ↑0.28 0.01<",
        "0.67 →,0.91 (→),G\n#,0.51 ↑→,P\n0.12 >,0.28 ^,0.01 ←",
        "0.67  0.91  0.00\n      0.51  0.00\n0.12  0.28  0.01",
        "67%,91%,0\n#,51%,0\n12%,28%,1%",
        "Values\n   0 1 2\n0 0.67 0.91 0.00\n1 # 0.51 0.00\n2 0.12 0.28 0.01",
    ],
)
def test_values(text):
    table, places = read_sheet(INTRO, text, "values")
    assert table[OPEN].tolist() == [0.67, 0.91, 0.51, 0.12, 0.28, 0.01]
    assert set(places[OPEN]) == {2}


@settings(max_examples=5)
@given(arrays(float, (64, 4), elements=st.floats(-99, 99).map(lambda x: round(x, 7))))
def test_whatever_python_prints(q):
    world, values = load_world("frozenlake8x8"), q[:, 0]
    for table, name in ((values, "values"), (q, "q")):
        for shaped in (table, table.reshape(8, 8, *table.shape[1:])):
            for text in (str(shaped), repr(shaped), str(shaped.tolist()), str(list(shaped))):
                assert read_sheet(world, text, name).table == pytest.approx(table, abs=1e-7), text


@settings(max_examples=25)
@given(
    st.lists(st.integers(-9999, 9999), min_size=9, max_size=9),
    st.permutations(range(9)),
    st.permutations(["row", "col", "value"]),
    st.sampled_from(",;\t"),
)
def test_a_line_for_each_cell_in_any_order(cents, states, columns, separator):
    def line(state):
        cells = {"row": state // 3, "col": state % 3, "value": f"{cents[state] / 100:.2f}"}
        return separator.join(str(cells[column]) for column in columns)

    text = "\n".join([separator.join(columns), *map(line, states)])
    assert (read_sheet(INTRO, text, "values").table * 100).round().tolist() == cents


@pytest.mark.parametrize(
    "text",
    [
        "→→G\n#↑P\n→↑←\n",
        "> > +1\n# ^ -1\n> ^ <",
        "right,right,\n,up,\nright,up,left",
        "[[2 2 0]\n [0 3 -1]\n [2 3 0]]",
        "2.0e+00,2.0e+00,0\n0,3.0,0\n2,3,0.000",
        "0.67→ 0.91→ G\n# 0.51↑ P\n0.12→ ↑0.28 0.01<",
        "row,col,action\n0,0,right\n0,1,R\n1,1,↑\n2,0,2\n2,1,up\n2,2,left\n0,2,exit",
        "My policy\nE E G\nW N P\nE N W\nAll done.",
        "East,East,exit\n_____,North,exit\nEast,North,West",
        "[['R', 'R', None], [None, 'U', None], ['R', 'U', 'L']]",
        "➡️ ➡️ ⭐\n⬛ ⬆️ 🔥\n➡️ ⬆️ ⬅️",
    ],
)
def test_policies(text):
    chosen = read_sheet(INTRO, text, "policy").table
    assert np.nonzero(chosen)[1].tolist() == [2, 2, 3, 2, 3, 0]
    assert (chosen.any(axis=1) == OPEN).all()


@pytest.mark.parametrize(
    ("moves", "text", "actions"),
    [
        (4, "←↑ up/right G", [[0, 3], [2, 3]]),
        (4, "state,action\n0,left\n1,down\n0,up", [[0, 3], [1]]),
        (4, "S E G", [[1], [2]]),
        (4, "S → G", [[], [2]]),
        (4, "NE W G", [[2, 3], [0]]),
        (8, "NE N/E G", [[6], [2, 3]]),
        (8, "↙↑ up-left G", [[3, 4], [7]]),
        (5, "• 4 G", [[4], [4]]),
        (9, "stay 7 G", [[8], [7]]),
    ],
)
def test_ties_and_more_moves(moves, text, actions):
    chosen = read_sheet(load_world(PAIR, moves=moves), text, "policy").table
    assert [np.flatnonzero(row).tolist() for row in chosen[:2]] == actions


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3 4\n5 6 7 8\n0 0 0 0",
        "row,col,left,down,right,up\n0,1,5,6,7,8\n0,0,1,2,3,4\n",
        "My Q\n\nState;Up;Down;Left;Right\n0;4,0;2,0;1,0;3,0\n1;8,0;6,0;5,0;7,0\nThat is all.",
        "up,right,down,left,col,row,best\n4,3,2,1,0.0,0.0,up\n8,7,6,5,1.0,0.0,up",
        "Q (left, down, right, up)\n\n1 2 3 4\n5 6 7 8\n0 0 0 0",
        ",N,E,S,W\n0,4,3,2,1\n1,8,7,6,5\n2,0,0,0,0",
        "| col | row | Q(←) | Q(↓) | Q(→) | Q(↑) |\n|---|---|---|---|---|---|\n"
        "| 0 | 0 | 1 | 2 | 3 | 4 |\n| 1 | 0 | 5 | 6 | 7 | 8 |",
        "Q of up\n4 8 G\n\nQ of left\n1 5 G\n\nQ of down\n2 6 G\n\nQ of right\n3 7 G",
    ],
)
def test_q(text):
    assert read_sheet(PAIR, text, "q").table[:2].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("form", "text", "cause"),
    [
        ("values", "0.5 O.9 G", "row 0, column 1.*cannot read 'O.9'"),
        ("values", "→ → G", "cannot read '→'"),
        ("values", "row,col,left,down,right,up\n0,0,1,2,3,4\n0,1,5,6,7,8", "needs 1 rows"),
        ("values", "state,V1,V2\n0,1,2", "could each be value"),
        ("values", "row,col,value\n0,0,1\n0,0,2", "line 3: line 2 gives the same entry"),
        ("policy", "W D G", "throughout"),
        ("policy", ".9 .1 G", "'.9' is not an action"),
        ("policy", "↗ → G", "'↗' is not an action"),
        ("policy", "2 4 G", "'4' is not an action"),
        ("q", "state,l,d,r,u\n0,1,2,3,4\n0,1,2,3,4", "line 2 gives the same entry"),
        ("q", "row,col,l,d,r,u\n1,1,1,2,3,4", "off the 1x3 grid"),
        ("q", "u,d,l,r\n1,2,3,4\n5,6,7,8?\n0,0,0,0", r"\(0, 1\), Q of right"),
        ("q", "Q of up\n4 8 G", "give left, down, right, up"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_cause(form, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_sheet(PAIR, text, form)


def test_a_fraction_is_a_number_in_any_sheet():
    assert read_sheet(PAIR, "1/4 −3/2 0", "values").table.tolist() == [0.25, -1.5, 0]
    sheet = read_model_sheet(load_model("racing"), "State;V_2\nCOOL;1/4\nwarm;2,50", "values")
    assert (sheet.table[:2].tolist(), sheet.places[1]) == ([0.25, 2.5], 2)


GRID = ".67,.91,0\n#,.51,0\n.12,.28,.01\n"
LINES = "state,value\ncool,1\nwarm,2\n"


@pytest.mark.parametrize(
    ("spec", "data", "cause"),
    [
        ("intro", b"PK\x03\x04\x14\x00", ".xlsx"),
        ("intro", GRID.encode("utf-16"), "UTF-16"),
        ("intro", GRID.replace(",", " & ").replace("\n", " \\\\\n").encode(), "LaTeX"),
        ("intro", f"Sweep 1\n{GRID}\nSweep 2\n{GRID}".encode(), "several tables"),
        ("racing", LINES.replace(",", " & ").replace("\n", " \\\\\n").encode(), "LaTeX"),
        ("racing", f"{LINES}\n{LINES}".encode(), "second table"),
    ],
)
def test_another_kind_of_file_gets_its_cause_and_the_layouts(tmp_path, spec, data, cause):
    (path := tmp_path / "sheet.csv").write_bytes(data)
    with pytest.raises(ValueError, match=f"{cause}.*a line for each .* under the header"):
        subject.read_sheet(subject.open_subject(spec), path, "values")

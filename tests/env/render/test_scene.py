"""Which cell has which number, mark and colour, before any painter is involved."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridworld_env import load_world, reward_map
from gridworld_env.moves import RIGHT, UP, Move
from gridworld_env.render import board, icons, palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.look import Look
from gridworld_env.render.marks import Stamps, Text, Texts, Tiles, View
from gridworld_env.render.numerals import extremes
from gridworld_env.render.page import Page, Panel, shared_looks
from gridworld_env.render.palette import INKS

VALUE_RAMP = palette.ramp(palette.COLOUR.values)
VISIT_RAMP = palette.ramp(palette.COLOUR.amounts)
GREY = [0.299, 0.587, 0.114]


def page_of(world, size=None, **layers):
    return Page.of([Panel.of(world, **layers)], size)


def singly(marks):
    return [one for mark in marks for one in (mark.each() if isinstance(mark, Texts) else [mark])]


def marks_of(page, kind):
    return [mark for mark in singly(page.scene.marks) if isinstance(mark, kind)]


def words_by_state(page):
    """In reading order; what lies off the grid is under None."""
    found = {}
    for text in sorted(marks_of(page, Text), key=lambda text: (text.y, text.x)):
        found.setdefault(page.views[0].state_at(text.x, text.y), []).append(text.words)
    return {state: " ".join(words) for state, words in found.items()}


def places_of(page, *icons):
    stamps = [mark for mark in marks_of(page, Stamps) if mark.icon in icons]
    return [centre for mark in stamps for centre in mark.centres.tolist()]


def test_each_cell_has_its_own_number():
    assert words_by_state(page_of("S.G/#.P", values=[0.5, -0.25, 0, 9, 0.75, -1])) == {
        None: "0 1 2 0 1 value −0.25 0.75",
        0: "S 0.50",
        1: "−0.25",
        2: "+1 0.00",
        4: "0.75",
        5: "−1 −1.00",
    }


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ({"values": [0, 0]}, "+1 0"),
        ({"values": [0, 1]}, "+1 1"),
        ({"q": [[0, 0, 2, 0], [0] * 4]}, "+1 0"),
        ({"losses": [3, 0]}, "+1"),
    ],
)
def test_a_terminal_cell_shows_its_own_number_with_its_reward_in_smaller_type(layers, words):
    page = page_of("SG", **layers)
    assert words_by_state(page)[1] == words
    (reward,) = (text for text in marks_of(page, Text) if text.words == "+1")
    assert reward.size < page.views[0].font


def test_losses_run_from_pale_at_zero_to_dark():
    page = page_of("S..", losses=[0, 2, np.inf])
    assert words_by_state(page) == {None: "0 1 2 0 loss 0 2", 0: "S 0", 1: "2", 2: "inf"}
    assert marks_of(page, Tiles)[0].colours[0].tolist() == VISIT_RAMP[[0, 255, 256]].tolist()


@pytest.mark.parametrize(
    ("decimals", "numbers"), [(None, "0.00 0.00 −1.75 −2.00"), (1, "0.0 0.0 −1.8 −2.0")]
)
def test_all_the_panels_have_the_same_decimals(decimals, numbers):
    panels = [Panel.of("..", values) for values in ([0, 0], [-1.75, -2])]
    page = Page.of(panels, looks=shared_looks(panels, decimals=decimals))
    texts = [
        t for t in marks_of(page, Text) if any(v.state_at(t.x, t.y) in (0, 1) for v in page.views)
    ]
    assert " ".join(text.words for text in texts) == numbers


def test_a_number_is_in_the_ink_that_shows_on_its_cell():
    texts = marks_of(page_of("S.", values=[1, 2]), Text)
    assert [text.colour for text in texts[:2]] == [palette.PAPER, palette.INK]


@pytest.mark.parametrize("moves", [4, 5, 8, 9])
def test_a_cells_note_covers_no_q(moves):
    world = load_world("Sm", legend={"m": {"reward": -0.5}}, moves=moves)
    texts = marks_of(page_of(world, q=np.full((2, moves), 1.25)), Text)
    (note,) = (text for text in texts if text.words == "−0.5")
    for q in (text for text in texts if text.words == "1.25"):
        beside = abs(note.x - note.width / 2 - q.x) > (note.width + q.width) / 2
        assert beside or abs(note.y - q.y) >= 0.7 * (note.size + q.size) / 2


def test_each_q_has_its_number_on_its_side():
    words = words_by_state(page_of(load_world(".S", moves=9), q=[range(1, 10)] * 2))
    assert words[0] == "8 4 7 1 9 3 5 2 6"
    assert words_by_state(page_of(".S", q=[[1, 2, 3, 4]] * 2))[0] == "4 1 3 2"


def test_q_marks_the_best_action_and_a_policy_that_passes_it_over():
    steps = tuple(action.step for action in load_world("S.").actions)

    def marked(**layers):
        page = page_of("S..", q=[[1, 3, 2, 0], [2, 2, 2, 2], [np.nan, 1, 3, 3]], **layers)
        view, pointed = page.views[0], set()
        for action, step in enumerate(steps):
            places = places_of(page, *(icons.pointer(step, steps, ink) for ink in INKS))
            pointed |= {(view.state_at(*place), action) for place in places}
        lines = places_of(page, *map(icons.underline, INKS))
        return pointed, [text.words for text in marks_of(page, Text) if [text.x, text.y] in lines]

    assert marked() == ({(0, 1), (2, 2), (2, 3)}, [])
    assert marked(policy=[0, 0, 3]) == ({(0, 0), (1, 0), (2, 3)}, ["3"])


def test_a_cell_too_small_for_its_qs_shows_the_best():
    page = page_of("S" + "." * 7, 64, q=[[1, 3, 2, 0]] * 7 + [[0, 0, 0, 0]])
    assert marks_of(page, Tiles)[0].colours[0, 6:].tolist() == VALUE_RAMP[[255, 0]].tolist()
    assert places_of(page, icons.arrows(((1, 0),), palette.INK))


def test_teleports_and_wind_say_where_they_lead():
    assert words_by_state(page_of("cliff"))[37] == "−100 to 3,0"
    assert words_by_state(page_of("teleports"))[1] == "A +10 to 4,1"
    page = page_of("windy")
    strong = icons.wind((-2, 0), palette.INK)
    assert {page.views[0].state_at(*at) % 10 for at in places_of(page, strong)} == {6, 7}
    tips = [min(outline, key=lambda corner: corner.imag) for _, outline in strong]
    assert [tip.real for tip in tips] == pytest.approx([0, 0])


def test_a_slip_shows_the_move_meant_and_the_move_made():
    view = View((3, 3), 0, 0, 100, 100)
    meant, made, agent = board.agent(view, 8, Move(7, UP, RIGHT, 8), progress=0.5)
    assert (meant.icon[1][0], meant.centres.tolist()) == (palette.PAPER, [[150, 210]])
    assert (made.icon[1][0], made.centres.tolist()) == (palette.AGENT, [[190, 250]])
    assert agent.centres[0] == pytest.approx((200, 243))


def test_only_what_is_in_view_is_drawn():
    world = load_world(["S" + "." * 99] + ["." * 100] * 98 + ["." * 51 + "G" + "." * 48])
    layers = Layers.of(world, np.arange(world.size))
    view = View(world.shape, -5000, -9900, 100, 100)
    marks = board.grid(world, layers, view, Look.of([(world, layers)]), (0, 0, 200, 100))
    inside = [(m.words, m.x) for m in singly(marks) if isinstance(m, Text) and m.y > 0]
    assert inside == [("9950", 50), ("9951", 150), ("+1", 193)]


def test_panels_stand_side_by_side_on_one_scale():
    panels = [Panel.of("S.", values, heading=f"of {values}") for values in ([0, 1], [1, 4])]
    page = Page.of([*panels, Panel.of("S.", visits=[100, 0])])
    first, second, visits = (tiles.colours[0].tolist() for tiles in marks_of(page, Tiles)[:3])
    assert first + second == VALUE_RAMP[[0, 63, 63, 255]].tolist()
    assert visits == VISIT_RAMP[[255, 0]].tolist()
    left, right, below = page.views
    assert left.left + left.extent[0] < right.left
    assert left.top == right.top < below.top - left.extent[1]
    heading = next(text for text in marks_of(page, Text) if text.words == "of [1, 4]")
    assert right.state_at(heading.x, right.top) == 1


@pytest.mark.parametrize("outlier", [-1e9, -100, 30])
def test_an_outlier_does_not_flatten_the_rest(outlier):
    page = page_of("S......", values=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, outlier])
    colours, *bar = (tiles.colours[0] for tiles in marks_of(page, Tiles))
    assert (np.diff(np.sort(colours @ GREY)) > 15).all()
    assert words_by_state(page)[2] == "0.30"
    # The bar has the colour of each number that it names, on either side of that number.
    knots = sorted([0, 5, 6], key=lambda state: colours[state] @ GREY)
    assert np.array_equal([bar[0][0], bar[0][-1], bar[1][-1]], colours[knots])
    assert np.array_equal(bar[1][0], bar[0][-1])


@pytest.mark.parametrize(
    "numbers",
    [0.9 ** np.arange(200), [0] * 50 + [0.5, 0.72, 0.9], [0, *(1 + 1e-9 * np.arange(20))]],
    ids=["a discount's slope", "an early sweep", "a solver's noise"],
)
def test_these_have_no_outliers(numbers):
    least, low, high, most = extremes(np.array(numbers, float))
    assert (low, high) == (least, most)


@given(
    st.lists(st.floats(-1e100, 1e100) | st.sampled_from([np.nan, -np.inf]), min_size=8, max_size=8)
)
def test_a_greater_number_is_never_darker(numbers):
    world, numbers = load_world("S......."), np.sort(numbers)
    scale, finite = Look.of([(world, Layers.of(world, numbers))]).scale, np.isfinite(numbers)
    assert (np.diff(scale(numbers[finite]) @ GREY) > -1).all()
    assert (scale(numbers[~finite]) == palette.NOT_FINITE).all()


def test_the_scales_read_in_greyscale():
    assert (np.diff(VALUE_RAMP[:256:8] @ GREY) > 0).all()
    assert (np.diff(VISIT_RAMP[:256:8] @ GREY) < 0).all()
    assert np.dot(palette.GOAL, GREY) > np.dot(palette.PIT, GREY) + 100


@pytest.mark.parametrize(
    ("moves", "layers"), [(4, {"values": [0, 0], "policy": [2, 3]}), (8, {"q": np.eye(8)[2:4]})]
)
def test_arrows_show_beside_numbers(moves, layers):
    page = page_of(load_world("S.", moves=moves), **layers)
    for state, step in enumerate([(0, 1), (-1, 0)]):
        places = places_of(page, *(icons.arrows((step,), ink) for ink in INKS))
        assert [page.views[0].state_at(*place) for place in places] == [state]


def test_a_large_map_has_its_goal_and_an_arrow_now_and_then():
    world = load_world(["S" + "." * 199, *["." * 200] * 198, "." * 150 + "G" + "." * 49])
    page = page_of(world, 600, policy=np.zeros(world.size))
    assert len(places_of(page, icons.arrows(((0, -1),), palette.INK))) == (600 // 30) ** 2
    assert [page.views[0].state_at(*at) for at in places_of(page, icons.GOAL)] == [39950]


def test_rows_and_columns_are_numbered_at_their_middles():
    page = page_of("S../...")
    view, texts = page.views[0], marks_of(page, Text)
    down = [(text.words, text.y) for text in texts if text.x < view.left]
    along = [(text.words, text.x) for text in texts if text.y < view.top]
    assert down == [(str(row), view.centre(3 * row)[1]) for row in range(2)]
    assert along == [(str(col), view.centre(col)[0]) for col in range(3)]


def test_a_bump_leans_into_the_wall():
    agent = board.agent(View((1, 1), 0, 0, 100, 100), 0, Move(0, RIGHT, RIGHT, 0), 0.5)[-1]
    assert agent.centres[0, 0] == 75


def test_on_q_the_agent_hides_no_number():
    page = page_of(".S", q=[[0.1, 0.2, 0.3, 0.4]] * 2, agent=0)
    (agent,) = (mark for mark in marks_of(page, Stamps) if mark.icon == icons.FACE)
    for text in marks_of(page, Text):
        gap = np.abs(agent.centres[0] - (text.x, text.y)) - (text.width / 2, text.size / 2)
        assert gap.max() > agent.size / 2 - 2


@pytest.mark.parametrize(("layers", "words"), [({}, "−0.5"), ({"values": [7, 7, 7]}, "−0.5 7")])
def test_a_cells_own_reward_shows(layers, words):
    page = page_of(reward_map([[0, 0, -0.5]], endings=[]), **layers)
    assert words_by_state(page)[2] == words


def test_an_outlier_among_whole_numbers_keeps_its_decimals():
    assert words_by_state(page_of("S.....", values=[11, 12, 13, 14, 15, 0.5]))[5] == "0.5"

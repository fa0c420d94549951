"""Which cell has which number, mark and colour, before any painter is involved."""

from collections import namedtuple
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridworld_env import load_world, reward_map
from gridworld_env.moves import RIGHT, UP, Move
from gridworld_env.render import board, icons, palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.look import Look
from gridworld_env.render.marks import Stamps, Texts, Tiles, View, text_width
from gridworld_env.render.numerals import extremes
from gridworld_env.render.page import Page, Panel, shared_looks

VALUE_RAMP = palette.shades(palette.COLOUR.values)
VISIT_RAMP = palette.shades(palette.COLOUR.amounts)
GREY = [0.299, 0.587, 0.114]


Text = namedtuple("Text", "words x y size width")


def page_of(world, size=None, **layers):
    return Page.of([Panel.of(world, **layers)], size)


def singly(marks):
    """The marks, with each line of text on its own."""
    for mark in marks:
        if isinstance(mark, Texts):
            for words, (x, y) in zip(mark.words, mark.places.tolist(), strict=True):
                width = text_width(words, mark.size)
                middle = x + width * {"start": 0.5, "middle": 0, "end": -0.5}[mark.anchor]
                yield Text(words, middle, y, mark.size, width)
        else:
            yield mark


def covers(text, x, y, width, height):
    """Whether the digits of a text overlap a box, which is given by its middle."""
    return (
        abs(text.x - x) < (text.width + width) / 2
        and abs(text.y - y) < text.size * 0.37 + height / 2
    )


def marks_of(page, kind):
    return [mark for mark in singly(page.scene.marks) if isinstance(mark, kind)]


def words_by_state(page):
    """In reading order; what lies off the grid is under None."""
    found = {}
    for text in sorted(marks_of(page, Text), key=lambda text: (text.y, text.x)):
        found.setdefault(page.views[0].state_at(text.x, text.y), []).append(text.words)
    return {state: " ".join(" ".join(words).split()) for state, words in found.items()}


def places_of(page, *icons):
    stamps = [mark for mark in marks_of(page, Stamps) if mark.icon in icons]
    return [centre for mark in stamps for centre in mark.places.tolist()]


def test_each_cell_has_its_own_number():
    assert words_by_state(page_of("S.G/#.P", values=[0.5, -0.25, 0, 9, 0.75, -1])) == {
        None: "0 1 2 0 1 value −0.25 0 0.75",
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
    assert reward.size < page.views[0].cell / 6


def test_losses_run_from_pale_at_zero_to_dark():
    page = page_of("S..", losses=[0, 2, np.inf])
    assert words_by_state(page) == {None: "0 1 2 0 loss 0 2", 0: "S 0", 1: "2", 2: "inf"}
    assert marks_of(page, Tiles)[0].colours[0].tolist() == VISIT_RAMP[[0, 254, -1]].tolist()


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


@pytest.mark.parametrize(("moves", "size"), [*product([4, 5, 8, 9], [160, 256, 500])])
@pytest.mark.parametrize("cell", [{"reward": -0.5}, {"slip": 0.6}, {"reward": 2.5, "slip": 0.25}])
def test_a_cells_note_covers_no_q(moves, size, cell):
    world = load_world("Si", legend={"i": cell}, moves=moves)
    page = page_of(world, size, q=np.full((2, moves), -1.25))
    texts = [t for t in marks_of(page, Text) if page.views[0].state_at(t.x, t.y) == 1]
    notes = [text for text in texts if text.words != "−1.25"]
    assert all(str(abs(number)) in " ".join(t.words for t in notes) for number in cell.values())
    for note, q in product(notes, set(texts) - set(notes)):
        assert not covers(note, q.x, q.y, q.width, 0.74 * q.size)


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
            places = places_of(page, icons.pointer(step, steps))
            pointed |= {(view.state_at(*place), action) for place in places}
        lines = places_of(page, icons.UNDERLINE)
        return pointed, [text.words for text in marks_of(page, Text) if [text.x, text.y] in lines]

    assert marked() == ({(0, 1), (2, 2), (2, 3)}, [])
    assert marked(policy=[0, 0, 3]) == ({(0, 0), (1, 0), (2, 3)}, ["3"])


def test_a_cell_too_small_for_its_qs_shows_the_best():
    page = page_of("S" + "." * 7, 64, q=[[1, 3, 2, 0]] * 7 + [[0, 0, 0, 0]])
    assert marks_of(page, Tiles)[0].colours[0, 6:].tolist() == VALUE_RAMP[[254, 127]].tolist()
    assert places_of(page, icons.arrows(((1, 0),)))


def test_teleports_and_wind_say_where_they_lead():
    assert words_by_state(page_of("cliff"))[37] == "−100 to 3,0"
    assert words_by_state(page_of("teleports"))[1] == "A +10 to 4,1"
    page = page_of("windy")
    strong = icons.wind((-2, 0))
    assert {page.views[0].state_at(*at) % 10 for at in places_of(page, strong)} == {6, 7}
    tips = [min(outline, key=lambda corner: corner.imag) for _, outline in strong]
    assert [tip.real for tip in tips] == pytest.approx([0, 0])


def test_a_slip_shows_the_move_meant_and_the_move_made():
    view = View((3, 3), 0, 0, 100, 100)
    agent, meant, made = board.agent(
        view, Layers(np.zeros(9)), 8, Move(7, UP, RIGHT, 8), progress=0.5
    )
    assert (meant.icon[1][0], meant.places.tolist()) == (palette.PAPER, [[150, 200]])
    assert (made.icon[1][0], made.places.tolist()) == (palette.ALERT, [[200, 250]])
    assert (agent.icon[1][0], agent.places.tolist()) == (palette.ALERT, [[200, 237]])
    assert board.agent(view, Layers(), 8, Move(7, RIGHT, RIGHT, 8))[0].icon[1][0] == palette.GOLD


@pytest.mark.parametrize("size", [90, 200, 500])
def test_no_move_touches_a_number_or_the_policys_arrow(size):
    world = load_world("S./..", moves=8)
    page = page_of(world, size, values=[-0.25] * 4, policy=np.ones((4, 8), bool))
    (view,), (arrows,) = page.views, [m for m in marks_of(page, Stamps) if len(m.icon) == 8]
    numbers = [text for text in marks_of(page, Text) if text.words == "−0.25"]
    for state, way in product(range(4), world.actions):
        _, badge = board.agent(view, Layers(), state, Move(state, way, way, state))
        assert (
            abs(arrows.places - badge.places).max(axis=1) >= (arrows.size + badge.size) / 2
        ).all()
        inner = 0.9 * badge.size  # a disc leaves the corners of its box free
        assert not any(covers(text, *badge.places[0], inner, inner) for text in numbers)


def test_only_what_is_in_view_is_drawn():
    world = load_world(["S" + "." * 99] + ["." * 100] * 98 + ["." * 51 + "G" + "." * 48])
    layers = Layers.of(world, np.arange(world.size))
    view = View(world.shape, -5000, -9900, 100, 100)
    marks = board.grid(world, layers, view, Look.of([(world, layers)]), (0, 0, 200, 100))
    inside = [(m.words, m.x // 100) for m in singly(marks) if isinstance(m, Text) and m.y > 0]
    assert inside == [("9950", 0), ("9951", 1), ("+1", 1)]


def test_panels_stand_side_by_side_on_one_scale():
    panels = [Panel.of("S.", values, heading=f"of {values}") for values in ([0, 1], [1, 4])]
    page = Page.of([*panels, Panel.of("S.", visits=[100, 0])])
    first, second, visits = (tiles.colours[0].tolist() for tiles in marks_of(page, Tiles)[:3])
    assert first + second == VALUE_RAMP[[127, 159, 159, 254]].tolist()
    assert visits == VISIT_RAMP[[254, 0]].tolist()
    left, right, below = page.views
    assert left.left + left.extent[0] < right.left
    assert left.top == right.top < below.top - left.extent[1]
    heading = next(text for text in marks_of(page, Text) if text.words == "of [1, 4]")
    assert right.state_at(heading.x, right.top) == 1


@pytest.mark.parametrize("outlier", [-1e9, -100, 30])
def test_an_outlier_does_not_flatten_the_rest(outlier):
    page = page_of("S......", values=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, outlier])
    colours, bar, patch = (tiles.colours[0] for tiles in marks_of(page, Tiles))
    assert (np.diff(colours[:6] @ GREY) < -8).all()
    assert words_by_state(page)[2] == "0.30"
    # One bar has the usual numbers, and a patch beside it says which lie beyond.
    assert np.array_equal([bar[-1], *patch], colours[5:])
    assert words_by_state(page)[None].endswith("above 0.60" if outlier > 0 else "below −0.60")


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
def test_the_hue_is_the_sign_and_in_print_a_greater_number_is_never_darker(numbers):
    world, numbers = load_world("S......."), np.sort(numbers)
    pictures, finite = [(world, Layers.of(world, numbers))], np.isfinite(numbers)
    colour, grey = (Look.of(pictures, style).scale for style in ("colour", "print"))
    red, _, blue = colour(numbers[finite]).astype(int).T
    assert (np.sign(blue - red) * np.sign(numbers[finite]) >= 0).all()
    assert (blue == red)[numbers[finite] == 0].all()
    assert (np.diff(grey(numbers[finite]) @ GREY) > -1).all()
    assert (colour(numbers[~finite]) == palette.NOT_FINITE).all()


# What a reader sees who lacks the red or the green cones (Viénot, Brettel and Mollon, 1999).
PROTAN = [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]]
DEUTAN = [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]]


@pytest.mark.parametrize("eye", [np.eye(3), PROTAN, DEUTAN])
def test_a_small_gain_and_a_loss_differ_for_every_reader(eye):
    colours = marks_of(page_of("S...", values=[0.13, -0.6, 0.9, -0.13]), Tiles)[0].colours[0]
    red, _, blue = np.dot(eye, (colours.T / 255) ** 2.2)
    assert (np.sign(blue - red) * (abs(blue - red) > 0.08)).tolist() == [1, -1, 1, -1]


def test_no_other_cell_is_as_light_as_a_number():
    theme = palette.COLOUR
    others = np.array([theme.wall, theme.goal, theme.pit, theme.portal, theme.cliff])
    assert (others @ GREY).max() + 20 < (np.vstack([VALUE_RAMP, VISIT_RAMP]) @ GREY).min()


def test_only_a_teleport_with_a_cost_is_a_cliff():
    legend = {"C": {"reward": -9, "teleport": "S"}, "T": {"teleport": "S"}}
    page = page_of(load_world("SCT", legend=legend))
    for state, icon in (1, icons.cliff(palette.COLOUR.cliff)), (2, icons.PORTAL):
        assert [page.views[0].state_at(*at) for at in places_of(page, icon)] == [state]


@pytest.mark.parametrize(
    ("moves", "layers"), [(4, {"values": [0, 0], "policy": [2, 3]}), (8, {"q": np.eye(8)[2:4]})]
)
def test_arrows_show_beside_numbers(moves, layers):
    page = page_of(load_world("S.", moves=moves), **layers)
    for state, step in enumerate([(0, 1), (-1, 0)]):
        places = places_of(page, icons.arrows((step,)))
        assert [page.views[0].state_at(*place) for place in places] == [state]


def test_a_large_map_has_its_goal_and_an_arrow_now_and_then():
    world = load_world(["S" + "." * 199, *["." * 200] * 198, "." * 150 + "G" + "." * 49])
    page = page_of(world, 600, policy=np.zeros(world.size))
    assert len(places_of(page, icons.arrows(((0, -1),)))) == (600 // 30) ** 2
    assert [page.views[0].state_at(*at) for at in places_of(page, icons.GOAL)] == [39950]


def test_rows_and_columns_are_numbered_at_their_middles():
    page = page_of("S../...")
    view, texts = page.views[0], marks_of(page, Text)
    down = [(text.words, text.y) for text in texts if text.x < view.left]
    along = [(text.words, text.x) for text in texts if text.y < view.top]
    assert down == [(str(row), view.point(row + 0.5, 0)[1]) for row in range(2)]
    assert along == [(str(col), view.point(0, col + 0.5)[0]) for col in range(3)]


def test_a_bump_leans_into_the_wall():
    agent = board.agent(View((1, 1), 0, 0, 100, 100), Layers(), 0, Move(0, RIGHT, RIGHT, 0), 0.5)[0]
    assert agent.places[0, 0] == 75


@pytest.mark.parametrize(("moves", "size"), [*product([4, 5, 8, 9], [128, 256, 500])])
def test_on_q_the_agent_hides_no_number(moves, size):
    page = page_of(load_world(".S", moves=moves), size, q=np.full((2, moves), -0.25), agent=0)
    (agent,) = (mark for mark in marks_of(page, Stamps) if mark.icon == icons.face((0, 0), False))
    for text in marks_of(page, Text):
        assert not covers(text, *agent.places[0], 0.9 * agent.size, 0.9 * agent.size)


@pytest.mark.parametrize("values", [None, [0.5, 0.5]])
def test_the_agent_covers_the_whole_arrow_of_its_cell(values):
    page = page_of(".S", values=values, policy=[2, 0], agent=0)
    stamps = {mark.icon: mark for mark in marks_of(page, Stamps)}
    agent, arrow = stamps[icons.face((0, 0), False)], stamps[icons.arrows(((0, 1),))]
    assert agent.places.tolist() == arrow.places.tolist()
    assert agent.size > arrow.size


@pytest.mark.parametrize(("layers", "words"), [({}, "−0.5"), ({"values": [7, 7, 7]}, "−0.5 7")])
def test_a_cells_own_reward_shows(layers, words):
    page = page_of(reward_map([[0, 0, -0.5]], endings=[]), **layers)
    assert words_by_state(page)[2] == words


def test_an_outlier_among_whole_numbers_keeps_its_decimals():
    assert words_by_state(page_of("S.....", values=[11, 12, 13, 14, 15, 0.5]))[5] == "0.5"

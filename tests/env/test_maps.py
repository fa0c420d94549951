"""Map files, world files, the legend's cells and the generators."""

import contextlib
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import make
from hypothesis import given
from hypothesis import strategies as st

import gridworld_env
import planners
from gridworld_env import Cell, Slip, World, WorldError, load_world, save_world
from gridworld_env.cells import STANDARD
from gridworld_env.maps.loading import EXTENSIONS


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="map.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return saved


def cells(world):
    return [
        (c.wall, c.start, c.reward, c.ending) for c in map(world.cell, range(world.size))
    ], world.shape


@pytest.mark.parametrize(
    "text",
    [
        "..G\n#.P\nS..",
        "\ufeff..G\r\n#.P\r\nS..\r\n",
        "\n\n  ..g  \n  #.p\n  s..\n\n",
        "\t..G\n\t#.P\n\tS..\n",
        "FFG\n#FH\nSFF\n",
        "My first world\n\n..G\n#.P\nS..\n",
        "My first world,,\n.,.,G\n#,.,P\nS,.,.\n",
        "Grid world 3.5 (small)\n..G\n#.P\nS..\n",
        "# MAZE\n\n..G\n#.P\nS..\n\nS is the start, G the goal.\n",
        "Title,,\n,,\n.,.,G\n#,.,P\nS,.,.\n,,\n",
        "```text\n..G\n#.P\nS..\n```\n",
        "| | | |\n|---|---|---|\n| . | . | G |\n| # | . | P |\n| S | . | . |\n",
        "grid = [['.', '.', 'G'],\n  ['#', '.', 'P'],\n  ['S', '.', '.'],\n]\n",
        'desc = [\n    "FFG",\n    "#FH",\n    "SFF",\n]\n',
        "['..G', '#.P', 'S..']",
        "sep=;\n;;G\n#;;P\nS;;\n",
        "Maze\n..G\n#.P\nS..\n",
        "Week 3 homework\n,,G\n#,,P\nS,,\n",
        ". . +1\n# . −1\nS . .\n",
        ",,1\n#,,-1\nS,,\n",
        '"","","G"\n"#","","P"\n"S","",""\n',
        ";;1,0\n#;;-1,00\nS;;\n",
        "\t\tG\n#\t\tP\nS\t\t\n",
    ],
)
def test_a_file_as_people_save_it(saved, text):
    assert cells(load_world(saved(text))) == cells(load_world("intro"))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text", [",,G,\n#,,P,\nS,,,\n", ",,G,,\n#,,P,,\nS,,,,\n", ",,G\n#,,P\nS,,\n,,\n,,\n", "S,G,"]
)
def test_separators_after_a_map_with_empty_floor_are_ambiguous(saved, text, separator):
    with pytest.raises(WorldError, match=r"ambiguous; delete the separators .* write \. in"):
        load_world(saved(text.replace(",", separator), "map.csv"))


@pytest.mark.parametrize("width", [1, 100])
def test_a_space_at_the_end_of_a_row_can_be_seen_in_the_error(saved, width):
    with pytest.raises(WorldError, match=r"this row, '#S.*G# ', has"):
        load_world(saved(f"{'#' * (width + 4)}\n#S{' ' * width}G# \n"), legend=" =.")


def test_an_unknown_code_is_shown_a_legend_for_a_cell_that_pays_and_goes_on():
    with pytest.raises(WorldError, match=r'"symbol=meaning.*\{"symbol": \{"reward": -0.5\}'):
        load_world("S,5,G", legend="1=#")
    assert load_world("S,5,G", legend='{"1": "#", "5": {"reward": -0.5}}').cell(1).ordinary


def test_rows_that_could_be_mistaken(saved):
    assert load_world(saved("###\nS.G\n")).shape == (2, 3)
    assert load_world(saved(",,\nS,,\n,,G\n", "map.csv")).shape == (3, 3)
    assert load_world(saved('map = "S,,G,/,#,,/,,,"', "map.toml")).shape == (3, 4)
    assert load_world("S,,G,/,#,,", legend={"": "."}).shape == (2, 4)
    assert cells(load_world(np.array([list("S.G")]))) == cells(load_world("S.G"))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "S..\n.G\n", r"a\.txt: row 1, column 2 \(line 2\)"),
        ("a.txt", "Map\n..G\nS..\n", "is a title, delete it or leave a blank line"),
        ("a.csv", ".,.,about 1\n.,#,-1\nS,.,G\n", r"line 1\): unknown symbol 'about 1'"),
        ("a.csv", ",,gold coin\n,#,-1\nS,,G\n", "unknown symbol 'gold coin'"),
        ("a.csv", "gold coin,,\n,#,-1\nS,,G\n", "unknown symbol 'gold coin'"),
        ("a.txt", ". . gold coin\n. # P\nS . G\n", "title or a mistyped row"),
        ("a.txt", "F F gold coin\nF F H\nS F G\n", "title or a mistyped row"),
        ("a.txt", "..treasure\n.#P\nS.G\n", "title or a mistyped row"),
        ("a.txt", "S..\n\n..G\n", "line 2.*blank"),
        ("a.txt", "S.G\n.\xe9.\n".encode("latin-1"), "line 2, column 2.*not UTF-8"),
        ("a.txt", "S.G".encode("utf-16"), "not UTF-8"),
        ("a.txt", "", "no map"),
        ("a.txt", "S" + "." * 4096, "limit is 4096x4096"),
        ("a.csv", "0,1,0\n0,0,1\n", "no floor"),
        ("a.csv", "0,0,0,1\n0,#,0,-1\nS,0,0,0", "no floor"),
        ("a.csv", "-0.04,-0.04,+1\nS,-0.04,-1", "no floor"),
        ("a.toml", 'map = "0 0 1/S 0 G"', "no floor"),
        ("a.toml", 'map = "0 1 2/S . G"', "labels"),
        ("a.csv", "2,S,,\n3,,#,\n4,,,G", "labels"),
        ("a.csv", "1,1,1,1\n1,S,G,1\n1,.,.,1\n1,1,1,1", "or walls.*symbol=meaning"),
        ("a.csv", "start,floor\nwall,Goal", "'start'.*symbol=meaning"),
        ("a.csv", "S,.,0.0", r"column 2.*write \. or \+0"),
        ("a.csv", "1,S,,\n2,,#,\n3,,,G", "labels"),
        ("a.csv", "S,,,2\n,#,G,1", "labels"),
        ("a.txt", "S[.]G\n.[.].", r"unknown symbol '\['"),
        ("a.csv", ",1,2\n,S,G", "labels"),
        ("a.txt", "3 . G\n2 # .\n1 S .", "labels"),
        ("a.csv", "S,.,G\n,,\n.,#,.", "line 2 is blank"),
        ("a.csv", "S,,G\n.,#,.", "column 1.*stray"),
        *(
            ("a.txt", text, "line [13].*title or a mistyped row")
            for row in (
                "G.treasure",
                "FFtreasure",
                "fftreasure",
                "Gtreasure",
                "gold coin.G",
                "Gold coinFF",
            )
            for text in (f"{row}\n...\nS..", f"S..\n...\n{row}")
        ),
        ("a.csv", "S,.,G,\n.,#,.,\n", "column 3.*stray"),
        ("a.csv", 'S,"1,000"\n', "thousands"),
        ("a.toml", 'map = "S.G"\ngama = 1', "did you mean 'gamma'"),
        ("a.toml", 'map = "SAG"\n[legend]\nA = { rewad = 1 }', "legend 'A'.*did you mean 'reward'"),
        ("a.toml", 'map = "SAG"\n[legend]\nA = { teleport = "z" }', "row 0, column 1: teleport"),
        ("a.toml", 'map = "SAG"\n[legend]\nA = { teleport = [5, 0] }', "off the 1x3 grid"),
        ("a.toml", 'version = 2\nmap = "S.G"', "upgrade"),
        pytest.param("a.toml", "slip = " + "[" * 5000, "not valid TOML", id="nested"),
        pytest.param("a.toml", f'map = "S"\nslip{".a" * 2000} = 1', "unknown slip", id="dotted"),
        ("a.toml", "map = S.G", "line 1"),
        ("a.map", "type octile\nheight 99999\nwidth 99999\nmap\n..", "limit is 4096x4096"),
        ("a.map", "type octile\nheight 2\nwidth 2\nmap\n..", "header says 2x2"),
        ("a.map", "type octile\nheight 1\nwidth 2\nmap\n..", "marks no goal"),
    ],
)
def test_a_bad_file_is_explained(saved, name, text, words):
    with pytest.raises(WorldError, match=words):
        load_world(saved(text, name))


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ('map = "0 0 1/S 0 -1"', "+0 +0 +1 S +0 -1"),
        ('map = "5 7 9/3 S 2"', "+5 +7 +9 +3 S +2"),
        ('map = "1 2/S ."', "+1 +2 S ."),
        ('map = ",.,G/,S,."', ". . G . S ."),
        ('map = "S ,. ,/. ,G ,"', "S . . . G ."),
        ('map = "., , /S, G, "', ". . . S G ."),
        ('map = "S 1 1.0"\nlegend.1.wall = true', "S 1 +1"),
    ],
)
def test_a_world_file_is_read_as_written(saved, text, symbols):
    world = load_world(saved(text, "a.toml"))
    assert [world.cell(state).symbol for state in range(world.size)] == symbols.split()


def test_a_separator_after_every_row_of_a_world_file_is_no_column_of_floor(saved):
    with pytest.raises(WorldError, match="stray separator"):
        load_world(saved('map = """\n.,.,G,\nS,.,.,\n"""', "a.toml"))


def test_a_data_frames_head_is_no_row_of_codes(saved):
    with pytest.raises(WorldError, match=r"line 1.*labels"):
        load_world(saved("0,1,2,3\n0,0,1,3\n2,0,0,0"), legend="0=.,1=#,2=S,3=G")


def test_a_loop_of_links_is_explained(tmp_path):
    (loop := tmp_path / "loop.toml").symlink_to("loop.toml")
    with pytest.raises(WorldError, match="cannot read"):
        load_world(loop)


def test_a_moving_ai_map_is_a_shortest_path(saved):
    path = saved("type octile\r\nheight 3\r\nwidth 5\r\nmap\r\n.@G@.\r\nSTS@W\r\n...O.", "a.map")
    values = planners.solve(make(path, start=(0, 0), goal=(0, 2), slip=0)).values
    assert (values[0], values[4]) == (-6, -np.inf)
    with pytest.raises(WorldError, match=r"start \(1, 4\) is water, which blocks"):
        load_world(path, start=(1, 4), goal=(0, 2))


@pytest.mark.parametrize("name", ["map.pgm", "a.PNG", "maps/level1", "tiny.lay", "Book 1.xlsx"])
def test_a_file_of_another_kind_is_not_taken_for_rows(name):
    with pytest.raises(WorldError, match="looks like a file"):
        load_world(name)


@pytest.mark.parametrize(
    ("rows", "legend", "settings", "state", "expected"),
    [
        ("SA.", "reward = 5", {}, 0, (1, 5, False)),
        ("SA.", 'reward = 5, ending = "pit"', {}, 0, (1, 5, True)),
        ("SA.", "reward = 5, teleport = [0, 2]", {}, 0, (2, 5, False)),
        ("SA.", "reward = 5, teleport = [0, 0]", {"reward_on": "exit"}, 1, (0, 5, False)),
        ("SAA", "teleport = [0, 2]", {}, 0, (2, -0.1, False)),
        ("S../A..", "wind = [-3, 0]", {}, 3, (1, -0.1, False)),
        ("A#.S", "wind = [0, 1]", {"bump_reward": -2}, 0, (0, -2.1, False)),
        ("AP.S", "wind = [0, 1]", {}, 0, (2, -0.1, False)),
        ("SA.", "slip = { back = 1 }", {}, 1, (0, -0.1, False)),
    ],
)
def test_a_step_right_with_a_legend(saved, rows, legend, settings, state, expected):
    path = saved(f'slip = 0\nmap = "{rows}"\n[legend]\nA = {{ {legend} }}', "a.toml")
    assert make(path, **settings).unwrapped.P[state][2] == [(1, *expected)]


def test_a_version_1_file_opens_whole():
    world = load_world(Path(__file__).with_name("version-1.toml"))
    assert world.settings() == {
        "gamma": 0.95, "slip": {"left": 0.1, "stay": 0.05}, "living_reward": -0.5,
        "bump_reward": -2, "reward_on": "exit", "start": [1, 1], "moves": 4,
    }  # fmt: skip
    assert (world.name, world.description, world.source) == ("all", "Every key", "Bellman Grid")
    assert [world.cell(state) for state in range(1, 4)] == [
        Cell("A", reward=3, teleport="S"),
        Cell("w", wind=(1, -1), slip=Slip(0.25, 0.25)),
        Cell("G", reward=7, ending="goal"),
    ]
    assert world.cell(7) == Cell.terminal(-2.5)


numbers = st.floats(-1e6, 1e6)
slips = st.builds(Slip, *[st.floats(0, 0.25)] * 4)
symbols = st.sampled_from([*"AaFHgs01é/\\'=", "ice", "+1", "G", "P", "."])
kinds = st.one_of(
    st.sampled_from(list(STANDARD.values())),
    st.builds(Cell.terminal, numbers),
    st.builds(Cell, symbols, reward=numbers, ending=st.sampled_from([None, "goal", "pit"])),
    st.builds(Cell, symbols, teleport=st.just((0, 0))),
    st.builds(Cell, symbols, wind=st.tuples(*[st.integers(-2, 2)] * 2), slip=st.none() | slips),
)


@st.composite
def worlds(draw):
    others = draw(
        st.lists(kinds.filter(lambda c: c.symbol != "S"), max_size=5, unique_by=lambda c: c.symbol)
    )
    rows, cols = draw(st.tuples(*[st.integers(1, 4)] * 2))
    rest = draw(
        st.lists(st.integers(0, len(others)), min_size=rows * cols - 1, max_size=rows * cols - 1)
    )
    return World(
        np.reshape([0, *rest], (rows, cols)),
        (STANDARD["S"], *others),
        gamma=draw(st.floats(0, 1)),
        slip=draw(slips),
        living_reward=draw(numbers),
        reward_on=draw(st.sampled_from(["entry", "exit"])),
        start=draw(st.sampled_from([None, "random", (0, 0)])),
        name=draw(st.text(st.characters(codec="utf-8"), max_size=8)),
    )


@given(worlds())
def test_any_world_survives_saving(tmp_path, world):
    save_world(world, tmp_path / "world.toml")
    assert load_world(tmp_path / "world.toml") == world


fragments = [
    *'SGP.#01-+,;\t\n\r "e/=[]{}\0x',
    "map",
    'map = "S"\n',
    "legend",
    "slip",
    "1e999",
    "type a height 1 width 1 map\n",
]


@given(
    st.lists(st.sampled_from(fragments), max_size=12).map("".join) | st.text(),
    st.sampled_from(EXTENSIONS),
)
def test_any_text_gives_a_world_or_our_own_error(saved, text, extension):
    for source in (text, [text], saved(text.encode(errors="replace"), "fuzz" + extension)):
        with contextlib.suppress(WorldError):
            assert make(source).unwrapped.world.size > 0


@pytest.mark.parametrize("kind", ["maze", "rooms", "scatter"])
@pytest.mark.parametrize("size", ["1x2", "2", "1x30", "9x16", "40", "101"])
def test_the_best_policy_reaches_a_generated_goal(kind, size):
    world = load_world(f"{kind}:{size}:3")
    env = make(world, max_episode_steps=world.time_limit)
    assert planners.grade(env, planners.solve(env).policy).p_goal > 0.9


def test_a_layout_depends_on_its_own_seed_alone():
    assert (
        load_world("rooms:40x60:7")
        == gridworld_env.rooms((40, 60), 7)
        != gridworld_env.rooms((40, 60), 8)
    )
    with pytest.raises(WorldError, match="limit"):
        load_world("maze:5000")


@pytest.mark.parametrize(
    ("spec", "checksum"),
    [("maze:20x65:7", 336976019), ("rooms:40x60:7", 2402057063), ("scatter:30:1", 3994272309)],
)
def test_a_seed_keeps_its_layout(spec, checksum):
    assert zlib.crc32(load_world(spec).layout.tobytes()) == checksum


def test_a_maze_is_a_tree():
    floor = gridworld_env.maze(31, 2).per_state(lambda cell: not cell.wall).reshape(31, 31)
    links = (floor[1:] & floor[:-1]).sum() + (floor[:, 1:] & floor[:, :-1]).sum()
    assert links == floor.sum() - 1
    assert np.isfinite(planners.solve(make("maze:31:2", gamma=1)).values).all()

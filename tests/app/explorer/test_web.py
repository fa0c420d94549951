"""What the widget and the page are sent. tests/browser checks what a browser makes of it."""

import base64
import json
import re
import zlib
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest

import planners
from gridworld_env import load_world
from planners.app.explorer import page as pages
from planners.app.explorer.page import page
from planners.learners.registry import LEARNERS


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    budget = pages.Budget({"sweep": 5, "round": 2, "step": 1}, 2, 4)
    monkeypatch.setattr(pages, "BUDGETS", [(3600, budget)])


def unpacked(html):
    return json.loads(zlib.decompress(base64.b64decode(re.search(r'id="data">(.*?)<', html)[1])))


def markup(data, lines):
    """As page.js puts it together."""
    pairs = [zip(*(data["strings"][i] for i in line), strict=False) for line in lines]
    ends = [data["strings"][parts][-1] for parts, _ in lines]
    return "".join("".join(map("".join, each)) + end for each, end in zip(pairs, ends, strict=True))


def test_the_widget_answers_events_with_frames():
    widget = planners.app.widget("lesson")
    widget.receive([["press", "v"], *[["press", "."]] * 3, ["click", 4]])
    assert "sweep 3" in widget.frame["caption"]
    assert widget.frame["working"].endswith("= 0.428</p>")
    assert ">0.43<" in widget.board["svg"]
    widget.receive([["enter", "gamma", "0.5"], ["press", "w"], ["click", 0], ["drag", 1]])
    assert (widget.world.gamma, widget.world.cell(1).wall, widget.world.source) == (0.5, True, "")


@pytest.mark.parametrize("keys", ["o", "n", "v", "i.", "qe", "l.", "5e", "9."])
def test_a_frame_is_strict_json_even_with_infinite_values(keys):
    widget = planners.app.widget("S.G#.", gamma=1)
    widget.receive([*(["press", key] for key in keys), ["wait", 0.1], ["click", 4]])
    assert not widget.frame["failed"]
    json.dumps([widget.frame, widget.board], allow_nan=False)


def test_a_large_map_is_whole_at_first_and_zooms_to_the_selected_cell():
    widget = planners.app.widget("rooms:40")
    assert (widget.frame["whole"], widget.board["layout"]["bounds"]) == (True, [0, 40, 0, 40])
    for cell, bounds in (
        ((20, 1), [8, 33, 0, 25]),
        ((31, 3), [8, 33, 0, 25]),
        ((32, 3), [15, 40, 0, 25]),
    ):
        widget.receive([["press", "+"], ["select", 40 * cell[0] + cell[1]]])
        assert widget.board["layout"]["bounds"] == bounds
    assert len(re.findall(r">0\.\d+<", widget.board["svg"])) > 400


def test_the_widget_takes_an_env():
    env = gym.make("BellmanGrid-v0", world="cliff", slip=0.1)
    assert planners.app.widget(env).world == env.unwrapped.world


def test_the_page_holds_each_sweep_and_each_learner_and_fetches_nothing(run):
    assert run("explore", "S.G", "--slip", 0, "--gamma", 0.5, "--html", "a.html")[0] == 0
    html = Path("a.html").read_text("utf-8")
    data = unpacked(html)
    equations = [markup(data, frame["equations"][0]) for frame in data["modes"]["v"]["frames"]]
    totals = [re.search(r"right</th>.*?= (.*?)<", equation)[1] for equation in equations[1:]]
    assert totals == ["−0.100", "0.400", "0.400"]
    labels = {button["label"] for group in data["controls"] for button in group["buttons"]}
    assert labels > {kind.title for kind in LEARNERS.values()}
    assert set(re.findall(r"\w+://[^\"]+", html)) == {"http://www.w3.org/2000/svg"}


@pytest.mark.parametrize(
    ("key", "name"), [("td with traces", "TD"), ("sarsa with traces", "SARSA")]
)
def test_a_learner_with_traces_begins_afresh_under_its_own_name(key, name):
    data = unpacked(page(load_world("S.G")))
    view = data["modes"][key]["frames"][0]["views"][data["modes"][key]["view"]]
    assert view["caption"].startswith(f"{name}(λ = 0.8), episode 1, step 0")
    assert not re.search(r">−?\d*\.\d*[1-9]", markup(data, view["svg"]))


def test_a_worlds_words_stay_text_on_the_page():
    words = "</title></script><img src=x> $script"
    html = page(replace(load_world("SG", slip=0), name=words, description=words, source=words))
    assert "<img" not in html
    assert html.count("&lt;img src=x&gt; $script") == 4


def test_a_page_that_is_too_large_is_made_again_with_fewer_frames(monkeypatch):
    world, fewer = load_world("S..G"), pages.Budget({"sweep": 1, "round": 1, "step": 1}, 99, 1)
    size = len(re.search(r'id="data">(.*?)<', page(world))[1])
    monkeypatch.setattr(pages, "BUDGETS", [*pages.BUDGETS, (3600, fewer)])
    for most, frames in (size, 4), (size - 1, 2):
        monkeypatch.setattr(pages, "MOST_BYTES", most)
        assert len(unpacked(page(world))["modes"]["td with traces"]["frames"]) == frames


def test_sweeps_that_never_converge_are_thinned_and_keep_their_numbers(monkeypatch):
    monkeypatch.setattr(pages, "LAST_SWEEP", 50)
    frames = unpacked(page(load_world(".G#.", gamma=1, slip=0)))["modes"]["v"]["frames"]
    assert [frame["number"] for frame in frames] == [0, 1, 2, 3, 4, 5, 10, 20, 40, 50]
    assert all(f"sweep {f['number']}:" in f["views"]["1"]["caption"] for f in frames)


@pytest.mark.parametrize(
    ("world", "words"),
    [(["rooms:21"], "holds 400"), (["classic", "--living-reward", 1], "try a lower gamma")],
)
def test_a_world_that_makes_no_page_is_refused(run, world, words):
    status, _, errors = run("explore", *world, "--html", "a.html")
    assert (status, words in errors, list(Path().iterdir())) == (2, True, [])

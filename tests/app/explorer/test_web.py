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
    monkeypatch.setattr(pages, "BUDGETS", {3600: pages.Budget(5, 2, 1, 2, 1, 10)})


def unpacked(html):
    return json.loads(zlib.decompress(base64.b64decode(re.search(r'id="data">(.*?)<', html)[1])))


def test_the_widget_answers_events_with_frames():
    widget = planners.app.widget("lesson")
    widget.receive([["press", "v"], *[["press", "."]] * 3, ["click", 4]])
    assert "sweep 3" in widget.frame["caption"]
    assert widget.frame["working"]["verdict"].endswith("= 0.428")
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
    numbers = [data["strings"][frame["equations"][3]] for frame in data["modes"]["v"]["frames"]]
    assert [cells.split()[2] for cells in numbers[1:]] == ["-0.100", "0.400", "0.400"]  # Q(right)
    labels = {button["label"] for group in data["controls"] for button in group["buttons"]}
    assert labels > {kind.title for kind in LEARNERS.values()}
    assert set(re.findall(r"\w+://[^\"]+", html)) == {"http://www.w3.org/2000/svg"}


def test_a_worlds_words_stay_text_on_the_page():
    words = "</title></script><img src=x> $script"
    html = page(replace(load_world("SG", slip=0), name=words, description=words, source=words))
    assert "<img" not in html
    assert html.count("&lt;img src=x&gt; $script") == 4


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

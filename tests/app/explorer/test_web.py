"""What the widget and the page are sent. tests/browser checks what a browser makes of it."""

import base64
import gzip
import json
import re
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest

import planners
from gridworld_env import load_world
from planners.app.explorer.web.page import page


def steps_of(html, mode):
    data = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])
    return [json.loads(gzip.decompress(base64.b64decode(step))) for step in data["modes"][mode]]


def test_the_widget_answers_events_with_frames():
    widget = planners.app.widget("lesson")
    widget.receive([["press", "v"], *[["press", "."]] * 3, ["click", 4]])
    assert "sweep 3" in widget.frame["caption"]
    assert widget.frame["working"]["verdict"].endswith("= 0.428")
    assert ">0.43<" in widget.board["svg"]
    widget.receive([["enter", "gamma", "0.5"], ["press", "w"], ["click", 0], ["drag", 1]])
    assert (widget.world.gamma, widget.world.cell(1).wall, widget.world.source) == (0.5, True, "")


@pytest.mark.parametrize("keys", ["o", "n", "v", "i.", "qe", "l."])
def test_a_frame_is_strict_json_even_with_infinite_values(keys):
    widget = planners.app.widget("S.G#.", gamma=1)
    widget.receive([*(["press", key] for key in keys), ["wait", 0.1], ["click", 4]])
    assert not widget.frame["failed"]
    json.dumps([widget.frame, widget.board], allow_nan=False)


def test_the_widget_takes_an_env():
    env = gym.make("BellmanGrid-v0", world="cliff", slip=0.1)
    assert planners.app.widget(env).world == env.unwrapped.world


def test_the_page_holds_each_sweep_and_each_cells_equation(run):
    assert run("explore", "S.G", "--slip", 0, "--gamma", 0.5, "--html", "a.html")[0] == 0
    html = Path("a.html").read_text("utf-8")
    verdicts = [step["workings"][0]["verdict"] for step in steps_of(html, "v")]
    assert [verdict[-6:] for verdict in verdicts] == ["", "-0.100", " 0.400", " 0.400"]
    assert re.findall(r"https?://[^\"]+", html).count("http://www.w3.org/2000/svg") == html.count(
        "://"
    )


def test_a_worlds_words_stay_text_on_the_page():
    words = "</title></script><img src=x> $script"
    html = page(replace(load_world("SG", slip=0), name=words, description=words, source=words))
    assert "<img" not in html
    assert html.count("&lt;img src=x&gt; $script") == 4


def test_sweeps_that_never_settle_are_thinned_and_end():
    steps = steps_of(page(load_world("S", gamma=1, slip=0)), "v")
    numbers = [int(re.search(r"\d+", step["views"]["1"]["caption"])[0]) for step in steps]
    assert (numbers[:51], len(numbers) < 80) == (list(range(51)), True)


def test_a_world_too_large_for_a_page_is_refused(run):
    status, _, errors = run("explore", "rooms:21", "--html", "a.html")
    assert (status, "holds 400" in errors, list(Path().iterdir())) == (2, True, [])

import csv
import re
from math import inf
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from gridworld_env import load_world
from planners import Learned
from planners.app.experiments.charts import medians, pooled, sparkline
from planners.app.experiments.runs import curves_of
from planners.app.study.parameters import env_of
from planners.app.study.yardstick import Yardstick
from planners.learners.records import Checkpoint
from planners.learners.registry import LEARNERS


def test_the_cliff_gives_the_books_figure(run, monkeypatch):
    """In Example 6.6 SARSA settles near -25 an episode, and Q-learning near -50."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a, **k: (figures.append(a[0]), save(*a, **k)))
    words = "cliff --learner sarsa,q_learning --episodes 500 --alpha 0.5 --constant-epsilon"
    status, out, _ = run("learn", *words.split(), "--seeds", 3, "--plot", "cliff.png")
    rewards, regrets = figures[0].axes
    sarsa, q_learning = (line.get_ydata()[-20:].mean() for line in rewards.lines)
    assert (status, rewards.get_xlabel(), rewards.lines[0].get_xdata()[-1]) == (0, "Episodes", 500)
    assert -150 < rewards.get_ylim()[0] < -60 < q_learning < -38 < sarsa < -18
    assert rewards.lines[0].get_ydata()[8:12].mean() > -60  # epsilon is 0.1 from the first episode
    assert all(np.isfinite(line.get_ydata()).all() for line in regrets.lines)  # so none is broken
    assert "∞" in [label.get_text() for label in regrets.get_yticklabels()]
    assert re.search(r"\nq_learning +∞[∞▁-█]{49} +0\.0000", out)


def test_the_results_do_not_depend_on_the_use_of_other_processes(run, monkeypatch):
    """The second time, the command takes no run for itself."""
    words = "learn", "intro", "--learner", "td,sarsa", "--steps", 500, "--seeds", 2
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    here = run(*words)[:2]
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr("concurrent.futures.Future.cancel", lambda future: False)
    assert run(*words)[:2] == here


def test_dyna_has_time_to_find_the_goal_of_its_maze(run):
    """The start is worth 0.95 ** 13, and each detour of two steps loses a tenth of that."""
    words = "dyna --learner dyna_q --planning 50 --episodes 10 --alpha 0.1 --constant-epsilon"
    out = run("learn", *words.split(), "--seeds", 3)[1]
    assert float(re.search(r"\ndyna_q +[▁-█]+ +(\S+)", out)[1]) < 0.1 * 0.95**13
    assert "The time limit of 1,000 steps cut off" in out


@pytest.mark.parametrize(("limit", "cut_off"), [(2, 4), (3, 0)])
def test_an_episode_that_terminates_in_its_last_step_is_not_cut_off(run, limit, cut_off):
    words = f"S..G --slip 0 --learner td --policy optimal --episodes 4 --max-episode-steps {limit}"
    out = run("learn", *words.split(), "--seeds", 1)[1]
    assert f"The time limit of {limit} steps cut off {cut_off} of 4 episodes." in out
    _, out, err = run("sweep", *words.split(), "--workers", 1)
    (row,) = csv.DictReader(out.splitlines())
    assert (row["max_episode_steps"], row["episodes_cut_off"]) == (str(limit), str(cut_off))
    assert ("cut off 4 episodes" in err) == bool(cut_off)


def test_a_plot_for_print_is_grey(run):
    words = "S.G --learner sarsa,td --steps 200 --seeds 1 --plot a.png --style print"
    assert run("learn", *words.split())[0] == 0
    assert np.ptp(np.array(Image.open("a.png").convert("RGB")), axis=2).max() == 0


def test_a_given_policys_values_are_learned(run):
    Path("p.txt").write_text("→ → → G")
    words = "S..G --slip 0 --living-reward 0 --policy p.txt --episodes 3 --alpha 1 --seeds 1"
    out = run("learn", *words.split())[1]
    assert len(re.findall(r"0\.810* +0\.90* +1\.0*", out)) == 3  # exact, monte_carlo and td
    assert re.findall(r"\n(\w+) +[▁-█]+ +0\.0000", out) == ["monte_carlo", "td"]


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_and_option_in_the_registry_is_offered(run, learner):
    words = []
    for name, option in LEARNERS[learner].options.items():
        is_flag = isinstance(option.default, bool)
        words += [f"--{name.replace('_', '-')}", *([] if is_flag else [option.default])]
    status, out, _ = run("learn", "S.G", "--learner", learner, "--steps", 60, "--seeds", 1, *words)
    assert (status, f"\n{learner} " in out) == (0, True)


def test_a_trial_places_regrets_and_episodes_in_steps():
    env = env_of(load_world("S.G", slip=0, gamma=1))
    left, right = np.zeros(3, int), np.full(3, 2)
    history = [Checkpoint(10, left), Checkpoint(20, left), Checkpoint(30, right)]
    learned = Learned(None, right, history, [1.0, 3.0, 7.0], [4, 10, 21])
    curves = curves_of(learned, Yardstick(env, 100), by_episode=False)
    assert curves == {"errors": {10: inf, 20: inf, 30: 0}, "rewards": {10: 2, 30: 7}}
    a, b = [{"y": {10: inf, 30: 1.0}}, {"y": {10: 0.0, 30: 0.0}}], [{"y": {20: 0.0}}]
    curves = {"a": pooled(a, "y"), "b": pooled(b, "y")}
    assert [sparkline(ys) for ys in medians(curves).values()] == ["∞ ▅", " ▁ "]


def test_the_usual_learners_learn_a_model(run):
    out = run("learn", "student", "--steps", 3000, "--seeds", 1)[1]
    assert re.search(r"\nphone +quit +quit +quit", out)
    assert len(re.findall(r"▁ +0\.0000 +0\.0000", out)) == 3

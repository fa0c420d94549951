"""The explorer's state, driven through the controls that every front end shares."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import planners
from gridworld_env import BellmanGridEnv, load_world
from gridworld_env.render.marks import Lines, Texts
from planners.app.explorer import controls, stages
from planners.app.explorer.chart import COLOURS, charts
from planners.app.explorer.session import Session
from planners.learners.registry import LEARNERS


class User(Session):
    def __init__(self, world, **settings):
        super().__init__(load_world(world, **settings))

    def press(self, *keys):
        for key in keys:
            controls.press(self, key)

    def wait(self):
        while self.playing or self.skipping:
            self.pass_time(2, idle=False)

    @property
    def stage(self):
        return self.shown().stage

    @property
    def map(self):
        return "".join(self.world.cell(state).symbol for state in range(self.world.size))


@pytest.mark.parametrize("kept", [stages.KEPT_BYTES, 0])
def test_value_iteration_forward_and_back(kept, monkeypatch):
    monkeypatch.setattr(stages, "KEPT_BYTES", kept)
    user = User("lesson")
    user.press(*"v...")
    assert user.stage.values[4] == pytest.approx(0.4284)
    user.press(*"..,,,")
    assert user.stage.values[[1, 4]] == pytest.approx((0.72, 0))


@pytest.mark.parametrize(("key", "ending"), [("v", "converged"), ("i", "it is optimal")])
def test_playing_runs_to_the_optimum(key, ending):
    user = User("classic")
    user.press(key, "space")
    user.wait()
    assert ending in user.stage.caption
    assert user.stage.values[8] == pytest.approx(0.745308, abs=1e-5)


def test_a_colour_means_one_value_from_sweep_to_sweep():
    user, scales = User("lesson"), set()
    for key in "v.....":
        user.press(key)
        scales.add(user.shown().scale)
    assert len(scales) == 1


def test_policy_iteration_evaluates_and_improves_in_turn():
    user = User("S..G", slip=0, gamma=0.5, living_reward=0)
    user.press("i")
    assert (user.stage.values, user.stage.policy.tolist()) == (None, [0] * 4)
    story = []
    for _ in range(7):
        user.press(".")
        stage = user.stage
        story.append((stage.values[:3].tolist(), stage.policy[:3].tolist(), list(stage.marked)))
    assert story == [
        ([0, 0, 0], [0, 0, 0], [2]),
        ([0, 0, 0], [0, 0, 2], [2]),
        ([0, 0, 1], [0, 0, 2], [1]),
        ([0, 0, 1], [0, 2, 2], [1]),
        ([0, 0.5, 1], [0, 2, 2], [0]),
        ([0, 0.5, 1], [2, 2, 2], [0]),
        ([0.25, 0.5, 1], [2, 2, 2], []),
    ]


def test_policy_iteration_takes_the_librarys_rounds_and_gives_the_reason_for_each_change():
    user = User("rooms:8", gamma=0.9)
    user.press("i")
    assert "always left." in user.stage.caption
    rounds = list(planners.policy_rounds(user.stages.env))
    for this, following in pairwise(rounds):
        user.press(".", ".")
        assert user.stage.policy.tolist() == following.policy.tolist()
        for state in user.stage.marked:
            controls.select(user, state)
            pattern = r"changes from (\w+) to (\w+), since Q\(\2\) = (\S+) beats Q\(\1\) = (\S+)\."
            old, new, better, worse = re.search(pattern, user.working().verdict).groups()
            actions = [user.world.actions[each.policy[state]].name for each in (this, following)]
            assert ([old, new], float(better) > float(worse)) == (actions, True)
    assert len(rounds) > 2


def test_with_no_discount_the_first_policy_is_made_to_end():
    user = User("corners")
    user.press("i")
    assert "except where that would never end" in user.stage.caption
    user.press(".")
    assert np.isfinite(user.stage.values).all()


def test_a_very_poor_first_policy_does_not_flatten_the_later_colours():
    user = User("cliff", gamma=0.999, slip=0.1)
    user.press("i", ".")
    assert user.shown().scale.low < -900
    user.press("space")
    user.wait()
    assert user.shown().scale.low > -30


def test_visits_are_those_of_the_arrows_that_are_drawn():
    user = User("S./.G", slip=0, gamma=1)
    user.press(*"v..4")
    assert user.stage.arrows[0].tolist() == [False, True, True, False]
    assert user.stage.visits[:3] == pytest.approx([1, 0.5, 0.5])


def test_a_stop_short_of_the_optimum_is_not_called_optimal():
    user = User("P/S/P", gamma=1, living_reward=0, slip=0)
    user.press("i", "space")
    user.wait()
    assert ("it is optimal" in user.stage.caption) == (user.stage.values[1] == 0)


def test_the_plan_and_the_policy_are_compared():
    user = User("lesson", gamma=0.99, start=(1, 1))
    user.press("n")
    plan, _, best = user.stage.caption.partition("Optimal")
    assert ("pit 12.3%" in plan, "pit 0.0%" in best) == (True, True)


def test_ticks_mark_where_the_policy_changes():
    ticks = User("classic").ticks
    ticks.work(60)
    assert len(ticks.found["living_reward"]) == 8
    assert ticks.found["living_reward"][0] == pytest.approx(-1.649707, abs=1e-6)


def test_steering_shows_what_a_move_cost():
    user = User("cliff")
    user.press("right")
    assert "sent back to the start. That cost 100 against up" in user.notice
    user.press("up")
    assert (user.agent.state, "A best move" in user.notice) == (24, True)
    user.press("a")
    for _ in range(12):
        user.pass_time(user.beat, idle=False)
    assert "Reached the goal" in user.notice


@pytest.mark.parametrize(
    ("moves", "arrivals"),
    [(4, [1, None, None, None]), (5, [1, None, None, 4]), (8, [1, 0, 8, None]), (9, [1, 0, 8, 4])],
)
def test_keys_steer_by_the_moves_that_the_world_has(moves, arrivals):
    for key, arrival in zip(["up", "home", "[3]", "h"], arrivals, strict=True):
        user = User("..G/.S./...", slip=0, moves=moves)
        user.press(key)
        assert (user.agent and user.agent.state) == arrival
    assert len(user.working().rows) == moves


@pytest.mark.parametrize("text", ["1.5", "high", "", "nan", "1/0"])
@pytest.mark.parametrize("name", ["gamma", "slip", "alpha"])
def test_a_typed_value_that_will_not_do_changes_nothing(name, text):
    user = User("intro")
    user.press("q")
    controls.enter(user, name, text)
    assert user.refused
    assert (user.world, user.rates["alpha"]) == (load_world("intro"), 0.5)


@pytest.mark.parametrize(
    ("mode", "name", "text", "words"),
    [
        ("o", "slip", "20", "slip is 20; give a number from 0 to 1"),
        ("o", "living_reward", "1e200", "living reward is 1e+200"),
        ("6", "n", "2.5", "n is 2.5; give a whole number"),
        ("9", "planning", "1000000", "at most 1,000"),
    ],
)
def test_a_message_has_the_words_and_numbers_that_were_typed(mode, name, text, words):
    user = User("intro")
    user.press(mode)
    controls.enter(user, name, text)
    assert words in user.notice


def test_a_message_advises_only_what_the_explorer_offers():
    caption = User("classic", living_reward=0.1).shown().caption
    assert caption.endswith("; try a lower gamma.")
    assert "horizon" not in caption


def test_typed_values_are_exact_and_may_pass_the_sliders_end():
    user = User("classic")
    controls.enter(user, "gamma", " 0.98765 ")
    controls.enter(user, "living_reward", "−30")
    assert (user.world.gamma, user.world.living_reward) == (0.98765, -30)
    assert not user.editor.unsaved


def test_a_goals_reward_can_be_typed_before_or_after_painting(tmp_path):
    user = User("..S..", slip=0, gamma=1, living_reward=-1)
    controls.enter(user, "reward", "7")
    controls.click(user, 0)
    controls.click(user, 4)
    controls.enter(user, "reward", "-2.5")
    assert user.stage.values.tolist() == [0, 7, 6, 5, 0]
    assert user.world.cell(4).ending == "goal"
    user.editor.save(tmp_path / "a.toml")
    assert load_world(tmp_path / "a.toml") == user.editor.result("a")
    user.press("z")
    assert user.world.cell(4).reward == 7


@pytest.mark.parametrize(("first", "brush"), ["gp", "pg", "pp"])
def test_after_a_brush_is_picked_a_typed_reward_is_that_brushs(first, brush):
    user = User("S...")
    user.press(first)
    controls.click(user, 1)
    before = user.world.cell(1)
    user.press(brush)
    controls.enter(user, "reward", "-5")
    controls.click(user, 3)
    assert user.world.cell(1) == before
    assert (user.world.cell(3).ending[0], user.world.cell(3).reward) == (brush, -5)


def test_the_start_can_be_moved_when_teleports_lead_to_it():
    user = User("cliff")
    user.press("s")
    controls.click(user, 25)
    user.press("down")
    assert (user.map.count("S"), user.agent.state, "cost 100" in user.notice) == (1, 25, True)


def test_only_an_unchanged_world_keeps_its_description_and_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user = User("classic")
    user.press("w")
    controls.click(user, 0)
    user.editor.save(Path("painted.toml"))
    user.press("z")
    user.editor.save(Path("same.toml"))
    painted = load_world("painted.toml")
    assert (painted.name, painted.description, painted.source) == ("painted", "", "")
    assert load_world("same.toml") == load_world("classic")


def test_a_world_with_no_start_is_shown_and_can_be_given_one():
    user = User("...G", slip=0, gamma=0.5, living_reward=0)
    for key in "nvi":
        user.press(key, ".")
        assert user.stage
    user.press("q", ".", "up")
    assert "no start" in user.shown().caption
    user.press("s")
    controls.click(user, 0)
    user.press("o")
    assert "worth 0.2500" in user.stage.caption


def test_each_update_of_q_learning_is_shown_with_its_numbers():
    user = User("S.G", slip=0, gamma=0.9, living_reward=-0.2)
    user.press("q", "right", "right")
    assert user.stage.q[:2, 2].tolist() == [-0.1, 0.5]
    assert "Reached the goal" in user.notice
    user.press("right")  # only brings the agent back
    assert (user.agent.state, user.stage.q[0, 2]) == (0, -0.1)
    controls.enter(user, "alpha", "0.2")
    user.press("right")
    assert user.working().rows == [
        ["target, with best Q in 0,1", "-0.2 + 0.9 × 0.500", "= 0.250"],
        ["new Q, right in 0,0", "-0.100 + 0.2 × (0.250 - (-0.100))", "= -0.030"],
    ]
    assert (user.stage.q[0, 2], user.stage.marked) == (pytest.approx(-0.03), [0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in LEARNERS),
        ("td", {"n": 3}),
        ("td", {"n": 6}),
        ("td", {"trace": 0.9, "accumulate": True}),
        ("sarsa", {"trace": 0.9}),
    ],
    ids=str,
)
@pytest.mark.parametrize(("world", "alpha"), [("classic", "0.5"), ("cliff", "1/3")])
def test_every_line_of_every_learner_adds_up_and_leads_to_the_grid(name, options, world, alpha):
    user, causes = User(world, gamma=0.9), set()
    user.press(controls.MODE_KEYS[name])
    controls.enter(user, "alpha", alpha)
    for option, value in options.items():
        user.set_option(option, value)
    for _ in range(30):
        user.press(".")
        stage = user.stage
        for state in {*stage.marked, *stage.planned, *np.flatnonzero(stage.visits)}:
            latest = {}
            for label, terms, total in stage.explain(int(state)).rows:
                causes.add(label.split()[0].strip(","))
                exactly = re.sub(r"[\d.]+(e[-+]\d+)?", r"Fraction('\g<0>')", terms)
                by_hand = eval(exactly.replace("×", "*").replace("^", "**"), {"Fraction": Fraction})
                half_a_digit = Fraction(10) ** Decimal(total[2:]).as_tuple().exponent / 2
                assert abs(by_hand - Fraction(total[2:])) <= half_a_digit, (terms, total)
                if not label.startswith("target"):
                    entry = re.search(r"(?:, (\w+))? in (\d+),(\d+)", label).groups()
                    latest[entry] = float(total[2:]), float(half_a_digit) * 1.001
            for (action, row, col), (total, slack) in latest.items():
                cell = user.world.state((int(row), int(col)))
                actions = [each.name for each in user.world.actions]
                number = stage.q[cell, actions.index(action)] if action else stage.values[cell]
                assert total == pytest.approx(number, abs=slack)
    assert ("target" in causes) == ("alpha" in LEARNERS[name].rates)
    assert ("planned" in causes, "by" in causes) == (name == "dyna_q", "trace" in options)


def test_dyna_shows_each_planned_update_or_else_the_last():
    user = User("cliff")
    user.press("9", "up")
    totals = [float(row[-1][2:]) for row in user.working().rows[1:]]
    assert totals == pytest.approx([0.5**n - 1 for n in range(1, 7)], abs=0.00051)
    user.press("r")
    controls.enter(user, "planning", "8")
    user.press("up")
    assert user.working().rows[2:] == [
        ["last planned, up in 3,0", "-0.996 + 0.5 × (-1.000 - (-0.996))", "= -0.998"]
    ]


def test_double_q_learning_says_that_the_grid_is_a_mean():
    user = User("cliff")
    user.press("8", "up")
    assert "mean of its two tables" in user.stage.caption
    assert user.working().rows[-1][1:] == ["(-0.500 + 0.000) / 2", "= -0.250"]


def test_the_learned_model_says_when_it_was_solved_again():
    user, said = User("cliff"), set()
    user.press("b")
    for _ in range(12):
        before = user.stage.q
        user.press(".")
        said.add(solved := "solved its model again" in user.notice)
        assert solved or np.array_equal(before, user.stage.q)
    assert said == {True, False}


@pytest.mark.parametrize("key", "vi")
def test_play_at_the_last_step_begins_again(key):
    user = User("intro")
    user.press(key, "space")
    user.wait()
    user.press("space")
    assert (user.playing, user.stage.number) == (True, 0)


def test_a_gamma_near_1_is_not_shown_as_1():
    groups = controls.controls(User("intro", gamma=0.9999999))
    assert [each.text for each in groups if getattr(each, "name", "") == "gamma"] == ["0.9999999"]


@pytest.mark.parametrize(
    ("keys", "shown", "hidden"),
    [
        ("o", {"Watch it act", "gamma"}, {"Next", "epsilon", "Remove", "reward of new goals"}),
        ("v", {"Back", "Next"}, {"Reset", "+100"}),
        ("qg", {"Reset", "+100", "epsilon", "reward of new goals"}, {"Back", "Watch it act"}),
    ],
)
def test_only_the_controls_of_the_present_mode_are_shown(keys, shown, hidden):
    user = User("intro")
    user.press(*keys)
    groups = [group for group in controls.controls(user) if group.place != "hidden"]
    labels = {each.label for group in groups for each in getattr(group, "buttons", [group])}
    assert (labels >= shown, labels & hidden) == (True, set())


def test_a_trace_carries_an_error_back_along_the_episode():
    user = User("S..G", slip=0, gamma=1, living_reward=0)
    user.press("6")
    controls.enter(user, "trace", "0.5")
    user.press("right", "right", "right")
    assert user.stage.traces.tolist() == [0.25, 0.5, 1, 0]
    assert user.stage.values.tolist() == [0.125, 0.25, 0.5, 0]
    assert user.working().rows[-1] == [
        "by trace in 0,0",
        "0.000 + 0.5 × 0.250 × (1.000 - 0.000)",
        "= 0.125",
    ]


def test_options_that_do_not_go_together_change_nothing():
    user = User("intro")
    user.press("6")
    controls.enter(user, "n", "2")
    controls.enter(user, "trace", "0.5")
    assert (user.refused, user.options["td"]["trace"], bool(user.stage)) == (True, 0, True)


def test_a_learner_of_values_is_charted_by_its_error_against_the_exact_values():
    user = User("S.G", slip=0, gamma=1, living_reward=-1)  # exactly, the values are 0 and 1
    user.press("6")
    controls.enter(user, "epsilon", "0")
    user.press(".", ".")
    assert user.stage.values.tolist() == [-0.5, 0.5, 0]
    (chart,) = charts(user.runs, True)
    assert chart.series["td"] == pytest.approx([0.5])
    assert user.working().verdict == "Cell (0, 0): V so far -0.5; the exact value is 0"


def test_what_is_learned_outlasts_painting_and_other_modes_until_it_is_reset():
    user = User("S.G/...", slip=0)
    user.press("q", "right", "right", "l", "o", "w")
    controls.click(user, 3)
    user.press("q")
    assert (user.stage.q[1, 2], user.agent.state) == (0.5, 0)
    user.press("r")
    assert not user.stage.q.any()


def test_on_the_cliff_sarsa_earns_more_and_q_learning_finds_the_optimum():
    user = User("cliff")
    for key in "ql":
        user.press(key, *"mmmm")
        user.wait()
    greedy, careful = user.runs["q_learning"], user.runs["sarsa"]
    assert len(greedy.rewards) == len(careful.errors) == 400
    assert greedy.errors[-1] == 0 < careful.errors[-1]
    assert np.mean(careful.rewards[200:]) > np.mean(greedy.rewards[200:])
    # SARSA's Q lies below the optimum's nearly everywhere, and must not all get one colour.
    assert np.mean(user.stage.q[:37] < user.shown().scale.low) < 0.25
    assert careful.errors[-1] == planners.grade(BellmanGridEnv("cliff"), q=user.stage.q).regret


def test_the_chart_draws_each_episode_at_its_height():
    user = User("intro")
    user.press("q", "up")
    run = user.runs["q_learning"]
    run.rewards, run.errors = [-4.0, 0.0, -5.0], [np.inf, 0.0, 3.0]
    drawn = charts(user.runs, False)
    assert drawn[0].series["q_learning"].tolist() == [-4, -2, -3]  # the mean that its title names
    marks = [mark for chart in drawn for mark in chart.marks((0, 0, 300, 200), 12)]
    rewards, regrets = (
        mark.ends[:, 1, 1]
        for mark in marks
        if isinstance(mark, Lines) and mark.colour == COLOURS["q_learning"]
    )
    labels = {(mark.words[0], mark.places[0, 1]) for mark in marks if isinstance(mark, Texts)}
    assert {("−4", rewards[0]), ("−2", rewards[1])} <= labels
    assert rewards[1] < rewards[2] == pytest.approx(rewards[:2].mean())
    assert {("3.75", regrets[0]), ("0", regrets[1])} <= labels
    assert regrets[2] == pytest.approx(np.interp(3, (0, 3.75), regrets[1::-1]))
    assert {words for words, _ in labels} & {"or more", "or less"} == {"or more"}

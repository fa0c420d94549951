"""Each proof is given wrong values. Whatever bound it then states must cover their error."""

from copy import deepcopy
from fractions import Fraction
from itertools import permutations

import exact
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import planners
from planners.certify.acyclic import acyclic_verdict
from planners.certify.choices import Choices
from planners.certify.collapsed import Collapsed
from planners.certify.gain import Endless, GainBracket
from planners.certify.margins import bounds_by_plateaus
from planners.certify.residual import Backup, ResidualProof
from planners.certify.soft import Advantages, contraction_bound
from planners.certify.verdict import Tolerance
from planners.engine.chains import Chain
from planners.engine.linear import LinearSystem
from planners.engine.margins import MarginSearch, bounds_by_steps, exact_margin
from planners.models.policies import state_temperatures

LOOSE = Tolerance(100.0, 0.0)  # so that a proof states a bound where it otherwise would give up
NOISE = 1e-30  # of the reference at gamma 1
some = settings(max_examples=settings().max_examples // 2)
models = exact.models(huge=(0, 0, 0, -1e5))
gammas = st.sampled_from([0.5, 0.99, 0.999, 1, 1])


def near_problems(P, gamma):
    """Another gamma, each row left out, and each self-loop taken for a stop."""
    yield P, gamma * (1 - 1e-5)
    for state, menu in P.items():
        for action, outcomes in menu.items():
            if len(menu) > 1:
                del (fewer := deepcopy(P))[state][action]
                yield fewer, gamma
            if any(arrival == state and not ended for _, arrival, _, ended in outcomes):
                stopping = deepcopy(P)
                stopping[state][action] = [
                    (p, t, r, end or t == state) for p, t, r, end in outcomes
                ]
                yield stopping, gamma


def candidates(P, gamma, answer=exact.optimum):
    """The right values; those, off by twice the tolerance in one state; those of near problems."""
    right = exact.as_floats(answer(P, gamma))
    yield right
    for off in (*np.eye(len(P)), *-np.eye(len(P))):
        yield right + 2 * Tolerance().for_each(right) * off
    for near in near_problems(P, gamma):
        yield exact.as_floats(answer(*near))


def by_residual(mdp, gamma, tolerance, values):
    proof = ResidualProof(mdp, gamma, tolerance)
    yield proof.verdict(Backup.of(mdp, values, gamma)).bounds


def by_induction(mdp, gamma, tolerance, values):
    for order in permutations(range(mdp.n_states)):
        yield acyclic_verdict(mdp, gamma, tolerance, values, np.array(order, np.uint32)).bounds


def by_one_margin(mdp, gamma, tolerance, values):
    if np.isfinite(values).all():  # with no end component merged
        yield bounds_by_steps(Choices.of(mdp, gamma), values, tolerance.for_each(values))[0]


def by_margins(mdp, gamma, tolerance, values):
    try:
        yield MarginSearch(mdp, Choices.of(mdp, gamma), gamma, tolerance).verdict(values).bounds
    except planners.ModelError:
        assert gamma == 1


def by_plateaus_with_wrong_hints(mdp, gamma, tolerance, values):
    """The potential is noise, the policy is each state's first action, and a margin is halved."""
    rng = np.random.default_rng(0)
    try:
        whole = Choices.of(mdp, gamma)
        collapsed = Collapsed(mdp, whole, gamma, lambda _: 1.0 * rng.integers(3, size=len(values)))
        if not collapsed.fits(values):
            return
        model, tops = collapsed.model, collapsed.gathered(values)
        for policy in (model.best_rows(0 * model.reward), model.best_rows(model.q_values(tops))):
            for search in (exact_margin, lambda *given: exact_margin(*given) / 2):
                allowed = tolerance.for_each(tops)
                bounds = bounds_by_plateaus(model, policy, tops, allowed, search)
                yield collapsed.verdict(values, tolerance, bounds, model.reward < np.inf).bounds
    except planners.ModelError:
        assert gamma == 1


@pytest.mark.parametrize(
    "proof", [by_residual, by_induction, by_one_margin, by_margins, by_plateaus_with_wrong_hints]
)
def test_a_proof_of_the_optimum(proof):
    stated = []

    @some
    @example({0: {0: [(1.0, 0, 2.0, False)], 1: [(1.0, 0, -1.0, False)]}}, 1, Tolerance())
    @given(models, gammas, st.sampled_from([Tolerance(), LOOSE]))
    def check(P, gamma, tolerance):
        mdp, right = planners.as_mdp(P).with_terminations(), exact.optimum(P, gamma)
        for values in candidates(P, gamma):
            with np.errstate(invalid="ignore"):
                for bounds in proof(mdp, gamma, tolerance, values):
                    is_stated = bounds.max() < np.inf
                    assert not is_stated or (exact.errors(values, right) <= bounds + NOISE).all()
                    stated.append(is_stated)

    check()
    assert sum(stated) > 20


def test_only_the_graph_proves_a_value_of_minus_infinity():
    """A backup of -inf gives -inf again, though the state terminates after two steps on average."""
    mdp, values = (
        planners.as_mdp([[[(0.5, 0, -1, False), (0.5, 0, -1, True)]]]),
        np.array([-np.inf]),
    )
    for gamma in (0.9, 1):
        assert not ResidualProof(mdp, gamma, LOOSE).verdict(Backup.of(mdp, values, gamma)).holds


@settings(max_examples=settings().max_examples // 5)
@given(models, st.sampled_from([0.5, 0.99, 0.999999]))
def test_the_proofs_of_the_soft_optimum(P, gamma):
    mdp, right = planners.as_mdp(P), exact.soft_optimum(P, gamma, 0.5)
    temperatures, live = state_temperatures(mdp, 0.5), 1.0 * ~mdp.kinds.terminal
    for values in candidates(P, gamma, lambda *near: exact.soft_optimum(*near, 0.5)):
        errors = exact.errors(values, right)
        assert errors.max() <= contraction_bound(mdp, gamma, temperatures, values)
        advantages = Advantages.of(mdp, gamma, temperatures, values)
        gaps = np.array([float(x - Fraction(v)) for x, v in zip(right, values, strict=True)])
        for margin in (1e-6 * live, -1e-6 * live, gaps / 2, gaps + 1e-3 * live, gaps - 1e-3 * live):
            assert not advantages.is_upper_bound(margin) or (margin >= gaps - NOISE).all()
            assert advantages.policy_earning(margin) is None or (margin <= gaps + NOISE).all()


@some
@given(models)
def test_the_proof_of_the_average_reward(P):
    """The biases are those of a discount near 1, in this problem and in near ones."""
    gains = [float(value * (1 - exact.NEARLY_ONE)) for value in exact.optimum(P, 1)]
    mdp = Endless.of(planners.as_mdp(P)).mdp
    for bias in candidates(P, 1 - 1e-9):
        bias = np.append(bias, 0.0)[: mdp.n_states]
        bracket = GainBracket(mdp, mdp.row_rewards, mdp.row_rewards).shaped(bias, bias)
        policy = mdp.by_state.argmax(bracket.low)
        earned = exact.policy_values(P, mdp.action_of(policy)[: len(P)].tolist(), 1)
        gain, bound = bracket.gain(policy)
        for right in (*gains, *(value * (1 - exact.NEARLY_ONE) for value in earned)):
            assert abs(gain - right) <= bound + NOISE


@some
@given(models, st.sampled_from([0.5, 0.99, 0.999999]))
def test_the_check_of_a_policys_values(P, gamma):
    """The first linear solve gives wrong values. They must not be what is returned."""
    P = {state: {0: next(iter(menu.values()))} for state, menu in P.items()}
    mdp, right = planners.as_mdp(P), exact.optimum(P, gamma)
    chain = Chain(gamma * mdp.row_transitions, 1 - gamma + gamma * mdp.row_termination, 1e-15)
    for values in candidates(P, gamma):
        answers, solve = [values], LinearSystem.solve

        def wrong_at_first(*given, answers=answers, solve=solve, **named):
            return answers.pop() if answers else solve(*given, **named)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(LinearSystem, "solve", wrong_at_first)
            found = chain.totals(mdp.row_rewards, np.abs(mdp.row_rewards), Tolerance().for_each)
        assert (exact.errors(found, right) <= Tolerance().for_each(found)).all()


# What the solvers borrow from the proofs, against the plain model.


def optimum_of(model):
    """The exact optimum of some `Choices`, for which a discount is a probability of terminating."""
    moves, P = model.moves.matrix.toarray(), {state: {} for state in range(model.size)}
    for row, (state, reward) in enumerate(zip(model.owner, model.reward, strict=True)):
        probs = [Fraction(prob) for prob in (model.moves.termination[row], *moves[row])]
        outcomes = zip(probs, [0, *range(model.size)], [True] + [False] * model.size, strict=True)
        P[state][row] = [(p / sum(probs), t, reward, ended) for p, t, ended in outcomes if p]
    return exact.as_floats(exact.optimum(P, 1))


@given(exact.models(huge=(0,)), gammas)
def test_the_derived_models_have_the_optimum_of_the_plain_one(P, gamma):
    mdp, right = planners.as_mdp(P).with_terminations(), exact.as_floats(exact.optimum(P, gamma))
    try:
        planners.solve(P, gamma)
    except planners.ModelError:
        return
    whole = Choices.of(mdp, gamma)
    collapsed = MarginSearch(mdp, whole, gamma, Tolerance()).collapsed
    assert optimum_of(whole) == pytest.approx(right, abs=1e-9)
    assert collapsed.spread(optimum_of(collapsed.model)) == pytest.approx(right, abs=1e-9)


def test_a_stop_in_place_of_a_free_self_loop_does_not_suit_a_stochastic_policy():
    """This is why only the max uses `Choices`: a step that stays is followed by the prize."""
    P = [[[(1, 0, 0, False)], [(1, 0, 1, True)]]]
    assert planners.evaluate(P, probs=[[0.5, 0.5]], gamma=1) == pytest.approx([1])
    assert Choices.of(planners.as_mdp(P), 1).q_values(np.ones(1)).mean() == 0.5

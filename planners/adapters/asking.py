"""Reading an agent that is a function, and checking that it has no noise and no memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from planners import progress
from planners.adapters.observations import Observer, in_batches, plain, repeats_of, stacked
from planners.adapters.readings import ACTIONS, FORMS, Q, Reading, as_floats, entry_of, lookup_in
from planners.adapters.restoring import generators_restored, global_generators
from planners.array_types import Floats, Ints
from planners.checks import shown
from planners.models.mdp import MDP

# Two answers may differ by this fraction, since a network rounds differently in each row.
NOISE = 1e-5
REPEATS_IN_A_CALL = 10  # so 200 calls can show a function that explores in a whole batch at once
LEFT_OUT = {"probs": False, "q": np.nan}  # stands for an action that is not in a function's dict


def ask(
    function: Any, name: str, mdp: MDP, observer: Observer | None, states: Ints, batched: bool
) -> Reading:
    """Tabulate the function given as the keyword `name`, by asking about `states` in order.

    Raises:
        ValueError: If it gives another answer when a question is repeated.
    """
    form, first = FORMS[name][0], observer.first_action if observer else 0
    question = Question(function, name, range(first, first + mdp.n_actions), batched)
    table = np.full((mdp.n_states, question.width), np.nan)
    if len(states):
        with generators_restored():
            generators = global_generators()
            table[states] = _answers(question, mdp, observer, states, len(states))
            # Stable-Baselines3's DQN explores in a whole batch or not at all, by one global draw.
            size = REPEATS_IN_A_CALL if global_generators() == generators else 1
            again = repeats_of(states)
            repeated = _answers(question, mdp, observer, again, size)
        _check_same(question, mdp, again, table[again], repeated)
    first = first if form is ACTIONS else 0
    return Reading(form, table if form.per_action else table[:, 0] - first, first)


class Question:
    """Asks the function given as the keyword `name` for a number, or one for each action."""

    def __init__(
        self, function: Callable[..., Any], name: str, actions: range, batched: bool
    ) -> None:
        self.function, self.name, self.actions, self.batched = function, name, actions, batched
        self.form = FORMS[name][0]
        self.width = len(actions) if self.form.per_action else 1

    def answer(self, seen: Any) -> Any:
        """`width` numbers, for one observation."""
        answer = self.function(stacked([seen]) if self.batched else seen)
        if self.width == 1 and isinstance(answer, int | np.integer):  # the usual case, quickly
            return (answer,)
        if isinstance(answer, Mapping) and self.form.per_action and {*answer} <= {*self.actions}:
            answer = list(map(lookup_in(answer, LEFT_OUT[self.name]), self.actions))
        return self.numbers(answer, 1)[0]

    def numbers(self, answer: Any, count: int) -> Floats:
        """The `(count, width)` numbers in the function's answer for `count` observations."""
        try:
            numbers = np.asarray(plain(answer))
            if count > 1 and numbers.shape[:1] != (count,):
                raise ValueError
            return as_floats(numbers.reshape(count, self.width), self.form)
        except (TypeError, ValueError):
            raise self.bad_answer(answer, count) from None

    def bad_answer(self, answer: Any, count: int) -> ValueError:
        """The error for an answer of the wrong shape."""
        one = "one action" if self.form is ACTIONS else "one number"
        wanted = one if self.width == 1 else f"{self.width} numbers"
        each = f" for each of the {count} observations" if self.batched else ""
        return ValueError(
            f"the {self.name} function returned {shown(answer)}; return {wanted}{each}"
        )


def _answers(
    question: Question, mdp: MDP, observer: Observer | None, states: Ints, size: int
) -> Floats:
    """`(states, width)`: the answer in each state. A batch has at most `size` observations."""
    answers: list[Any] = []
    if not observer and (mdp.states or mdp.actions):
        for part in _parts(states.tolist(), size if question.batched else 1):
            progress.report("asking the agent", len(answers), len(states))
            answers += _answers_by_name(question, mdp, part)
    elif question.batched:
        observe: Any = observer.observations if observer else np.ndarray.tolist
        for batch in in_batches(observe, states):
            with observer.in_no_state() if observer else nullcontext():
                for part in _parts(batch, size):
                    answers.append(question.numbers(question.function(stacked(part)), len(part)))
        return np.concatenate(answers)
    else:
        with observer.visiting(states) if observer else nullcontext(states.tolist()) as visits:
            for seen in visits:
                progress.report("asking the agent", len(answers), len(states))
                answers.append(question.answer(seen))
    return np.array(answers, float).reshape(len(states), -1)


def _answers_by_name(question: Question, mdp: MDP, states: Sequence[int]) -> Iterator[Floats]:
    """With no env, a function takes the model's names of states, and answers with its actions'."""
    names = [mdp.state_name(state) for state in states]
    answers = plain(question.function(names)) if question.batched else map(question.function, names)
    if not np.iterable(answers) or len(answers := list(answers)) != len(states):
        raise question.bad_answer(answers, len(states))
    missing = -np.inf if question.form is Q else False
    for state, answer in zip(states, answers, strict=True):
        actions = mdp.actions[state] if mdp.actions else question.actions
        yield entry_of(answer, actions, question.form, missing, mdp, state)


def _parts(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[first : first + size] for first in range(0, len(items), size))


def _check_same(question: Question, mdp: MDP, states: Ints, first: Floats, second: Floats) -> None:
    # The scale comes from each state's best action, since a masked action may be given -1e9.
    best = first.max(axis=1)
    noise = NOISE * np.abs(best[np.isfinite(best)]).max(initial=0)
    same = np.isclose(second, first, NOISE, noise, equal_nan=True).all(axis=1)
    if question.form is Q and not question.batched:  # ties may be broken by a tiny random number
        same &= first.argmax(axis=1) == second.argmax(axis=1)
    if not same.all():
        fix = "make it deterministic"
        if question.name == "policy":
            fix = "turn its exploration off, or pass the probabilities of its actions as probs="
        raise ValueError(
            f"the {question.name} function gave two answers for {mdp.place(states[same.argmin()])}"
            f", so it samples or has memory; {fix}. To measure an agent with memory, use rollout"
        )

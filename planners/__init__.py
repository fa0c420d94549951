"""Planners for any finite model, whose answers come with a proven bound on their error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planners.adapters.sources import as_mdp
from planners.average import AverageSolution, solve_average
from planners.bellman import backup
from planners.breakpoints import Breakpoints, breakpoints
from planners.checks import ModelError, NotConverged
from planners.diagnosis.audit import audit
from planners.diagnosis.diagnose import diagnose
from planners.diagnosis.diagnosis import Diagnosis
from planners.evaluation import evaluate, occupancy
from planners.grading.grade import Grade, grade
from planners.grading.rollout import Episode, discounted_return, rollout
from planners.learners.double_q_learning import double_q_learning
from planners.learners.dyna_q import dyna_q
from planners.learners.expected_sarsa import expected_sarsa
from planners.learners.learn_model import learn_model
from planners.learners.learner import Learner
from planners.learners.monte_carlo import monte_carlo
from planners.learners.q_learning import q_learning
from planners.learners.records import Learned, Predicted, Step, Update
from planners.learners.sarsa import sarsa
from planners.learners.td import td
from planners.models.mdp import MDP
from planners.policy_iteration import Round, policy_iteration, policy_rounds
from planners.solution import Solution
from planners.solve import plan, solve
from planners.value_iteration import value_iteration, value_sweeps

if TYPE_CHECKING:
    from planners.adapters.env import as_env
    from planners.adapters.with_model import with_model
    from planners.adapters.writing import save_model, to_dot
    from planners.models.files import load_model

# These are imported on first use, since they bring in Gymnasium and the grid world.
_LAZY = {
    "load_model": "planners.models.files",
    "save_model": "planners.adapters.writing",
    "to_dot": "planners.adapters.writing",
    "as_env": "planners.adapters.env",
    "with_model": "planners.adapters.with_model",
}

__version__ = "0.4.0"
__all__ = [
    "MDP",
    "AverageSolution",
    "Breakpoints",
    "Diagnosis",
    "Episode",
    "Grade",
    "Learned",
    "Learner",
    "ModelError",
    "NotConverged",
    "Predicted",
    "Round",
    "Solution",
    "Step",
    "Update",
    "as_env",
    "as_mdp",
    "audit",
    "backup",
    "breakpoints",
    "diagnose",
    "discounted_return",
    "double_q_learning",
    "dyna_q",
    "evaluate",
    "expected_sarsa",
    "grade",
    "learn_model",
    "load_model",
    "monte_carlo",
    "occupancy",
    "plan",
    "policy_iteration",
    "policy_rounds",
    "q_learning",
    "rollout",
    "sarsa",
    "save_model",
    "solve",
    "solve_average",
    "td",
    "to_dot",
    "value_iteration",
    "value_sweeps",
    "with_model",
]


def __getattr__(name: str) -> Any:
    if name == "app":
        return import_module("planners.app")
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'planners' has no attribute {name!r}")

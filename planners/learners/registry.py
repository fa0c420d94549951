"""The one list of learners, which `Learner`, the command and the explorer all read."""

from planners.learners.double_q_learning import DoubleQLearning
from planners.learners.dyna_q import DynaQ
from planners.learners.expected_sarsa import ExpectedSarsa
from planners.learners.learn_model import LearnModel
from planners.learners.loop import Kind
from planners.learners.monte_carlo import MonteCarlo
from planners.learners.q_learning import QLearning
from planners.learners.sarsa import Sarsa
from planners.learners.td import TD

IN_ORDER = MonteCarlo, TD, Sarsa, QLearning, ExpectedSarsa, DoubleQLearning, DynaQ, LearnModel
LEARNERS: dict[str, Kind] = {kind.name: kind for kind in IN_ORDER}

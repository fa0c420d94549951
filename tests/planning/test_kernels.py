"""A small model gets the same answer whether its kernels are interpreted or compiled."""

import ast
import errno
import os
import re
import subprocess
import sys
import threading
from _thread import interrupt_main
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import TAXI, make, ring

import planners
from planners.numerics import jit, threads


def python(program, **variables):
    return subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | variables, text=True
    )


def queue(size):
    def serve(waiting, speed):
        cost = -np.log1p(waiting) - 8 * speed**2
        up, down = min(waiting + 1, size - 1), max(waiting - 1, 0)
        return [
            (speed, down, cost, False),
            (0.65 - speed, waiting, cost, False),
            (0.35, up, cost, False),
        ]

    return [[serve(waiting, speed) for speed in (0.1, 0.45, 0.6)] for waiting in range(size)]


@pytest.mark.parametrize(
    ("source", "gamma"),
    [
        (lambda: make("rooms:14"), 0.5),
        (lambda: make("maze:21"), 0.8),
        (lambda: make("scatter:13:1"), 0.99),
        (lambda: make("scatter:13:2"), 1),
        (lambda: make("rooms:12", living_reward=0), 1),
        (lambda: make("classic"), 1),
        (lambda: gym.make("FrozenLake-v1", desc=generate_random_map(11, 0.9, seed=1)), 0.95),
        (lambda: gym.make(TAXI), 0.9),
        (lambda: queue(120), 0.99),
        (lambda: ring(3, 4, (0, 0, 0.5), doomed=True), 1),
    ],
)
def test_the_answer_does_not_depend_on_when_the_kernels_are_compiled(source, gamma):
    def solved(compiles):
        with patch.object(jit, "_time_to_interpret", 0 if compiles else np.inf):
            return planners.solve(source(), gamma)

    plain, compiled = solved(False), solved(True)
    assert plain.method == compiled.method
    assert np.array_equal(plain.policy, compiled.policy)
    assert np.array_equal(plain.values, compiled.values)


def test_one_small_solve_never_loads_numba_and_many_do():
    program = """
import sys, gridworld_env, planners
env = gridworld_env.BellmanGridEnv("maze:20")
for solves in (1, 300):
    for _ in range(solves):
        planners.solve(env)
    print(sorted({"numba", "pygame"} & set(sys.modules)))
"""
    assert python(program).split() == ["[]", "['numba']"]


def test_kernels_compile_past_a_cache_that_is_cut_short_or_cannot_be_written(tmp_path):
    program = f"""
import os, pathlib, numpy as np
import numba.core.caching as caching
from planners.numerics import graphs, groups
from planners.numerics import jit

def best_of_three():
    jit.compiled.cache_clear()
    best = np.zeros(1, int)
    jit.expect(True)
    jit.call(groups._first_best, np.array([0, 3]), np.array([1.0, 3, 2]), best)
    print(*best)

def disk_full(*_):
    raise OSError({errno.ENOSPC}, "No space left on device")

save, caching.IndexDataCacheFile.save = caching.IndexDataCacheFile.save, disk_full
best_of_three()
caching.IndexDataCacheFile.save = save
best_of_three()
for cut in ("*.nbc", "*.nbi"):
    [file] = pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob(cut)
    file.write_bytes(file.read_bytes()[: 40 * (cut == "*.nbc")])
    best_of_three()
caching.CacheImpl._locator_classes = []
print(jit.compiled(graphs._cascade).stats.cache_path)
"""
    assert python(program, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["1"] * 4 + ["None"]


def test_the_large_paths_run_without_the_compiler():
    program = (
        "import gridworld_env, planners; planners.models.outcomes.LARGE = 1;"
        "env = gridworld_env.BellmanGridEnv;"
        "print(planners.solve(env('rooms:12')).start_value,"
        " planners.value_iteration(env('rooms:12')).start_value,"
        " planners.solve(env('frozenlake'), 1).start_value)"
    )
    printed = python(program, NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="error::RuntimeWarning")
    rooms = planners.solve(make("rooms:12")).start_value
    assert np.array(printed.split(), float) == pytest.approx([rooms, rooms, 14 / 17], abs=2e-6)


def test_a_long_job_can_be_interrupted_without_a_signal_that_wakes_the_wait():
    """`interrupt_main` only sets a flag, as Ctrl-C does on Windows."""
    release = threading.Event()

    def job():
        threading.Timer(0.05, interrupt_main).start()
        release.wait(20)
        release.set()

    with pytest.raises(KeyboardInterrupt):
        threads.interruptibly(threads.MANY_ENTRIES, job)
    assert not release.is_set()
    release.set()


def test_a_kernel_reads_no_constant_of_another_file():
    """numba's cache would not notice a change in it."""
    kernels = 0
    for path in Path(planners.__file__).parent.rglob("*.py"):
        text = path.read_text("utf-8")
        called = re.findall(r"(?:jit\.call|\.run|\.run_in_halves)[(,]\s*(\w+)", text)
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef) and node.name in called:
                names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
                constants = {name for name in names if name.isupper()} - {"U"}
                assert all(
                    re.search(rf"^[A-Z_, ]*\b{c}\b[A-Z_, ]* = ", text, re.M) for c in constants
                )
                kernels += 1
    assert kernels > 15

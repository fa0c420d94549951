"""Clocks and tables."""

import math
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any


def fastest(job: Callable[[], Any], repeats: int = 5, budget: float = 3.0) -> tuple[float, Any]:
    """The least time of several runs, fewer if they overrun `budget` seconds, and the result."""
    return fastest_of(lambda: job, repeats, budget)


def fastest_of(
    prepare: Callable[[], Callable[[], Any]], repeats: int = 5, budget: float = 3.0
) -> tuple[float, Any]:
    """`fastest`, with a fresh and untimed set-up before each run."""
    best, spent, result = math.inf, 0.0, None
    for _ in range(repeats):
        job = prepare()
        began = time.perf_counter()
        result = job()
        seconds = time.perf_counter() - began
        best, spent = min(best, seconds), spent + seconds
        if spent > budget:
            break
    return best, result


def command_time(*words: str, repeats: int = 5) -> float:
    return fastest(lambda: subprocess.run(words, check=True, capture_output=True), repeats, 20)[0]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds / size < 999 else f"1000 {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio(times: float) -> str:
    return f"{times:.0f}x" if times >= 20 else f"{times:.1f}x"


def header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def versus(work: str, ours: float, peer: str, theirs: float) -> None:
    row(work, duration(ours), peer, duration(theirs), ratio(theirs / ours))


VERSUS: Sequence[str] = ("Work", "Ours", "Peer", "Its time", "Ratio")

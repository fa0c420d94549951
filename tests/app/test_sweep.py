import csv
import io
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image

LEARNING = ("sweep", "mine.txt", "--learner", "sarsa", "--seed", "0:11", "--steps", "40000")


def rows_of(text):
    return sorted(csv.DictReader(io.StringIO(text)), key=lambda row: int(row["run"]))


def wait_for_rows(path, count):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.read_text().count("\n") > count):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def launch(stack, *words, **options):
    process = subprocess.Popen([sys.executable, "-m", *words], stderr=subprocess.DEVNULL, **options)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def test_a_failure_is_a_row_and_a_name_stays_text(run):
    Path("=1+1.txt").write_text("S.G")
    words = "sweep", "classic", "=1+1.txt", "--living-reward=-0.04:0.1:0.14", "--plot", "a.png"
    status, out, err = run(*words)
    rows = rows_of(out)
    assert (status, "4 runs, 1 failed" in err) == (0, True)
    assert float(rows[0]["start_value"]) == pytest.approx(0.745308, abs=1e-6)
    assert (rows[1]["living_reward"], "earns without end" in rows[1]["error"]) == ("0.1", True)
    assert rows[2]["world"] == "'=1+1.txt"
    assert Image.open("a.png").width > 500


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_loses_no_row(tmp_path):
    with ExitStack() as stack:
        words = "sweep", "--learner", "sarsa", "--seed", "0:999", "--csv", "rows.csv"
        process = launch(stack, "planners.app", *words, cwd=tmp_path, start_new_session=True)
        wait_for_rows(tmp_path / "rows.csv", 2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(10) == 130
    rows = rows_of((tmp_path / "rows.csv").read_text())
    assert 2 <= len(rows) < 1000
    assert all(row["mean_steps"] for row in rows)


def test_workers_do_not_change_the_rows_even_if_one_dies(run, tmp_path):
    Path("mine.txt").write_text("S..\n.#P\n..G")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    with ExitStack() as stack:
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        launch(stack, "distributed.cli.dask_scheduler", *local, "--port", address.split(":")[2])
        worker = "distributed.cli.dask_worker", address, *local, "--nthreads", "1", "--no-nanny"
        workers = [launch(stack, *worker, cwd=elsewhere) for _ in range(2)]
        expected = rows_of(run(*LEARNING, "--workers", 1)[1])
        client = launch(
            stack, "planners.app", *LEARNING, "--scheduler", address, "--csv", "rows.csv"
        )
        wait_for_rows(Path("rows.csv"), 2)
        workers[0].kill()
        assert client.poll() is None
        assert client.wait(90) == 0
    assert rows_of(Path("rows.csv").read_text()) == expected
    assert rows_of(run(*LEARNING, "--workers", 2)[1]) == expected
    assert [row["error"] for row in expected] == [""] * 12

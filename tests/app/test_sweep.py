import csv
import io
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from math import inf
from pathlib import Path

import psutil
import pytest
from PIL import Image

from planners.app.experiments.charts import chart_of, quartiles
from planners.app.experiments.runs import Setup, batches, combinations, perform
from planners.app.experiments.workers import local, processes, sweep
from planners.app.subjects.subject import open_subject

LEARNING = ("sweep", "mine.txt", "--learner", "sarsa", "--seed", "0:11", "--steps", "20000")
ENDLESS = ("sweep", "--learner=sarsa", "--seed=0:9999", "--steps=5000", "--csv=rows.csv")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def rows_of(text):
    return sorted(csv.DictReader(io.StringIO(text)), key=lambda row: int(row["run"]))


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_rows(path, count):
    wait_for(lambda: path.exists() and path.read_text().count("\n") > count)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def launch(stack, *words, stderr=subprocess.DEVNULL, **options):
    process = subprocess.Popen([sys.executable, "-m", *words], stderr=stderr, **options)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


@pytest.fixture
def in_threads(monkeypatch):
    """For tests that are not about workers, each of which takes a second to start."""

    @contextmanager
    def threads(worlds, count):
        with ThreadPoolExecutor(1) as pool:
            yield lambda batch: pool.submit(perform, worlds[batch[0].world], batch)

    monkeypatch.setattr("planners.app.cli.sweep.local", threads)


def test_a_failure_is_a_row_and_a_name_stays_text(run):
    Path("=1+1.txt").write_text("S.G")
    words = "sweep", "classic", "=1+1.txt", "--living-reward=-0.04:0.1:0.14", "--plot", "a.png"
    status, out, err = run(*words, "--workers", 1)
    rows = rows_of(out)
    assert (status, "4 runs, 1 failed" in err) == (0, True)
    assert float(rows[0]["start_value"]) == pytest.approx(0.745308, abs=1e-6)
    assert (rows[1]["living_reward"], "earns without end" in rows[1]["error"]) == ("0.1", True)
    assert rows[2]["world"] == "'=1+1.txt"
    assert Image.open("a.png").width > 500


def test_failures_alone_replace_no_results(run, in_threads):
    assert run("sweep", "classic", "--gamma", 99, "--csv", "rows.csv")[0] == 1
    assert run("sweep", "classic", "--gamma", "99,0.9", "--csv", "rows.csv", "--force")[0] == 0
    good = Path("rows.csv").read_text()
    assert [bool(row["error"]) for row in rows_of(good)] == [True, False]
    status, _, err = run("sweep", "classic", "--gamma", 99, "--csv", "rows.csv", "--force")
    assert (status, "gamma is 99" in err, Path("rows.csv").read_text()) == (1, True, good)


@posix
@pytest.mark.parametrize("earlier", ["", "run,world\n0,the results of a long night\n"])
def test_a_full_disk_loses_neither_the_earlier_rows_nor_the_new(run, in_threads, earlier):
    import resource

    (path := Path("rows.csv")).write_text(earlier)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, usual[1]))
    try:
        status, out, err = run("sweep", "classic", "--gamma=0:0.99:0.01", "--csv", path, "--force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (status, "cannot write rows.csv" in err) == (2, True), err
    printed, saved = rows_of(out), path.read_text()
    assert len(printed) > 50
    assert saved == earlier if earlier else rows_of(saved) == printed[: len(rows_of(saved))]
    assert list(Path().iterdir()) == [path]


def test_no_wait_is_endless_so_that_ctrl_c_gets_through_on_windows():
    planned = combinations({"SG": Setup.of(open_subject("SG"))}, {}, ["solve"], {}, [])
    assert next(sweep(lambda batch: Future(), iter([planned]))) == []


def test_each_learner_goes_through_the_options_that_it_takes(run, in_threads):
    words = "S..G --slip 0 --learner solve,td,dyna_q --episodes 30 --n 1,4 --planning 0,5 --alpha 1"
    rows = rows_of(run("sweep", *words.split(), "--policy", "optimal", "--plot", "a.png")[1])
    assert [(row["learner"], row["episodes"], row["n"], row["planning"]) for row in rows] == [
        ("solve", "", "", ""),
        ("td", "30", "1", ""),
        ("td", "30", "4", ""),
        ("dyna_q", "30", "", "0"),
        ("dyna_q", "30", "", "5"),
    ]
    errors = [float(row["rms_error"] or row["regret"]) for row in rows[1:]]
    assert errors == pytest.approx([0] * 4, abs=1e-9)  # with no slip, a step size of 1 is exact


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_loses_no_row_and_leaves_no_worker(tmp_path, number):
    with ExitStack() as stack:
        process = launch(stack, "planners.app", *ENDLESS, "--workers", "1", cwd=tmp_path)
        wait_for_rows(tmp_path / "rows.csv", 2)
        children = psutil.Process(process.pid).children()
        process.send_signal(number)
        assert process.wait(10) == 128 + number
    wait_for(lambda: not any(map(alive, children)))
    rows = rows_of((tmp_path / "rows.csv").read_text())
    assert len(rows) >= 2
    assert all(row["mean_steps"] for row in rows)


@posix
def test_ctrl_c_stops_learn_and_its_helpers_in_silence():
    with ExitStack() as stack:
        process = launch(stack, "planners.app", "learn", "--seeds=999", stderr=subprocess.PIPE)
        wait_for(lambda: sum(psutil.Process(process.pid).cpu_times()[:2]) > 1.5)
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=20)[1].strip(), process.returncode) == (b"", 130)
    wait_for(lambda: not any(map(alive, children)))


@posix
def test_a_worker_that_dies_halfway_through_its_answer_is_not_waited_for():
    dying = (
        "import os, multiprocessing.connection as c\n"
        "c.Connection._send = lambda self, data: (os.write(self.fileno(), data[:5]), os._exit(1))"
    )
    with processes(1) as submit:
        assert isinstance(submit(exec, dying, {}).exception(timeout=60), ChildProcessError)
        assert isinstance(submit(int, "x").exception(timeout=60), ValueError)
        assert submit(int, "7").result(timeout=60) == 7


def test_a_killed_local_workers_run_goes_to_a_new_one():
    worlds = {"intro": Setup.of(open_subject("intro"))}
    planned = combinations(worlds, {}, ["sarsa"], {"steps": [5000]}, range(6))
    with local(worlds, 1) as submit:
        rows = chain.from_iterable(sweep(submit, batches(worlds, planned)))
        first = next(rows)
        (worker,) = multiprocessing.active_children()
        worker.kill()
        regrets = [row["regret"] for row in (first, *rows)]
    assert regrets == [row["regret"] for row in perform(worlds["intro"], planned)]


def test_a_cluster_gives_the_same_rows_and_outlives_a_worker_but_not_its_scheduler(run, tmp_path):
    Path("mine.txt").write_text("S..\n.#P\n..G")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        here = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        scheduler = launch(stack, "distributed.cli.dask_scheduler", *here, "--port", port)
        worker = "distributed.cli.dask_worker", address, *here, "--nthreads", "1", "--no-nanny"
        workers = [launch(stack, *worker, cwd=elsewhere) for _ in range(2)]
        expected = rows_of(run(*LEARNING, "--workers", 2)[1])
        client = launch(
            stack, "planners.app", *LEARNING, "--scheduler", address, "--csv", "all.csv"
        )
        wait_for_rows(Path("all.csv"), 2)
        workers[0].kill()
        assert client.poll() is None
        assert client.wait(90) == 0
        assert rows_of(Path("all.csv").read_text()) == expected
        assert [row["error"] for row in expected] == [""] * 12

        client = launch(
            stack, "planners.app", *ENDLESS, "--scheduler", address, stderr=subprocess.PIPE
        )
        wait_for_rows(Path("rows.csv"), 2)
        scheduler.terminate()
        said = client.communicate(timeout=60)[1].decode()
        assert (client.returncode, "has stopped" in said, said.count("\n")) == (2, True, 2), said
    assert {row["error"] for row in rows_of(Path("rows.csv").read_text())} == {""}


def test_a_chart_goes_against_what_was_swept():
    def chart(worlds, **lists):
        worlds = {spec: Setup.of(open_subject(spec, slip={"left": 0.1})) for spec in worlds}
        planned = combinations(worlds, lists, ["solve"], {}, [])
        rows = [run.row() | perform(worlds[run.world], [run])[0] for run in planned]
        return chart_of(rows, ["world", *lists, "learner", "steps"])

    unswept = chart(["intro", "classic"])  # whose gammas differ
    assert (unswept.across, list(unswept.curves[""])) == ("world", ["intro", "classic"])
    swept = chart(["intro", "classic"], gamma=[0.5, 0.9])
    assert (swept.across, list(swept.curves)) == ("\u03b3", ["intro", "classic"])


def test_quartiles_may_be_infinite():
    assert quartiles([0, 1, 2, inf]) == [0.5, 1.5, inf]
    assert quartiles([-inf, -inf]) == [-inf] * 3

"""The Chromium on PATH, and a JupyterLab of our own on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

PATIENCE = 180  # seconds for anything at all, on a slow and busy machine
FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")
OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need chromium on PATH; .ci/browser installs it"
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[f"--disable-{flag}" for flag in FLAGS]
        )


@contextmanager
def tab(browser, **options):
    """A page on which no script may fail."""
    with browser.new_context(**options) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@contextmanager
def jupyterlab():
    """Yields a function that runs some cells as a new notebook on a page."""
    with tempfile.TemporaryDirectory() as name:
        home, token = Path(name), secrets.token_hex()
        folders = {f"JUPYTER_{kind}_DIR": name for kind in ("CONFIG", "DATA", "RUNTIME")}
        quiet = home / "lab/user-settings/@jupyterlab/apputils-extension"
        quiet.mkdir(parents=True)  # or a question about news would cover part of the page
        (quiet / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        server = subprocess.Popen(
            [
                *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
                *("--ip=127.0.0.1", "--port=0", "--expose-app-in-browser", *OFFLINE),
            ],
            cwd=home,
            env=os.environ | folders | {"JUPYTER_TOKEN": token, "IPYTHONDIR": name},
        )

        def run(page, *cells):
            title = secrets.token_hex(4)
            notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
            notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
            nbformat.write(notebook, home / f"{title}.ipynb")
            page.goto(f"{url}lab/workspaces/{title}/tree/{title}.ipynb?token={token}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
                " === 'idle'"
            )
            page.evaluate("jupyterapp.shell.collapseLeft()")
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")

        try:
            url = _address(server, home / f"jpserver-{server.pid}.json")
            yield run
        finally:
            server.terminate()
            server.wait()


def _address(server, record):
    deadline = time.monotonic() + PATIENCE
    while not (record.exists() and record.read_text().endswith("}")):
        assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
        time.sleep(0.2)
    return json.loads(record.read_text())["url"]


def point(page, row, col):
    """The middle of a cell on the screen, by where the picture has its row and column numbers."""
    page.locator(".bellman .board").scroll_into_view_if_needed()
    return page.locator(".bellman .board").evaluate(
        """(board, [row, col]) => {
            const texts = (anchor) => [...board.querySelectorAll(`g[text-anchor=${anchor}] text`)];
            const box = (anchor, number) => texts(anchor)
                .filter((text) => text.textContent === `${number}`)
                .map((text) => text.getBoundingClientRect())
                .sort((a, b) => (anchor === "end" ? a.x - b.x : a.y - b.y))[0];
            const [down, across] = [box("end", row), box("middle", col)];
            return [across.x + across.width / 2, down.y + down.height / 2];
        }""",
        [row, col],
    )

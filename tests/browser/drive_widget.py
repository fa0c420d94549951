"""The widget, and the objects that show themselves, in JupyterLab."""

import re
from pathlib import Path

import nbformat
import pytest
from browser.harness import jupyterlab, tab
from browser.looking import (
    choose,
    eventually,
    numbers_on_the_grid,
    part_in_view,
    pick,
    point,
    scrolls_sideways,
    smallest_text,
)
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def run_cells():
    with jupyterlab() as run:
        yield run


@pytest.fixture
def page(chromium):
    with tab(chromium, viewport={"width": 1300, "height": 1300}) as page:
        yield page


def button(page, name):
    return page.locator(".bellman").get_by_role("button", name=name, exact=True)


def test_sweeps_views_sliders_and_painting(page, run_cells):
    run_cells(page, "import planners\nplanners.app.widget('lesson')")
    caption, working = page.locator(".bellman .caption"), page.locator(".bellman .working")
    pick(page, "Value iteration")
    for _ in range(3):
        button(page, "Next").click()
    expect(caption).to_contain_text("sweep 3")
    page.mouse.click(*point(page, 1, 1))
    expect(working).to_contain_text("Cell (1, 1)")
    expect(working.locator(".best")).to_contain_text("= 0.428")
    page.keyboard.press("2")  # which JupyterLab would take for "make this cell a heading"
    expect(button(page, "Q")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Space")
    expect(caption).to_contain_text("converged")

    page.get_by_label("gamma slider").fill("500")
    expect(working).to_contain_text("+ 0.5 ×")
    page.get_by_label("gamma", exact=True).fill("0.25")
    page.keyboard.press("Enter")
    expect(working).to_contain_text("+ 0.25 ×")
    expect(page.get_by_label("gamma slider")).to_have_value("250")

    page.mouse.click(*point(page, 0, 2))
    page.get_by_label("reward of (0, 2)", exact=True).fill("5")
    page.mouse.click(*point(page, 0, 1))
    expect(working).to_contain_text(re.compile(r"× 5\.0+"))

    pick(page, "Wall")
    page.mouse.move(*point(page, 0, 0))
    page.mouse.down()
    page.mouse.move(*point(page, 0, 1))
    page.mouse.up()
    expect(working).to_contain_text("Cell (0, 1) is a wall")
    page.keyboard.press("z")
    expect(working).to_contain_text("Cell (0, 1):")
    page.keyboard.press("Shift+ArrowDown")  # which selects, although the brush is still picked
    expect(working).to_contain_text("Cell (1, 1):")


def test_plain_keys_stay_in_the_widget_and_the_notebooks_own_get_through(page, run_cells):
    run_cells(page, "import planners\nplanners.app.widget('lesson')", "1 + 1")
    notebook = "jupyterapp.shell.currentWidget"
    cells = f"[...{notebook}.model.cells].map((cell) => cell.type)"
    for focus in (
        page.locator(".bellman .board"),
        page.locator(".bellman .caption"),
        button(page, "Q"),
    ):
        focus.click()
        for key in "mdd":  # for the notebook, "make it Markdown" and "delete it"
            page.keyboard.press(key)
        page.keyboard.press("v")
        expect(page.locator(".bellman .caption")).to_contain_text("sweep 0")
        assert page.evaluate(cells) == ["code", "code"]
        pick(page, "Optimal")
        expect(page.locator(".bellman .caption")).to_contain_text("Optimal")

    page.wait_for_function(f"{notebook}.model.dirty")
    page.keyboard.press("Control+s")
    page.wait_for_function(f"!{notebook}.model.dirty")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-InputPrompt").first).to_have_text("[3]:")


def test_after_a_kernel_restart_it_says_that_its_numbers_are_old(page, run_cells):
    run_cells(page, "import planners\nplanners.app.widget('lesson')")
    choose(page, "Q")
    expect(page.locator(".bellman .warning")).to_be_hidden()
    page.set_viewport_size({"width": 900, "height": 500})
    page.get_by_label("gamma", exact=True).fill("high")
    page.keyboard.press("Enter")
    expect(page.locator(".bellman .notice")).to_contain_text("cannot read")
    eventually(lambda: part_in_view(page, ".bellman .notice") > 0.9)
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.get_by_label("gamma", exact=True).fill("0.25")
    page.keyboard.press("Enter")
    expect(page.locator(".bellman .warning")).to_contain_text("run this cell again")
    eventually(lambda: part_in_view(page, ".bellman .warning") > 0.9)
    expect(page.locator(".bellman .stage")).to_have_css("opacity", "0.35")


def test_in_a_narrow_notebook_every_number_can_be_read(page, run_cells):
    page.set_viewport_size({"width": 720, "height": 900})
    run_cells(
        page, "import planners\nplanners.app.widget('S' + '/'.join(['.' * 20] * 20)[1:-1] + 'G')"
    )
    for name, count in ("Values", 400), ("Q", 1597):
        choose(page, name)
        assert numbers_on_the_grid(page) == count
        assert smallest_text(page) >= 10
    assert not scrolls_sideways(page, ".bellman")


def test_learning(page, run_cells):
    run_cells(page, "import planners\nplanners.app.widget('cliff')")
    pick(page, "SARSA")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".bellman .working .best")).to_contain_text("= −50.0")
    button(page, "+100").click()
    expect(page.locator(".bellman .charts")).to_contain_text("episode 100")
    expect(page.locator(".bellman .charts")).to_contain_text("SARSA")
    pick(page, "TD")
    page.get_by_label("trace slider").fill("900")
    for _ in range(3):
        button(page, "Next").click()
    expect(page.locator(".bellman .working")).to_contain_text("by trace")
    button(page, "+1").click()
    expect(page.locator(".bellman .charts")).to_contain_text("TD")


def test_in_the_lab_each_result_shows_itself(page, run_cells):
    lab = nbformat.read(Path(__file__).parents[2] / "docs" / "lab.ipynb", 4)
    code = [cell.source for cell in lab.cells if cell.cell_type == "code"]
    page.set_viewport_size({"width": 1300, "height": 6000})  # JupyterLab draws only what is in view
    run_cells(page, *code)
    outputs = page.locator(".jp-OutputArea-output")
    expect(outputs).to_have_count(len(code))
    expect(page.locator(".bellman .board svg")).to_be_visible()
    world, _, _, solution, _, grade, diagnosis, _ = outputs.all()
    for output in world, solution, grade, diagnosis:
        expect(output.locator("img, svg, table").first).to_be_visible()
        assert output.bounding_box()["height"] < 900

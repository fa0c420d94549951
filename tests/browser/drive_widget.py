"""The widget, and the objects that show themselves, in JupyterLab."""

from pathlib import Path

import nbformat
import pytest
from browser.harness import jupyterlab, point, tab
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def run_cells():
    with jupyterlab() as run:
        yield run


@pytest.fixture
def page(browser):
    with tab(browser, viewport={"width": 1300, "height": 1300}) as page:
        yield page


def button(page, name):
    return page.locator(".bellman").get_by_role("button", name=name, exact=True)


def test_sweeps_views_sliders_and_painting(page, run_cells):
    run_cells(page, "import planners\nplanners.app.widget('lesson')")
    caption, working = page.locator(".bellman .caption"), page.locator(".bellman .working")
    for name in ("Value iteration", "Next", "Next", "Next"):
        button(page, name).click()
    expect(caption).to_contain_text("sweep 3")
    page.mouse.click(*point(page, 1, 1))
    expect(working).to_contain_text("Cell (1, 1)")
    expect(working.locator(".best")).to_contain_text("= 0.428")
    page.keyboard.press("2")  # which JupyterLab would take for "make this cell a heading"
    expect(button(page, "Q")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Space")
    expect(caption).to_contain_text("settled")

    page.get_by_label("gamma slider").fill("500")
    expect(working).to_contain_text("+ 0.5 ×")
    page.get_by_label("gamma", exact=True).fill("0.25")
    page.keyboard.press("Enter")
    expect(working).to_contain_text("+ 0.25 ×")
    expect(page.get_by_label("gamma slider")).to_have_value("250")

    page.mouse.click(*point(page, 0, 2))
    page.get_by_label("reward of (0, 2)").fill("5")
    page.mouse.click(*point(page, 0, 1))
    expect(working).to_contain_text("× 5.000) to 0,2")

    button(page, "Wall").click()
    page.mouse.move(*point(page, 0, 0))
    page.mouse.down()
    page.mouse.move(*point(page, 0, 1))
    page.mouse.up()
    expect(working).to_contain_text("Cell (0, 1) is a wall")
    page.keyboard.press("z")
    expect(working).to_contain_text("Cell (0, 1):")


def test_learning(page, run_cells):
    run_cells(page, "import planners\nplanners.app.widget('cliff')")
    button(page, "SARSA").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".bellman .working .best")).to_contain_text("= -50.0")
    button(page, "+100").click()
    expect(page.locator(".bellman .chart")).to_contain_text("episode 100")
    expect(page.locator(".bellman .chart")).to_contain_text("SARSA")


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

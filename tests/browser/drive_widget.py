"""The widget, and the objects that show themselves, in JupyterLab."""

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


def test_results_show_themselves(page, run_cells):
    run_cells(
        page,
        "import gymnasium as gym, gridworld_env, planners\n"
        "env = gym.make('BellmanGrid-v0', world='classic')\n"
        "env.unwrapped.world",
        "(solution := planners.solve(env))",
        "planners.grade(env, [0] * 12)",
        "planners.diagnose(env, q=planners.solve(env, gamma=0.5).q)",
    )
    outputs = page.locator(".jp-OutputArea-executeResult .jp-OutputArea-output")
    expect(outputs).to_have_count(4)
    for output in outputs.all():
        expect(output.locator("img, svg, table").first).to_be_visible()
        assert 30 < output.bounding_box()["height"] < 900

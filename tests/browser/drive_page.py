"""`explore --html`, opened from a file."""

from dataclasses import replace

import pytest
from browser.harness import point, tab
from playwright.sync_api import expect

from gridworld_env import load_world
from planners.app.explorer.web.page import page as html

NAME = '<img src=x onerror="throw 1"></script>'


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "lesson.html"
    path.write_text(html(replace(load_world("lesson"), name=NAME)), "utf-8")
    return path.as_uri()


def test_by_the_keyboard_alone(browser, address):
    with tab(browser) as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address)
        caption, working = page.locator(".caption"), page.locator(".working")
        expect(caption).to_contain_text("Optimal")
        expect(page.locator("h1")).to_have_text(NAME)
        for key in ("Tab", "Tab", "Tab", "Enter", ".", ".", ".", ".", ","):
            page.keyboard.press(key)
        expect(caption).to_contain_text("Value iteration, sweep 3")
        for key in ("ArrowUp", "ArrowRight"):
            page.keyboard.press(key)
        expect(working).to_contain_text("Cell (1, 1)")
        expect(working.locator(".best")).to_contain_text("= 0.428")
        pictures = set()
        for key, name in zip("2341", ("Q", "Arrows", "Visits", "Values"), strict=True):
            page.keyboard.press(key)
            expect(page.get_by_role("button", name=name, exact=True, pressed=True)).to_be_visible()
            pictures.add(page.locator(".board").screenshot())
        assert len(pictures) == 4
        page.locator(".board").press("Space")
        expect(caption).to_contain_text("settled")
        assert fetched == [address]


def test_on_a_phone(browser, address):
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    with tab(browser, **phone) as page:
        page.goto(address)
        for name in ("Policy iteration", "Next", "Next"):
            page.get_by_role("button", name=name).tap()
        expect(page.locator(".caption")).to_contain_text("Round 1, improvement")
        page.touchscreen.tap(*point(page, 0, 1))
        expect(page.locator(".working")).to_contain_text("Cell (0, 1)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

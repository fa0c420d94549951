"""Reading the explorer off the screen, by scripts that run in either browser."""

import time

from browser.harness import PATIENCE


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def texts(page, selector):
    """The text of each element that matches and is not hidden."""
    return page.evaluate(
        """(selector) => [...document.querySelectorAll(selector)]
            .filter((each) => getComputedStyle(each).display !== "none")
            .map((each) => each.value ?? each.textContent)""",
        selector,
    )


def text(page, selector):
    return " ".join(texts(page, selector))


def numbers_on_the_grid(page):
    """How many numbers with decimals are drawn."""
    return sum("." in words for words in texts(page, ".bellman .board text"))


def smallest_text(page):
    """The size on the screen, in pixels, of the smallest text in the explorer."""
    return page.evaluate(
        """() => Math.min(...[...document.querySelectorAll(".bellman *")]
            .filter((each) => each.firstChild?.nodeType === Node.TEXT_NODE)
            .filter((each) => getComputedStyle(each).display !== "none")
            .map((each) => [getComputedStyle(each).fontSize, each.getScreenCTM?.().a ?? 1])
            .map(([size, zoom]) => parseFloat(size) * zoom))"""
    )


def part_in_view(page, selector):
    """How much of an element is on the screen, from 0 to 1."""
    return page.evaluate(
        """(selector) => new Promise((done) =>
            new IntersectionObserver(([entry]) => done(entry.intersectionRatio))
                .observe(document.querySelector(selector)))""",
        selector,
    )


def is_on_top(page, selector):
    """Whether the middle of an element can be seen."""
    return page.evaluate(
        """(selector) => {
            const element = document.querySelector(selector);
            const { x, y, width, height } = element.getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2) === element;
        }""",
        selector,
    )


def scrolls_sideways(page, selector):
    """Whether any element that matches is too narrow for what it holds."""
    return page.evaluate(
        """(selector) => [...document.querySelectorAll(selector)]
            .some(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth)""",
        selector,
    )


def point(page, row, col):
    """The middle of a cell on the screen, by where the picture has its row and column numbers."""
    return page.evaluate(
        """([row, col]) => {
            const board = document.querySelector(".bellman .board");
            board.scrollIntoView({ block: "nearest" });
            const box = (part, number) => [...board.firstChild.children].at(part)
                .children[number].getBoundingClientRect();
            const [down, across] = [box(-3, row), box(-1, col)];
            return [across.x + across.width / 2, down.y + down.height / 2];
        }""",
        [row, col],
    )


def click(page, selector, words=None):
    """Click the first element that matches, and has these words if they are given."""
    eventually(lambda: words in texts(page, selector) if words else texts(page, selector))
    middle = page.evaluate(
        """([selector, words]) => {
            const element = [...document.querySelectorAll(selector)]
                .find((each) => !words || each.textContent === words);
            element.scrollIntoView({ block: "nearest" });
            const { x, y, width, height } = element.getBoundingClientRect();
            return [x + width / 2, y + height / 2];
        }""",
        [selector, words],
    )
    page.mouse.click(*middle)


def lit(page):
    """The labels of the buttons that are on."""
    return texts(page, ".bellman [aria-pressed=true] span")


def choose(page, label):
    """Press a button that stays on, and wait until it is on."""
    click(page, ".bellman button span", label)
    eventually(lambda: label in lit(page))


def pick(page, label):
    """Choose from a list, as a mouse would."""
    eventually(lambda: any(each.startswith(label) for each in labels(page)))
    page.evaluate(
        """(label) => {
            const option = [...document.querySelectorAll(".bellman option")]
                .find(({ text }) => text.replace(/ \\(.\\)$/, "") === label);
            option.selected = true;
            for (const name of ["pointerdown", "change"])
                option.parentNode.dispatchEvent(new Event(name));
        }""",
        label,
    )


def labels(page):
    return page.evaluate(
        "() => [...document.querySelectorAll('.bellman option')].map((o) => o.text)"
    )

"""Tests in a real browser. They are named drive_*, so that only .ci/browser runs them."""

import pytest


@pytest.fixture(scope="session")
def browser():
    from browser.harness import chromium

    with chromium() as browser:
        yield browser

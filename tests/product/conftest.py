import shutil

import pytest


@pytest.fixture
def page(need):
    """A page in real Chromium, with `page.problems` listing console errors and requests that leave this machine."""
    from playwright.sync_api import sync_playwright

    need(program := shutil.which("chromium") or shutil.which("google-chrome"), "Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(120_000)
        page.problems = []
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        local = ("file:", "blob:", "data:", "http://127.0.0.1")
        page.on("request", lambda request: request.url.startswith(local) or page.problems.append(request.url))
        yield page
        browser.close()

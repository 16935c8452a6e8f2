import shutil

import pytest


@pytest.fixture
def page(need, request):
    """A page in real Chromium, with `page.problems` listing console errors and requests that leave this machine."""
    from playwright.sync_api import sync_playwright

    need(program := shutil.which("chromium") or shutil.which("google-chrome"), "Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        phone = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
        desk = {"viewport": {"width": 1280, "height": 900}}
        page = browser.new_page(**phone if getattr(request, "param", "") == "phone" else desk)
        page.set_default_timeout(120_000)
        page.problems = []
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        local = ("file:", "blob:", "data:", "http://127.0.0.1")
        page.on("request", lambda request: request.url.startswith(local) or page.problems.append(request.url))
        yield page
        browser.close()

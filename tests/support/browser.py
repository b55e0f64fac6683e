"""Approvers at the console in Chromium. A script error or a breach of the content policy fails the test."""

import re

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.console import sign_in_link
from tests.support.harness import installed

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
INTERNAL = re.compile(
    r"\b(digest|None|awaiting_approval|delivery_unknown|traceparent|(console|cli|slack):\w+)\b|\{\w+\}"
)


@pytest.fixture
async def new_page():
    """Each page is a browser of its own, with its own cookies."""
    expect.set_options(timeout=45_000)
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=installed("chromium"), args=FLAGS.split())

        async def opened(**options):
            page = await browser.new_page(**{"locale": "en-US"} | options)
            page.set_default_timeout(45_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
            return page

        yield opened
        await browser.close()
    assert faults == [], faults


@pytest.fixture
async def page(new_page):
    return await new_page()


async def sign_in(page, henshin, name="demo"):
    await page.goto(await sign_in_link(henshin, name))
    await page.get_by_role("button").click()
    await page.locator("#rows").wait_for()
    return page


async def without_updates(page):
    """The next pages hear of no change, as when a colleague acts just before the person's click."""
    await page.add_init_script("window.EventSource = class extends EventTarget { close() {} }")
    return page


async def open_case(page, henshin, case):
    await page.goto(f"{henshin.url('approval')}/cases/{case}")


async def says(page, words, where="#refusal"):
    """The notice has the words, no internal ones, and is on the screen of a page that is not too wide."""
    notice = page.locator(where)
    await expect(notice).to_contain_text(words)
    await expect(notice).to_be_in_viewport()
    await page.wait_for_load_state()
    assert not INTERNAL.search(await notice.inner_text())
    assert await page.locator("html").evaluate("html => html.scrollWidth") <= page.viewport_size["width"]


async def press(page, *keys):
    await page.wait_for_load_state()
    for key in keys:
        await page.keyboard.press(key)

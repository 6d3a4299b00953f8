"""The page, opened as a file in Chromium."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from lowtide.cli.main import main
from tests.cli.explorer import programs

Opener = Callable[..., Page]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium is not None, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def explore(browser: Browser, tmp_path: Path) -> Iterator[Opener]:
    """No page may report an error or ask for anything but itself."""
    page, complaints, output = browser.new_page(viewport={"width": 1100, "height": 700}), [], tmp_path / "page.html"
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url == output.as_uri() or complaints.append(request.url))

    def open_page(text: str, name: str = "input.ll") -> Page:
        (tmp_path / name).write_text(text)
        assert main(["explore", str(tmp_path / name), "--target", "x86_64", "-o", str(output)]) == 0
        page.goto(output.as_uri())
        page.wait_for_selector("body[data-function]")
        return page

    yield open_page
    page.close()
    assert complaints == []


def column(page: Page, stage: str) -> Locator:
    """A column is filled in only once it is in sight."""
    found = page.locator(f'.column[data-stage="{stage}"]').first
    found.evaluate("column => column.scrollIntoView()")
    return found


def stages_without(page: Page, selector: str) -> list[str]:
    return page.evaluate(
        """async (selector) => {
          const lacking = [];
          for (const column of document.querySelectorAll(".column")) {
            column.scrollIntoView();
            for (let frame = 0; frame < 20 && !column.querySelector(selector); frame++) {
              await new Promise(requestAnimationFrame);
            }
            if (!column.querySelector(selector)) lacking.push(column.dataset.stage);
          }
          return lacking;
        }""",
        selector,
    )


def tab(page: Page, name: str) -> Locator:
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def test_changes_are_marked(explore: Opener) -> None:
    page = explore(programs.PRIMES)
    promote = column(page, "promote")
    expect(promote.locator(".row.added")).to_contain_text(["phi"] * 3)
    expect(promote.locator(".row.removed", has_text="load")).to_have_count(3)
    expect(promote.locator(".heading .added")).to_have_text("+3")
    expect(promote.locator(".row", has_text="return")).to_have_count(1)
    page.get_by_label("Only changes").check()
    expect(promote.locator(".row", has_text="return")).to_have_count(0)
    expect(page.locator('[data-stage="tail-recursion"]')).to_have_count(0)


def test_a_value_its_inputs_and_its_uses_are_marked_in_every_column(explore: Opener) -> None:
    page = explore(programs.PRIMES)
    source = column(page, "input")
    source.locator('[data-name="%after"]').first.click()
    expect(source.locator(".row.input")).to_contain_text(["%before = load"])
    expect(source.locator(".row.user")).to_contain_text(["store i64 %after"])
    assert stages_without(page, ".row.self") == []
    expect(column(page, "promote").locator(".row.input")).to_contain_text(["phi"])
    expect(column(page, "select").locator(".row.user").first).to_contain_text("PARALLEL")
    page.keyboard.press("Escape")
    expect(column(page, "input").locator(".row.self")).to_have_count(0)
    column(page, "assembly").locator(".row", has_text="printf").click()
    expect(column(page, "inline").locator(".row.self")).to_contain_text(["call"])


def test_the_graphs(explore: Opener) -> None:
    page = explore(programs.PRIMES)
    flow = tab(page, "Control flow")
    expect(flow.locator(".box")).to_have_count(6)
    expect(flow.locator(".edge")).to_have_count(7)
    expect(flow.locator(".edge.back")).to_have_count(1)
    flow.locator('.box[data-name="b1"]').click()
    expect(column(page, "input").locator(".row.self")).to_have_text(["test:"])
    tab(page, "Nodes").locator(".box", has_text="slt").dispatch_event("click")
    expect(column(page, "input").locator(".row.self")).to_contain_text(["%inside = icmp"])
    expect(page.locator(".box.input")).to_contain_text(["load"])


def test_remarks_lead_to_their_calls(explore: Opener) -> None:
    page = explore(programs.PRIMES)
    remarks = tab(page, "Remarks")
    expect(remarks.locator(".remark:not(.done)", has_text="@printf")).to_contain_text("it has no body here")
    remarks.locator(".remark.done", has_text="@strike_multiples").click()
    expect(page.locator(".column.active .row.self")).to_contain_text(["call @strike_multiples"])


def test_live_ranges_and_spills(explore: Opener) -> None:
    page = explore(programs.under_pressure(10))
    registers = tab(page, "Registers")
    expect(registers.locator(".lane-names .slot")).to_have_count(5)
    expect(registers.locator(".row.spill")).to_have_count(5)
    registers.locator(".range.slot.ends").first.click()
    expect(column(page, "input").locator(".row.self")).to_contain_text(["load volatile"])


def test_a_large_function_is_shown_a_part_at_a_time(explore: Opener) -> None:
    page = explore(programs.interpreter(100))
    expect(column(page, "read").locator(".row").first).to_be_visible()
    assert column(page, "read").locator(".row").count() < 100
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".box", has_text="→ b1")).to_have_count(100)
    page.keyboard.type("/@step(97)\n")
    expect(column(page, "assembly").locator(".row.self")).to_contain_text(["$97", "step"])
    expect(tab(page, "Nodes").locator(".box")).to_have_count(3)


def press(page: Page, keys: str) -> None:
    for key in keys.split():
        page.keyboard.press(key)


def tab_to(page: Page, selector: str) -> None:
    for _ in range(25):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


def test_find_takes_typing_and_lets_go_of_tab(explore: Opener) -> None:
    page = explore(programs.PRIMES)
    page.keyboard.type("/aftr")
    press(page, "ArrowLeft e Enter")
    expect(page.get_by_label("Find")).to_have_value("after")
    expect(page.locator(".column.active .row.self")).to_contain_text(["%after = add"])
    press(page, "Tab")
    expect(page.get_by_label("Only changes")).to_be_focused()
    press(page, "Shift+Tab Escape ArrowDown")
    expect(page.locator(".rows:focus .cursor")).to_contain_text("store i64 %after")


def test_rows_are_chosen_and_scrolled_from_the_keyboard(explore: Opener) -> None:
    page = explore(programs.interpreter(30))
    cursor = page.locator(".rows:focus .cursor")
    tab_to(page, ".column.active .rows")
    press(page, "End ArrowUp ArrowUp ArrowUp ArrowUp Enter")
    expect(cursor).to_contain_text("@step(i32 29)")
    expect(cursor).to_be_in_viewport()
    press(page, "ArrowRight")
    expect(page.locator('[data-stage="read"] .rows:focus .cursor.self')).to_contain_text("call @step(29)")
    press(page, "Home PageDown PageDown")
    expect(cursor).to_be_in_viewport()
    expect(column(page, "read").locator(".row", has_text="param")).to_have_count(0)
    press(page, "ArrowLeft Home ArrowDown ArrowDown ArrowDown ArrowDown Enter Enter")
    expect(page.locator(".column.active .name.chosen").first).to_have_text("%code")


def test_boxes_are_chosen_from_the_keyboard(explore: Opener) -> None:
    page = explore(programs.PRIMES)
    tab_to(page, ".drawing")
    press(page, "ArrowDown Enter")
    expect(column(page, "input").locator(".row.self")).to_have_text(["test:"])
    before = page.locator(".box.cursor").bounding_box()
    press(page, "+ Shift+ArrowDown")
    after = page.locator(".box.cursor").bounding_box()
    assert after["width"] > before["width"] and after["y"] < before["y"]


def test_many_lanes_leave_room_for_the_code(explore: Opener) -> None:
    page = explore(programs.under_pressure(60))
    registers = tab(page, "Registers")
    expect(registers.locator(".row.spill code").first).to_be_in_viewport(ratio=0.7)
    last_lane = registers.locator(".lane-names span").last
    expect(last_lane).not_to_be_in_viewport()
    tab_to(page, ".lane-names")
    press(page, "ArrowRight " * 15)
    expect(last_lane).to_be_in_viewport()


def test_stg(explore: Opener) -> None:
    page = explore(programs.STG, "twice.stg")
    page.get_by_label("Function").select_option(label="Main_twice_info")
    page.wait_for_selector('body[data-function="Main_twice_info"]')
    column(page, "input").locator('[data-name="once"]').first.click()
    assert stages_without(page, ".row.self") == []


def test_names_stay_text(explore: Opener) -> None:
    file = "<img src=x onerror=window.hacked=1>.ll"
    page = explore("".join(map(programs.hostile, programs.HOSTILE_NAMES)), file)
    expect(page.locator("#title")).to_have_text(file)
    assert page.locator("#functions option").all_text_contents() == programs.HOSTILE_NAMES
    for name in programs.HOSTILE_NAMES:
        page.get_by_label("Function").select_option(label=name)
        page.locator("body").evaluate(
            "(body, name) => new Promise(function check(done) {"
            " body.dataset.function === name ? done() : setTimeout(check, 10, done); })",
            name,
        )
        column(page, "input").locator(".name").first.click()
        expect(column(page, "read").locator(".row.self")).to_contain_text(["param"])
        page.evaluate("document.querySelectorAll('[role=tab]').forEach((tab) => tab.click())")
        if '"' not in name:
            expect(page.locator(".remark")).to_contain_text(f"@{name}2")
            expect(column(page, "assembly")).to_contain_text(f"{name}2")
    assert page.evaluate("[window.hacked, document.scripts.length, document.images.length]") == [None, 2, 0]

"""The page that `inspect` writes, in Chromium."""

import os
import shutil
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from contemplator.replay.page import document
from contemplator_events.types.conversation import LeafMoved
from tests.replay.test_replay import compaction, exported, recorded
from tests.replay.test_replay_why import recording_of
from tests.support.processes import command
from tests.support.sessions import Chat, History
from tests.workers.test_reviewer import propose, reviewed

MARKUP = '</script><!--<script>document.title="ran"</script><img src=x onerror="document.title=1">{{ 7*7 }}'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a recording's page. It must log no error and load nothing but itself."""
    page, path = (
        browser.new_page(viewport={"width": 1400, "height": 900}, offline=True),
        tmp_path / "page.html",
    )
    faults, requests = [], []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: requests.append(request.url))

    def open_page(recording):
        document.write(recording, path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert (faults, requests) == ([], [path.as_uri()])


def listed(page, pane):
    return page.locator(f"#{pane} .row .text")


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def test_the_slider_shows_each_position_and_the_graph_leads_to_the_evidence(show):
    history = History(Chat().user("Go.").agent("Alpha it is.").agent("Beta too."))
    seen = history.observe(["e1", "e2", "e3"], ("Alpha chosen", "e2"), ("Beta chosen", "e3"))
    summary = history.summarize("e3", "Both", seen)
    history.add(compaction(history.ledger)[0])
    history.add(LeafMoved(leaf="e1"))
    history.publish(Chat("e1", "b").agent("Gamma instead.").entries)
    page = show(recorded(history))
    expect(listed(page, "middle")).to_have_text(["Go.", "Gamma instead."])
    expect(page.locator("#left .faded .text")).to_have_text(["Alpha it is.", "Beta too."])

    page.locator("#slider").fill("4")
    expect(listed(page, "middle")).to_have_text(["Go.", "Alpha chosen", "Beta chosen"])
    expect(page.locator("#pool-note")).to_have_text("3 memories")
    listed(page, "middle").nth(1).click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail > .heading .state")).to_have_text("consumed")
    page.locator(".life").get_by_text(summary).click()
    expect(page.locator(".graph path")).to_have_count(4)
    page.locator(".node", has_text="Beta too.").click()
    expect(page.locator("#detail > .heading code")).to_have_text("e3")

    tab(page, "Branches")
    page.locator("#left .row", has_text="from e1").click()
    expect(page.locator("#position")).to_have_value("6")
    tab(page, "Compactions")
    expect(page.locator("#left .state")).to_have_text("verified")


def test_probes_reviews_and_spend_appear_when_they_happened(show, with_model):
    session, model = reviewed(with_model, lambda _: propose())
    session.deliver_probes()
    page = show(recording_of(session))
    spends = [role["spend"] for role in session.status()["roles"].values()]
    expect(page.locator("#spend-value")).to_have_text(
        f"{sum(s['input'] + s['output'] for s in spends):,} tokens"
    )
    tab(page, "Probes")
    expect(page.locator("#middle .state")).to_have_text("delivered")
    page.locator("#back").click()
    expect(page.locator("#middle .state")).to_have_text("pending")
    tab(page, "Reviews")
    listed(page, "middle").filter(has_text="The TITLE").click()
    expect(page.locator("#detail")).to_contain_text(f"The reviewer, with {model.name}")
    page.locator("#slider").fill("0")
    expect(page.locator("#spend-value")).to_have_text("0 tokens")
    expect(page.locator("#middle")).to_have_text("No reviews so far.")


def test_session_text_is_only_ever_text(show):
    history = History(Chat(prefix="<b>").user(MARKUP).tool("<i>", MARKUP, command=MARKUP))
    history.observe(["<b>1"], (MARKUP, "<b>1"))
    page = show(recorded(history, id="</title><b>"))
    page.locator("#search").fill("<img")
    listed(page, "left").first.click()
    expect(page.locator("#detail .body")).to_have_text(MARKUP)
    for name in ("Branches", "Events", "All memories"):
        tab(page, name)
        assert (page.locator("img, i").count(), page.locator("script").count()) == (0, 2)
    assert page.title() == "</title><b> · contemplator"


def test_ten_thousand_entries_are_searched_and_scrolled_with_few_elements(show):
    page = show(recorded(History(Chat().facts(5000))))
    expect(listed(page, "left").nth(-2)).to_contain_text("FACT_4999")
    page.locator("#left").evaluate("list => list.scrollTop = 0")
    expect(listed(page, "left").first).to_contain_text("FACT_000")
    assert page.locator("*").count() < 1500
    page.locator("#search").fill("fact_2500 PORT")
    expect(listed(page, "left")).to_have_text(["FACT_2500: the port of service 2500 is 9500."])
    page.locator("#slider").fill("5000")
    expect(page.locator("#middle")).to_have_text("Nothing matches.")


def test_the_command_writes_a_private_file_and_opens_it_unless_told_not_to(env, tmp_path):
    path = exported(tmp_path / "x.jsonl", session_s=recorded(History(Chat().user("Hello."))).events)
    opened, existing = tmp_path / "opened", tmp_path / "existing.html"
    env = env | {"BROWSER": f"{sys.executable} -c \"import sys; open('opened', 'w').write(sys.argv[1])\" %s"}
    existing.touch(0o644)
    command("inspect", path, "--output", existing, "--no-open", env=env, cwd=tmp_path)
    assert (existing.stat().st_mode & 0o777, opened.exists()) == (0o600, False)
    page = tmp_path / "contemplator-s.html"
    assert command("inspect", path, env=env, cwd=tmp_path).stdout == f"{page}\n"
    assert (page.stat().st_mode & 0o777, opened.read_text()) == (0o600, page.as_uri())

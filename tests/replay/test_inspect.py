"""The page that `inspect` writes, in Chromium."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from contemplator.core.ledger.branch import Branch
from contemplator.replay import source
from contemplator.replay.page import data, document, renders
from contemplator.replay.verify import reproduce
from contemplator_events.types import opinion
from contemplator_events.types.conversation import LeafMoved
from tests.replay.test_replay import compaction, exported, fresh_states, recorded, tangled, unanswered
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


@pytest.fixture(scope="module")
def window(browser):
    """The one page of all tests, with the errors that it logs and the addresses that it loads."""
    page, faults, requests = browser.new_page(offline=True), [], []
    page.set_default_timeout(10_000)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    return page, faults, requests


@pytest.fixture
def show(window, tmp_path):
    """Opens a recording's page. It must log no error and load nothing but itself."""
    (page, faults, requests), path = window, tmp_path / "page.html"
    faults.clear()
    requests.clear()

    def open_page(recording, width=1400):
        document.write(recording, path)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    yield open_page
    assert (faults, set(requests)) == ([], {path.as_uri()})


def title(page):
    return page.locator("#detail .head code")


def section(page, name):
    return page.locator("#detail section", has=page.get_by_role("heading", name=name))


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
    expect(page.locator("#detail .head .state")).to_have_text("consumed")
    expect(page.locator(".life li").last).to_contain_text("event 7on another branch")
    page.locator(".life").get_by_text(summary).click()
    expect(page.locator(".graph path")).to_have_count(4)
    page.locator(".node", has_text="Beta too.").click()
    expect(title(page)).to_have_text("e3")

    tab(page, "Branches")
    page.locator("#left .row", has_text="from e1").click()
    expect(page.locator("#position")).to_have_value("6")
    tab(page, "Compactions")
    expect(page.locator("#left .state")).to_have_text(["verified", "not yet"])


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


def crowded():
    """A compaction with too little room, a stored text, and entries that stay in the context."""
    chat = Chat().user("Never touch prod.").tool("read", "1", path="a.py").tool("read", "2", path="b.py")
    for number in range(60):
        chat.agent(f"Finding {number}: " + "the cache is cold and the index is stale. " * 3)
    history = History(chat)
    history.observe(["e1"], ("Prod is never to be touched", "e1", {"relevance": "critical"}))
    event, text = compaction(history.ledger, first_kept="e63", cap=1000)
    history.add(event.model_copy(update={"text": text}))
    return history, text


def test_a_compaction_shows_its_text_and_a_folded_memory_leads_to_its_range(show):
    history, text = crowded()
    folded = dict(re.findall(r"^\[(\w+)\] .*: (\d+) more memor\w+, folded$", text, re.MULTILINE))
    total = sum(map(int, folded.values()))
    page = show(recorded(history))
    page.locator("#back").click()
    page.locator("#forward").click()
    assert page.locator("#detail .body").text_content() == text
    expect(page.locator(".tally")).to_contain_text(f"{total} folded, 3 still in the context. Verified")
    expect(section(page, "Folded").locator("code")).to_have_text(list(folded))

    page.locator("#middle-filter").select_option(label=f"Folded or left out ({total})")
    expect(page.locator("#middle .row").last.locator(".state")).to_have_text("folded")
    lost = page.locator("#middle .row code").last.inner_text()
    assert lost not in text
    listed(page, "middle").last.click()
    expect(page.locator(".places li").first).to_have_text(f"compaction 1folded →{list(folded)[-1]}")
    page.locator(".places .id").first.click()
    expect(title(page)).to_have_text(list(folded)[-1])

    page.locator("#middle-filter").select_option("Rules")
    expect(listed(page, "middle")).to_have_text(["Prod is never to be touched"])
    page.locator("#middle-filter").select_option("All")
    name, size = next(iter(folded.items()))
    page.locator("#search").fill(f"[{name}]")
    expect(title(page)).to_have_text(name)
    expect(page.get_by_role("tab", name="Active")).to_have_text(f"Active{size}")
    page.locator("#back").click()  # before the compaction, nothing was folded
    expect(page.locator("#middle .state")).to_have_count(0)


def test_a_compaction_that_stored_no_text_is_shown_as_the_first_renderer_made_it():
    path = Path(__file__).parents[1] / "golden" / "release-1" / "export.jsonl"
    streams = (json.loads(line).get("stream", "") for line in path.read_bytes().splitlines())
    recordings = [source.from_file(path, name[8:]) for name in streams if name.startswith("session:")]
    shown = [each for recording in recordings for each in renders.compactions(recording)]
    texts = [text for recording in recordings for _, text in reproduce(recording)]
    assert [each["text"] for each in shown] == texts
    assert {each["outcome"] for each in shown} >= {"verified"}
    assert all(each["shown"] for each in shown)


def test_a_link_back_and_a_reload_restore_the_view(show):
    page = show(recorded(History(Chat().facts(5))))
    page.locator("#slider").fill("8")
    listed(page, "left").first.click()
    page.locator("#search").press_sequentially("fact_002")
    expect(page).to_have_url(re.compile("#at=8&entry=e1&q=fact_002$"))
    page.locator("#left-filter").select_option("User")
    tab(page, "All memories")
    listed(page, "left").click()
    link = page.url

    def expect_the_view():
        expect(title(page)).to_have_text("e5")
        expect(page.locator("#position")).to_have_value("8")
        expect(page.locator("#search")).to_have_value("fact_002")
        expect(page.locator("#left-filter")).to_have_value("User")
        expect(page.get_by_role("tab", name="All memories")).to_have_attribute("aria-selected", "true")

    page.reload()
    expect_the_view()
    for _ in range(4):  # the eight keys are one step
        page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(title(page)).to_have_text("e1")
    page.goto(link.partition("#")[0] + "#at=x&event=-9&left=%&left-filter=constructor")
    expect(page.locator("#detail")).to_contain_text("Select anything")
    page.goto(link)
    expect_the_view()


def test_filters_find_failures_and_superseded_memories_and_a_result_has_its_command(show):
    chat = Chat().tool("bash", "fine", command="ls").tool("bash", "boom", failed=True, command="make all")
    history = History(chat)
    [old] = history.observe(["e1", "e2"], ("It builds", "e2"))
    [new] = history.observe(["e3", "e4"], ("It is broken", "e4", {"supersedes": (old,)}))
    probe = {"anchor": "e4", "id": "abcdef012345"}
    history.add(opinion.ProbeRaised(**probe, at=1, text="Tested?", cites=(new,), concern="open_request"))
    history.add(opinion.ProbeDelivered(**probe))
    verdicts = {probe["id"]: "changed_course"}
    history.add(opinion.ContemplationRecorded(anchor="e4", at=2, outcome="silence", verdicts=verdicts))
    page = show(recorded(history))
    expect(page.locator("#detail .head")).to_contain_text(re.compile("changed course.*concern: open request"))

    page.locator("#left-filter").select_option(label="Failures (1)")
    expect(page.locator("#left .row code")).to_have_text("make all")
    listed(page, "left").click()
    expect(page.locator(".asked .call")).to_contain_text("command: make all")
    page.get_by_text("Asked for in entry e3").click()
    expect(section(page, "Results").locator(".text")).to_have_text("boom")

    tab(page, "All memories")
    page.locator("#middle-filter").select_option("Superseded")
    expect(listed(page, "middle")).to_have_text(["It builds"])
    listed(page, "middle").click()
    page.locator(".life").get_by_text("event 6").click()
    expect(page.locator("#detail .facts")).to_contain_text("2026-01-05 09:01:20 UTC")
    expect(section(page, "Changed").locator(".text")).to_contain_text(["It builds"])


def test_an_event_opens_and_an_unanswered_reservation_is_labelled(show):
    page = show(recorded(unanswered()))
    expect(page.locator("#spend-value")).to_have_text("10,910 tokens")
    expect(page.locator("#spend-reserved")).to_have_text("includes 10,000 reserved for 2 unanswered calls")
    tab(page, "Events")
    page.locator("#left-filter").select_option("Failures")
    listed(page, "left").click()
    expect(page.locator("#detail .facts")).to_contain_text("1970-01-02 00:00:01 UTC")
    expect(section(page, "Fields")).to_contain_text("too slow")
    expect(section(page, "Its run")).to_contain_text("3 calls, 10,910 tokens, which includes 10,000 reserved")
    page.locator("#slider").fill("4")
    expect(page.locator("#spend-reserved")).to_be_empty()


def test_in_half_a_window_the_keys_alone_lead_to_each_match_of_a_long_entry(show):
    log = "".join(f"line {number}{' needle' if number in (200, 390) else ''}\n" for number in range(400))
    chat = Chat().facts(30).tool("bash", log, command="cat log").agent("A needle, then.")
    page = show(recorded(History(chat)), width=700)
    for key in ("/", *"needle", "Enter"):
        page.keyboard.press(key)
    expect(title(page)).to_have_text("e62")
    for pane in ("#left", "#middle", "#detail", "#detail mark >> nth=0"):
        expect(page.locator(pane)).to_be_in_viewport(ratio=0.99)
    assert page.locator("#detail .body").evaluate("body => body.scrollHeight <= body.clientHeight")
    page.keyboard.press("n")
    expect(page.locator("#detail mark").last).to_be_in_viewport()
    expect(title(page)).to_be_in_viewport()
    page.keyboard.press("ArrowDown")
    expect(title(page)).to_have_text("e63")
    for _ in range(4):  # the other list's tabs, its filter, the list, and then the details
        page.keyboard.press("Tab")
    expect(page.locator("#detail")).to_be_focused()
    page.keyboard.press("w")
    assert page.locator("#detail").bounding_box()["width"] > 650


def test_the_why_command_of_a_page_made_from_a_file_runs_from_another_folder(show, env, tmp_path):
    chosen = recorded(History(Chat(prefix="-it's").user("Use port 80.")))
    other = recorded(History(Chat().user("Hello.")))
    path = exported(tmp_path / "my $export.jsonl", session_other=other.events, session_s=chosen.events)
    page = show(source.from_file(Path(os.path.relpath(path)), "s"))
    for pane in ("left", "middle"):
        listed(page, pane).click()
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        assert program == "contemplator"
        assert "Use port 80." in command(*arguments, env=env, cwd="/").stdout


def test_session_text_is_only_ever_text(show):
    history = History(Chat(prefix="<b>").user(MARKUP).tool("<i>", MARKUP, command=MARKUP))
    history.observe(["<b>1"], (MARKUP, "<b>1"))
    page = show(recorded(history, id="</title><b>"))
    page.locator("#search").fill("<img")
    listed(page, "left").first.click()
    expect(page.locator("#detail .body")).to_have_text(MARKUP)
    for name in ("Branches", "Events", "Compactions", "All memories"):
        tab(page, name)
        listed(page, "left").last.click()
        assert (page.locator("img, i").count(), page.locator("script").count()) == (0, 2)
    page.locator("#search").fill(MARKUP + " ([*")
    page.reload()
    expect(page.locator("#search")).to_have_value(MARKUP + " ([*")
    assert page.title() == "</title><b> · contemplator"


def test_ten_thousand_entries_are_searched_and_scrolled_with_few_elements(show):
    page = show(recorded(History(Chat().facts(5000))))
    expect(listed(page, "left").nth(-2)).to_contain_text("FACT_4999")
    page.locator("#left").evaluate("list => list.scrollTop = 0")
    expect(listed(page, "left").first).to_contain_text("FACT_000")
    assert page.locator(".list *").count() < 1000
    page.locator("#search").fill("fact_2500 PORT")
    expect(listed(page, "left")).to_have_text(["FACT_2500: the port of service 2500 is 9500."])
    page.locator("#slider").fill("5000")
    expect(page.locator("#middle")).to_have_text("Nothing matches.")


@pytest.mark.parametrize("seed", range(3))
def test_the_page_works_out_each_state_at_each_position_of_a_tangled_tree(show, seed):
    recording = tangled(seed)
    shown = show(recording).evaluate("""JSON.stringify(events.map(({ position }) => {
      setPosition(position);
      const active = data.memories.filter((memory) => stateOf(memory) === "active");
      const totals = [active.length, active.reduce((sum, memory) => sum + memory.tokens, 0)];
      const states = data.memories.filter(exists).map((memory) => [memory.id, stateOf(memory)]);
      return [Object.fromEntries(states), totals, [series.active[position], series.pool[position]]];
    }))""")
    for fresh, (states, totals, plotted) in zip(fresh_states(recording), json.loads(shown), strict=True):
        assert states.items() <= fresh.items()
        assert totals == plotted
        assert totals[0] == list(fresh.values()).count("active")


def test_a_memory_that_two_branches_made_is_active_on_both(show):
    history = History(Chat().agent("Alpha.").agent("One way."))
    history.observe(["e1", "e2"], ("Alpha chosen", "e1"))
    history.publish(Chat("e1", "b").agent("Another way.").entries)
    history.observe(["e1", "b1"], ("Alpha chosen", "e1"))
    history.add(LeafMoved(leaf="e2"))
    page = show(recorded(history))
    listed(page, "middle").get_by_text("Alpha chosen").click()
    expect(page.locator(".life:not(.places) li span")).to_have_text(["active", "on another branch", "active"])


def test_moves_along_a_trunk_neither_fold_it_anew_nor_lengthen_its_memories_lives(monkeypatch):
    history, folded, advance = History(Chat().facts(500)), [], Branch.advance
    for number in range(40):
        history.publish(Chat(f"e{950 if number % 2 else 450}", f"b{number}-").agent("Or so.").entries)

    def counted(branch, nodes, *more):
        folded.extend(nodes)
        advance(branch, nodes, *more)

    monkeypatch.setattr(Branch, "advance", counted)
    memories = data.collect(recorded(history))["memories"]
    assert len(folded) < 7000  # from the root it would be 30,000
    assert {len(memory["life"]) for memory in memories} == {1}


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

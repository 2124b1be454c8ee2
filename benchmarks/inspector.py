"""Whether the page of `inspect` stays quick with 1,000 branches, in Chromium. The sessions are generated.

Each has about 10,000 entries. A move lasts from its input to the frame that shows it. Times are those of the
CPU, for the page that of its main thread, so that other work on the machine does not count.
"""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.generated import turn, words
from benchmarks.table import Row, print_table
from contemplator.replay.page import document
from contemplator.replay.source import Recording
from contemplator_events import codec
from tests.support.sessions import Chat, History

TRUNK, BRANCHES = 250, 1000  # stretches of about eight entries
REPEATS = 9
MOVE_TARGET_MS = 100
# Each shape gives the entry from which a stretch after the trunk goes on, out of those of the stretches before it.
SHAPES = {
    "1,000 branches, each a step back": lambda stretches, _: stretches[-1][-3],
    "1,000 branches off all parts of a trunk": lambda stretches, rng: rng.choice(stretches[:TRUNK])[-3],
}
# Each is JavaScript, in which `share` runs from 0 to 1.
MOVES = {
    "drag the slider": "enter('slider', Math.round(share * document.getElementById('slider').max))",
    "scroll the timeline": "list.scrollTop = share * list.scrollHeight",
    "select an entry": "list.querySelectorAll('.row')[Math.floor(share * 10)].click()",
    "search": "enter('search', 'ba' + 'cdfghik'[Math.floor(share * 7)])",
}
UNTIL_SHOWN = """async (share) => {
  const list = document.getElementById("left");
  const enter = (id, value) =>
    Object.assign(document.getElementById(id), { value }).dispatchEvent(new Event("input"));
  MOVE;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


def recording(fork_of):
    rng, made, stretches = random.Random(0), History(), []
    for number in range(TRUNK + BRANCHES):
        end = stretches[-1][-1] if stretches else None
        chat = Chat(end if number < TRUNK else fork_of(stretches, rng), f"b{number}-")
        while len(chat.entries) < 8:
            turn(chat, rng)
        made.publish(chat.entries)
        stretches.append(ids := [entry.id for entry in chat.entries])
        made.observe(ids[:-2], (words(rng, 12), ids[0]), (words(rng, 12), ids[4]))
    return Recording("generated", list(map(codec.encode, made.events)))


def rows():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        return [Row("The inspector", "not measured: Chromium is not on PATH")]
    found = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser, path = playwright.chromium.launch(executable_path=program), Path(folder) / "page.html"
        for shape, fork_of in SHAPES.items():
            session, start = recording(fork_of), time.process_time()
            document.write(session, path)
            written = f"{time.process_time() - start:.1f} s of CPU, {path.stat().st_size / 1e6:.0f} MB"
            found.append(Row(f"Inspector, {shape}: write the page", written))
            found += _in_browser(browser, path, f"Inspector, {shape}")
    return found


def _in_browser(browser, path, title):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(path.as_uri(), timeout=0)
    found = [Row(f"{title}: open it", f"{_busy_ms(tools):.0f} ms")]
    for name, move in MOVES.items():
        times = []
        for step in range(REPEATS):
            start = _busy_ms(tools)
            page.evaluate(UNTIL_SHOWN.replace("MOVE", move), step / REPEATS)
            times.append(_busy_ms(tools) - start)
        median = statistics.median(times)
        target = f"{MOVE_TARGET_MS} ms"
        found.append(Row(f"{title}: {name}", f"{median:.0f} ms", "", target, median <= MOVE_TARGET_MS))
    page.close()
    return found


def _busy_ms(tools):
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


if __name__ == "__main__":
    print_table(rows())

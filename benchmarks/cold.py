"""Cold starts as a session grows: a new bridge, whole commands, a new worker, and a search of many sessions.

    python -m benchmarks.cold [SIZE ...] [--sessions N]
    python -m benchmarks.cold --once 1000000

Times are medians of processor time, the process's own and its children's, with the wall time beside them.
The projection is level but for the last 100 entries, half of what it may lag by. It needs Linux.
"""

import argparse
import statistics
from itertools import pairwise

from benchmarks.cold_measures import KINDS, MOVED_ENTRIES, PROJECT_SESSION_ENTRIES, measure, project_search
from benchmarks.table import Row, print_table, without_data
from tests.support.processes import DATA

SIZES = (10_000, 100_000)
DEADLINE_SECONDS = 8  # Pi's, for any one request
PROJECT_SESSIONS = 500
TIMED = {
    **{what: f"A new bridge's first {what}" for what in ("prompt", "compaction", "search")},
    "move": f"Its first move, back by {MOVED_ENTRIES} entries, and a prompt (one run)",
    **{f"`{name}`": f"`{name}`, whole process" for name in ("status", "view", "search", "recall")},
}


def each(found, what, pick=statistics.median):
    return " / ".join(rounded(pick(figures[what])) for figures in found)


def timed(found, what):
    return f"{each(found, what)} s (wall {each(found, f'{what}, wall')})"


def rounded(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def judged(found, kind):
    """Each size is held to twice the figure of the size before it."""

    def is_flat(what):
        medians = [figures.median(what) for figures in found]
        return all(large <= 2 * small for small, large in pairwise(medians))

    growth = "twice" if found[1:] else ""
    for what, name in TIMED.items():
        is_in_time = all(max(figures[f"{what}, wall"]) < DEADLINE_SECONDS for figures in found)
        target = ", and ".join(filter(None, [growth, f"{DEADLINE_SECONDS} s"]))
        yield Row(f"{name}, {kind}", timed(found, what), "", target, is_flat(what) and is_in_time)
    memory = f"{each(found, 'memory')} MB"
    yield Row(f"The bridge's memory, {kind}", memory, "", growth, is_flat("memory") if growth else None)
    memory = each(found, "builder's memory")
    yield Row(
        f"Building a projection from nothing, {kind}; one run",
        f"{timed(found, 'build')}; {memory} MB; {each(found, 'disk')} MB on disk",
    )
    if "far move" in found[0]:
        what = f"The first move back by half of the session, {kind}; one run"
        yield Row(what, timed(found, "far move"), f"a fold from zero {timed(found, 'fold')}")
    if "first job" in found[0]:
        yield Row(
            "A worker with no projection: wall time until its first job starts; one run",
            f"{each(found, 'first job')} s",
        )
        yield Row(
            "Meanwhile, wall time until another session's job starts",
            f"{each(found, 'wait')} s; at worst {each(found, 'wait', max)} s, of {each(found, 'wait', len)}",
            f"on an idle worker {each(found, 'wait when idle')} s",
        )


def search_row(sessions):
    figures = project_search(sessions)
    ratio = figures.median("many") / figures.median("one")
    return Row(
        f"`search` of a project of {sessions} sessions of {PROJECT_SESSION_ENTRIES} entries",
        f"{timed([figures], 'many')}; {ratio:.1f} times",
        f"one session {timed([figures], 'one')}",
        "5 times",
        ratio <= 5,
    )


def rows(sizes=SIZES, sessions=PROJECT_SESSIONS):
    if not DATA.is_dir():
        return [without_data("Cold starts")]
    found = []
    for observed, kind in KINDS.items():
        found += judged([measure(size, observed) for size in sizes], kind)
    return [*found, search_row(sessions)]


def main():
    parser = argparse.ArgumentParser(description="Cold starts as a session grows.")
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES, metavar="SIZE", help="in entries")
    parser.add_argument("--sessions", type=int, default=PROJECT_SESSIONS, help="in the searched project")
    parser.add_argument("--once", type=int, metavar="SIZE", help="only one run, on one observed session")
    given = parser.parse_args()
    if given.once and DATA.is_dir():
        print_table(judged([measure(given.once, True, repeats=1, with_folds=False)], KINDS[True]))
    else:
        print_table(rows(given.sizes, given.sessions))


if __name__ == "__main__":
    main()

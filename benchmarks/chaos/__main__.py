"""python -m benchmarks.chaos [--short] [--seed N]

The seed fixes the conversations and the order of the faults. Where each fault lands is up to the machine.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.chaos import takeover
from benchmarks.chaos.checks import CHECKS, Outcome
from benchmarks.chaos.fleet import DAILY_BUDGET, Fleet
from benchmarks.chaos.model import Model
from benchmarks.chaos.talker import Talker
from contemplator import clock
from contemplator.replay.source import from_log
from contemplator_events.types import work
from contemplator_events.types.opinion import ReviewConcluded
from tests.support.model_server import ModelServer
from tests.support.processes import environment, until


@dataclass(frozen=True)
class Size:
    """There are `rounds` of each kind of fault, one every `pause` seconds. The run is cut off at `limit`."""

    sessions: int
    turns: int
    rounds: int
    pause: float
    limit: int


FULL = Size(sessions=50, turns=16, rounds=12, pause=1.5, limit=1200)
SHORT = Size(sessions=8, turns=12, rounds=1, pause=0.7, limit=300)


def drive(fleet, model, talkers, size, random):
    """Each fault comes while some of the sessions are taking a turn. Returns how many came of each kind."""
    kinds = [*fleet.faults, *model.MISDEEDS]
    plan = [kind for _ in range(size.rounds) for kind in random.sample(kinds, len(kinds))]
    turns = [talker for _ in range(size.turns - 2) for talker in random.sample(talkers, len(talkers))]
    for talker in talkers * 2:
        talker.turn()
    until(lambda: len(model.bills) >= len(talkers), 180, "the workers' first calls")
    done = Counter()
    with ThreadPoolExecutor(1) as clients:
        for step, kind in enumerate(plan):
            share = turns[step * len(turns) // len(plan) : (step + 1) * len(turns) // len(plan)]
            taken = [clients.submit(_slowly, talker, size.pause / len(share)) for talker in share]
            time.sleep(size.pause * random.uniform(0.2, 0.8))
            if kind in fleet.faults:
                fleet.faults[kind]()
                done[kind] += 1
            else:
                model.pending.append(kind)
            for turn in taken:
                turn.result()
            print(f"fault {step + 1} of {len(plan)}: {kind}", file=sys.stderr)
    for _ in range(3):  # a wait gives work that has fallen back to the digest one more try
        for talker in talkers:
            talker.finish(size.limit)
    return done + model.done


def _slowly(talker, seconds):
    talker.turn()
    time.sleep(seconds)


def judge(fleet, model, talkers):
    """Prints each check with its violations, and returns how many there were."""
    log, store = fleet.backend.log, fleet.backend.store
    for worker in fleet.workers:
        worker.kill()
    outcomes = [
        Outcome(
            talker,
            from_log(log, talker.session.id),
            fleet.witnessed.get(talker.stream, []),
            sum(tokens for name, tokens in model.bills if name == talker.model.id),
            int(store.redis.hget(store.key("meta", talker.stream), "tokens") or 0),
        )
        for talker in talkers
    ]
    events = [event for outcome in outcomes for event in outcome.events]
    types = Counter(event.type for event in events)
    failures = Counter(event.kind for event in events if isinstance(event, work.JobFailed))
    reviews = sum(isinstance(event, ReviewConcluded) for event in events)
    print(
        f"{len(talkers)} sessions, {len(events):,} events, {types['leaf_moved']} branchings, "
        f"{types['job_finished']:,} jobs, {reviews} reviews, {types['compaction_recorded']} compactions"
    )
    print(f"failed attempts: {_listed(failures)}")
    found = {
        check.__name__.replace("_", " "): [
            f"{o.talker.stream}: {text}" for o in outcomes for text in check(o)
        ]
        for check in CHECKS
    }
    days = {clock.utc_day(event.at) for event in events if isinstance(event, work.CallStarted)}
    daily, total = sum(map(log.spent_on, days)), sum(outcome.counted for outcome in outcomes)
    if not daily == total <= DAILY_BUDGET:
        found["no budget is exceeded"].append(f"the day's count is {daily:,}, and the sessions' {total:,}")
    found["reviews ran and budgets were reached"] = (
        [] if reviews and failures["budget"] else ["they were not"]
    )
    found["no worker broke"] = [line[:2000] for line in fleet.logs().splitlines() if "Traceback" in line]
    for name, violations in found.items():
        print(f"{'FAILED' if violations else 'ok':<8}{name}", *violations[:5], sep="\n        ")
    return sum(map(len, found.values()))


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def run(folder, size, seed):
    model = Model()
    with closing(ModelServer()) as models:
        with closing(Fleet(folder, models, Random(seed))) as fleet:
            talkers = [
                Talker(number, seed, models.add(model), fleet.shared) for number in range(size.sessions)
            ]
            faults = drive(fleet, model, talkers, size, Random(seed))
            print(f"seed {seed}, {faults.total()} faults: {_listed(faults)}")
            violations = judge(fleet, model, talkers)
        if size is FULL:
            seconds = takeover.measure(folder / "takeover", models)
            late = seconds > takeover.LIMIT_SECONDS
            print(
                f"{'FAILED' if late else 'ok':<8}a killed worker's job was finished after {seconds:.1f} seconds"
            )
            violations += late + (faults.total() < 100)
    return violations


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
    parser.add_argument("--short", action="store_true", help="8 sessions, and one fault of each kind")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    size, start = SHORT if arguments.short else FULL, time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="contemplator-chaos-"))
    own = environment(folder)
    os.environ.clear()
    os.environ.update(own)
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(f"cut off; the logs are in {folder}"))
    signal.alarm(size.limit)
    if run(folder, size, arguments.seed):
        sys.exit(f"failed; the logs and the data are in {folder}")
    shutil.rmtree(folder)
    print(f"passed in {time.monotonic() - start:.0f} seconds")


if __name__ == "__main__":
    main()

"""No behaviour of a model, and no fault of ours, spends or spins without progress."""

from random import Random

import pytest

from contemplator import clock
from contemplator.operations import failures
from contemplator_events.types.results import ObservationsRecorded
from contemplator_events.types.work import JobFailed
from contemplator_workers.agents import AGENTS
from contemplator_workers.service.actors import Actors
from tests.support.misbehaving import misdeeds
from tests.support.model_server import error
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat

ALONE = {"contemplator_enabled": False, "summarizer_enabled": False, "observe_after_tokens": 1}
HOUR_MS = 3_600_000


@pytest.fixture
def serve(bench, models):
    def open(script, **settings):
        model = models.add(script)
        bench.open({"api_base": models.url}, model=model.name, **settings)
        return model

    return open


def is_held_back(bench, role, stream=None):
    return all(job.at > clock.now() for job in bench.due(stream) if job.role == role and job.models)


@pytest.mark.parametrize("seed", range(8))
def test_after_any_job_what_is_due_has_changed_or_a_backoff_stands(serve, bench, tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    random, scripts = Random(seed), list(misdeeds().values())
    habit, behave = scripts[seed % len(scripts)], agents()
    small = {
        "memory_max_tokens": 600,
        "summarizer_sampling_threshold_tokens": 300,
        "observer_chunk_max_tokens": 600,
    }
    eager = {"contemplator_min_turns": 0, "contemplator_min_new_observations": 1, "observe_after_tokens": 1}
    model = serve(behave, agent_max_turns=3, **small | eager)
    chat = Chat().facts(20, padding=4)
    bench.session.publish(chat.entries[:24])
    bench.work()
    model.use(lambda request: random.choice([habit] * 12 + scripts)(request))
    project = bench.client.project(tmp_path)._stream
    for entries in (chat.entries[24:32], chat.entries[32:]):
        bench.session.publish(entries)
        bench.session._stream.request_summary("")
        project.request_dream(project.backend.settings, [bench.session.id])
        for stream in (bench.stream, project.projector.stream):
            settle(bench, stream)


def settle(bench, stream):
    """Run the jobs of the next ten seconds. None may redo, at once, what the one before it did."""
    end, last = clock.now() + 10_000, {}
    for _ in range(100):
        job = min(bench.due(stream), key=lambda job: job.at, default=None)
        if not job or job.at > max(end, clock.now()):
            return
        bench.skipped_ms += max(job.at - clock.now(), 0)
        bench.attempt(job.role, stream)
        run = bench.ledger(stream).work.latest[job.role]
        before, last[job.role] = last.get(job.role), run
        if isinstance(run.ended, JobFailed):
            ended = run.ended
            shrank = ended.kind == "overflow" and ended.room
            assert shrank or max(ended.not_before, ended.rest_until, ended.aside_until) > ended.at
        if before and before.calls and run.calls and not isinstance(before.ended, JobFailed):
            assert run.calls[0].started.sha256 != before.calls[0].started.sha256
    raise AssertionError("the work does not end")


@pytest.mark.parametrize("results", ["repeated", "new but idle"])
def test_a_job_that_changes_nothing_fails_and_backs_off_further_each_time(serve, bench, monkeypatch, results):
    class Idle(AGENTS["observer"]):
        def results(self):
            novelty = "" if results == "repeated" else str(clock.now())
            return [ObservationsRecorded(anchor="e1", first_key=novelty)]

    monkeypatch.setitem(AGENTS, "observer", Idle)
    model = serve(observe_each, **ALONE)
    bench.session.publish(Chat().facts(2).entries)
    bench.work(seconds=100)
    assert [failure.kind for failure in bench.failures()] == ["stalled"] * 3
    assert len(model.requests()) == 3
    assert is_held_back(bench, "observer")
    assert "no progress" in bench.session.status()["roles"]["observer"]["last_error"]["cause"]


@pytest.mark.parametrize("step", ["__init__", "results"])
def test_a_fault_in_an_agent_is_a_recorded_failure_with_a_backoff(serve, bench, monkeypatch, step):
    monkeypatch.setattr(AGENTS["observer"], step, lambda *_: 1 / 0)
    serve(observe_each, **ALONE)
    bench.session.publish(Chat().facts(2).entries)
    bench.work(seconds=30)
    assert [failure.kind for failure in bench.failures()] == ["crash"] * 3
    assert "ZeroDivisionError" in bench.failures()[0].cause
    assert is_held_back(bench, "observer")


@pytest.mark.parametrize("way", ["retry", "the next look"])
def test_a_backoff_from_a_clock_that_was_fast_ends(serve, bench, way):
    serve(in_turn(error(429), observe_each), **ALONE)
    bench.session.publish(Chat().facts(2).entries)
    bench.skipped_ms = 8 * HOUR_MS
    bench.attempt("observer")
    bench.skipped_ms = 0
    assert is_held_back(bench, "observer")
    if way == "retry":
        assert [work.kind for work in failures.retry(bench.backend, [bench.stream])] == ["rate"]
    else:
        Actors(bench.backend, lambda *_: None).look(bench.stream)
    bench.work()
    assert bench.session.status()["backlog"]["entries"] == 0


def test_retry_ends_a_providers_delay_and_a_look_does_not(serve, bench):
    serve(lambda _: error(429, retry_after=3600), **ALONE)
    bench.session.publish(Chat().facts(2).entries)
    bench.attempt("observer")
    Actors(bench.backend, lambda *_: None).look(bench.stream)
    assert is_held_back(bench, "observer")
    failures.retry(bench.backend, [bench.stream])
    assert not is_held_back(bench, "observer")

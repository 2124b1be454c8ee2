"""Runs the scenarios on the caller's own model, in an embedded runtime that is thrown away afterwards."""

import logging
import tempfile
from contextlib import contextmanager

from benchmarks.scenarios.scenario import load, names
from benchmarks.scenarios.score import SETTINGS, play
from benchmarks.table import Row
from contemplator import BadInput, Client, config
from contemplator.core.settings import Settings
from contemplator.engine.connection import Connection
from contemplator.runtime import embedded
from contemplator.runtime.home import Home

LABEL = "The scenarios are model-written, not recordings of real sessions."
TITLE = "Scenarios (model-written)"
# Of the caller's settings, only the way to the model counts, so that scores can be compared.
KEPT = {"api_base", "api_key", "model_window", "request_timeout_seconds", "retry_base_seconds"}


def rows(model=None, only=()):
    if not model:
        return [Row(TITLE, "not measured: run `python -m benchmarks.scenarios --model NAME`")]
    return table(list(outcomes(model, only)))


def outcomes(model, only=()):
    with _client(model) as client:
        for name in dict.fromkeys(only or names()):
            yield play(load(name), client.session(name))


def table(found):
    faulty = [outcome for outcome in found if outcome.scenario.fault]
    healthy = [outcome for outcome in found if not outcome.scenario.fault]
    groups = {"planted faults cited": faulty, "healthy sessions left alone": healthy}
    return [*map(_row, faulty + healthy), *(_total(what, group) for what, group in groups.items() if group)]


def _row(outcome):
    scenario = outcome.scenario
    return Row(
        f"{TITLE}: {scenario.name} ({scenario.fault or 'healthy'})",
        f"error: {outcome.reason}" if outcome.verdict == "error" else outcome.reason,
        target="cites the planted evidence" if scenario.fault else "silence",
        met={"pass": True, "fail": False, "error": None}[outcome.verdict],
    )


def _total(what, group):
    verdicts = [outcome.verdict for outcome in group]
    errors = f" ({verdicts.count('error')} ended in an error)" if "error" in verdicts else ""
    return Row(f"{TITLE}: {what}", f"{verdicts.count('pass')} of {len(group)}{errors}")


@contextmanager
def _client(model):
    own = config.load(logging.warning).model_dump(include=KEPT)
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=home, model=model, **own, **SETTINGS)
        if not model or not settings.uses_models:
            raise BadInput("the scenarios need a litellm model")
        try:
            with Client(Connection(settings, logging.warning)) as client:
                yield client
        finally:
            embedded.stop(Home(settings.home))

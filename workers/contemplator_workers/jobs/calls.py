"""A model call under the budget guard: reserve, ask, settle. Each step is an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from contemplator import clock
from contemplator.core.settings import SessionSettings
from contemplator.core.text import tokens
from contemplator.core.text.times import DAY_MS
from contemplator.storage.backend import Backend
from contemplator_events.errors import BudgetSpent
from contemplator_events.ids import random_id
from contemplator_events.redis import totals
from contemplator_events.redis.log import Charge
from contemplator_events.redis.relay import Relay
from contemplator_events.redis.schedule import Lease
from contemplator_events.redis.slots import slot
from contemplator_events.types.records import Message, Usage
from contemplator_events.types.work import CallFinished, CallStarted, JobStarted
from contemplator_workers.jobs.retry import NOT_RETRYABLE
from contemplator_workers.models.agent_use import AgentUse, is_local
from contemplator_workers.models.failure import Failure, Yielded
from contemplator_workers.models.model import CUT_OFF, Model, Reply, Request, least
from contemplator_workers.models.truncation import truncation

TOKENIZER_MARGIN = 1.25  # other models' tokenizers count more than ours
MAX_ADAPTATIONS = 3


@dataclass
class Caller:
    """Makes one run's model calls, with a fallback from each model to the next.

    `max_output` is the limit in tokens that an overflow has left, or 0.
    """

    backend: Backend
    settings: SessionSettings
    lease: Lease
    epoch: str
    job: JobStarted
    models: list[Model]
    max_output: int
    _unrecorded: tuple[Message, ...] = ()

    def call(self, request: Request, added: Sequence[Message]) -> Reply:
        """Ask each model in turn until one answers. That one is asked first for the rest of the run."""
        failures: list[Failure] = []
        self._unrecorded = tuple(added)
        for model in list(self.models):
            try:
                yields = self._gives_way(model)
                with slot(self.backend.store, model.name, self._limit(model), self.lease):
                    reply = self._adapting(model, request, yields)
            except Yielded:
                raise  # no fault of the model's, and a fallback may cost money
            except Failure as failure:
                failures.append(failure)
            else:
                self.models = [model, *(other for other in self.models if other is not model)]
                return reply
        retryable = (failure for failure in failures if failure.kind not in NOT_RETRYABLE - {"overflow"})
        raise next(retryable, failures[0])

    def _gives_way(self, model: Model) -> bool:
        """Whether this call must yield to the agent. If so, it first waits for the server to be free."""
        agent, mode = AgentUse(Relay(self.backend.store), self.lease.stream), self.settings.yield_to_agent
        if mode == "never" or not self.settings.relay:
            return False
        if mode == "auto" and not (is_local(model.hostname) and agent.is_local()):
            return False
        agent.await_free(self.backend.settings.request_timeout_seconds)
        return True

    def _limit(self, model: Model) -> int:
        limits = self.backend.settings.max_concurrent_calls
        return limits if isinstance(limits, int) else limits.get(model.name, limits.get("*", 0))

    def _adapting(self, model: Model, request: Request, yields: bool) -> Reply:
        """Ask again at once after a refusal that says how to."""
        for _ in range(MAX_ADAPTATIONS):
            before = replace(model.quirks)
            try:
                return self._call(model, request, yields)
            except Failure as failure:
                if not model.quirks.learn(failure) or model.quirks == before:
                    raise
        return self._call(model, request, yields)

    def _output_tokens(self, model: Model, request: Request, input_tokens: int) -> int:
        """The answer's tokens, and as much room for thinking as the window has."""
        thinking = model.thinking_tokens
        if self.job.window:
            thinking = max(min(thinking, self.job.window - input_tokens - request.max_output), 0)
        limits = (request.output_budget, self.max_output, model.max_output, model.quirks.max_output)
        return least(request.max_output + thinking, *limits)

    def _call(self, model: Model, request: Request, yields: bool) -> Reply:
        size = request.tokens()
        input_tokens = round(size * TOKENIZER_MARGIN)
        request = replace(request, max_output=self._output_tokens(model, request, input_tokens))
        reserved = Usage(input=input_tokens, output=request.max_output)
        price = model.price(reserved)
        if price is None and (self.settings.session_usd_budget or self.backend.settings.daily_usd_budget):
            budget = "session_usd_budget" if self.settings.session_usd_budget else "daily_usd_budget"
            raise Failure("budget", f"no price is known for {model.name}, so {budget} cannot be kept")
        started = CallStarted(
            call=random_id(),
            run=self.job.run,
            at=clock.now(),
            model=model.name,
            reserved=reserved.model_copy(update={"usd": price or 0.0}),
            added=self._unrecorded,
            sha256=request.sha256(),
        )
        self._reserve(started)
        self._unrecorded = ()
        try:
            reply = model.complete(request, self.backend.settings.request_timeout_seconds, yields)
        except Failure as failure:
            self._settle(started, _cost_of_failure(model, failure, started, size), None, failure.cause)
            raise
        if truncated := truncation(model.name, request, reply.usage.input):
            self._settle(started, reply.usage, reply.message, truncated.cause)
            raise truncated
        if not reply.usage.tokens:  # some servers report none
            output = tokens.estimate(reply.message.model_dump_json(exclude_defaults=True))
            reply = replace(reply, usage=_priced(model, Usage(input=size, output=output)))
        self._settle(started, reply.usage, reply.message, CUT_OFF if reply.cut_off else "")
        return reply

    def _reserve(self, started: CallStarted) -> None:
        charge = Charge(
            clock.utc_day(started.at),
            started.reserved.tokens,
            started.reserved.usd,
            daily_tokens=self.backend.settings.daily_token_budget,
            session_tokens=self.settings.session_token_budget or 0,
            session_usd=self.settings.session_usd_budget or 0,
            daily_usd=self.backend.settings.daily_usd_budget or 0,
        )
        try:
            self.backend.log.append(
                self.lease.stream, [started], epoch=self.epoch, lease=self.lease, charge=charge, mark=False
            )
        except BudgetSpent as spent:
            # Other calls' reservations may be refunded soon, so wait an hour at most, not until midnight.
            wait = min(DAY_MS - started.at % DAY_MS, DAY_MS // 24) / 1000 if spent.daily else 0
            need = f"{charge.tokens:,} tokens" + (f", or ${charge.usd:.4f}" if charge.usd else "")
            raise Failure("budget", f"{spent} (the next call needs up to {need})", wait) from None

    def _settle(self, started: CallStarted, usage: Usage, reply: Message | None, error: str) -> None:
        """Record what a call cost. It needs no lease: the spend stands even if another worker has the job."""
        finished = CallFinished(call=started.call, at=clock.now(), usage=usage, reply=reply, error=error)
        reserved = started.reserved
        charge = Charge(clock.utc_day(started.at), usage.tokens - reserved.tokens, usage.usd - reserved.usd)
        counts = totals.of_call(self.lease.role, started.model, usage)
        self.backend.log.append(
            self.lease.stream, [finished], epoch=self.epoch, charge=charge, mark=False, counts=counts
        )


def _cost_of_failure(model: Model, failure: Failure, started: CallStarted, input_tokens: int) -> Usage:
    """A request that was refused costs nothing. One that was read, or timed out, may well be charged for."""
    if failure.usage.tokens:
        return failure.usage
    if failure.kind == "timeout":
        return started.reserved
    was_read = failure.kind == "reply" or isinstance(failure, Yielded)
    return _priced(model, Usage(input=input_tokens)) if was_read else Usage()


def _priced(model: Model, usage: Usage) -> Usage:
    return usage.model_copy(update={"usd": model.price(usage) or 0.0})

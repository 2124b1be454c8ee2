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
from contemplator_events.redis.schedule import Lease
from contemplator_events.redis.slots import slot
from contemplator_events.types.records import Message, Usage
from contemplator_events.types.work import CallFinished, CallStarted
from contemplator_workers.jobs.retry import NOT_RETRYABLE
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import CUT_OFF, Model, Reply, Request

TOKENIZER_MARGIN = 1.25  # other models' tokenizers count more than ours


@dataclass
class Caller:
    """Makes one run's model calls, with a fallback from each model to the next."""

    backend: Backend
    settings: SessionSettings
    lease: Lease
    epoch: str
    run: str
    models: list[Model]

    def call(self, request: Request, added: Sequence[Message]) -> Reply:
        """Ask each model in turn until one answers. That one is asked first for the rest of the run."""
        failures: list[Failure] = []
        for model in list(self.models):
            try:
                with slot(self.backend.store, model.name, self._limit(model), self.lease):
                    reply = self._call(model, request, () if failures else added)
            except Failure as failure:
                failures.append(failure)
            else:
                self.models = [model, *(other for other in self.models if other is not model)]
                return reply
        retryable = (failure for failure in failures if failure.kind not in NOT_RETRYABLE - {"overflow"})
        raise next(retryable, failures[0])

    def _limit(self, model: Model) -> int:
        limits = self.backend.settings.max_concurrent_calls
        return limits if isinstance(limits, int) else limits.get(model.name, limits.get("*", 0))

    def _call(self, model: Model, request: Request, added: Sequence[Message]) -> Reply:
        request = replace(request, max_output=min(request.max_output, model.max_output or request.max_output))
        size = request.tokens()
        reserved = Usage(input=round(size * TOKENIZER_MARGIN), output=request.max_output)
        price = model.price(reserved)
        if price is None and self.settings.session_usd_budget:
            raise Failure(
                "budget", f"no price is known for {model.name}, so session_usd_budget cannot be kept"
            )
        started = CallStarted(
            call=random_id(),
            run=self.run,
            at=clock.now(),
            model=model.name,
            reserved=reserved.model_copy(update={"usd": price or 0.0}),
            added=tuple(added),
            sha256=request.sha256(),
        )
        self._reserve(started)
        try:
            reply = model.complete(request, self.backend.settings.request_timeout_seconds)
        except Failure as failure:
            # A request that timed out may still be charged for. One that was refused is not.
            self._settle(
                started, started.reserved if failure.kind == "timeout" else Usage(), None, failure.cause
            )
            raise
        if not reply.usage.tokens:  # some servers report none
            usage = Usage(
                input=size, output=tokens.estimate(reply.message.model_dump_json(exclude_defaults=True))
            )
            reply = replace(reply, usage=usage.model_copy(update={"usd": model.price(usage) or 0.0}))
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
            raise Failure(
                "budget", f"{spent} (the next call needs up to {charge.tokens:,} tokens)", wait
            ) from None

    def _settle(self, started: CallStarted, usage: Usage, reply: Message | None, error: str) -> None:
        """Record what a call cost. It needs no lease: the spend stands even if another worker has the job."""
        finished = CallFinished(call=started.call, at=clock.now(), usage=usage, reply=reply, error=error)
        reserved = started.reserved
        charge = Charge(clock.utc_day(started.at), usage.tokens - reserved.tokens, usage.usd - reserved.usd)
        counts = totals.of_call(self.lease.role, started.model, usage)
        self.backend.log.append(
            self.lease.stream, [finished], epoch=self.epoch, charge=charge, mark=False, counts=counts
        )

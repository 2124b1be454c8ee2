"""Imports what pi-contemplator and pi-observational-memory stored in a Pi file. Their ids are kept."""

import re
from collections.abc import Iterator
from typing import Any

from contemplator import config
from contemplator.core.intake import memories
from contemplator.core.settings import SessionSettings
from contemplator.formats.pi.messages import items, mapping, string
from contemplator.formats.pi.outline import Outline
from contemplator.formats.pi.reader import Raw
from contemplator.formats.transcript import Warn
from contemplator_events.ids import MEMORY_ID
from contemplator_events.types import results as ev
from contemplator_events.types.opinion import ReviewConcluded
from contemplator_events.types.records import Event, MemoryRecord, Relevance, Retention

_PROPOSAL_PARTS = {
    "summary": "Summary",
    "evidence": "Evidence",
    "inefficiency": "Inefficiency",
    "structuralIssue": "Structural issue",
    "preservedBehavior": "Preserved behavior",
    "conceptualDesign": "Conceptual design",
    "expectedEffect": "Expected effect",
    "uncertainties": "Uncertainties",
}


class Legacy:
    def __init__(self, outline: Outline, warn: Warn) -> None:
        self._outline = outline
        self._warn = warn
        self._covered_through: set[str] = set()
        self._times: dict[str, int] = {}

    def events(self, raw: Raw, parent: str | None, at: int) -> list[Event]:
        """The events for one `custom` entry, whose nearest ancestor with conversation is `parent`."""
        data = mapping(raw.get("data"))
        anchor = self._outline.nearest.get(string(data.get("coversUpToId"))) or parent
        match raw.get("customType"):
            case "om.settings":
                values = config.check(data, "om.settings", [], SessionSettings)
                return [ev.SettingsChanged(anchor=parent, at=at, values=values)] if values else []
            case "om.observations.recorded" if anchor:
                return self._observations(raw, data, anchor)
            case "om.summarizer.commit" if parent:
                found = self._summaries(raw, data.get("summaries"), "sourceMemoryIds", at)
                return [ev.SummariesRecorded(anchor=parent, summaries=found)] if found else []
            case "om.reflections.recorded" if parent:
                found = self._summaries(raw, data.get("reflections"), "supportingObservationIds", at)
                return [ev.SummariesRecorded(anchor=parent, summaries=found)] if found else []
            case "om.observations.dropped" if parent:
                return [ev.MemoriesDropped(anchor=parent, ids=self._known(data.get("observationIds")))]
            case "om.review.result" if parent:
                return self._review(mapping(data.get("result")), parent, at)
        return []

    def _review(self, result: Raw, anchor: str, at: int) -> list[Event]:
        if result.get("outcome") != "proposal" or not re.fullmatch(MEMORY_ID, string(result.get("id"))):
            return []
        parts = (
            f"{title}: {result[name]}" for name, title in _PROPOSAL_PARTS.items() if string(result.get(name))
        )
        text = f"{string(result.get('title'))} ({string(result.get('scope'))} proposal). {' '.join(parts)}"
        cites = self._known(memories.citations(text))
        proposal = memories.record("review", text, at, id=result["id"], cites=cites)
        return [ReviewConcluded(anchor=anchor, request=proposal.id, at=at, proposal=proposal)]

    def _observations(self, raw: Raw, data: Raw, anchor: str) -> list[Event]:
        covers = []
        for entry_id in self._outline.lineage(anchor):
            if entry_id in self._covered_through:
                break
            covers.append(entry_id)
        found: list[MemoryRecord] = []
        kept: set[str] = set()
        for written in self._well_formed(raw, data.get("observations")):
            named = map(string, items(written.get("sourceEntryIds")))
            sources = tuple(name for name in dict.fromkeys(named) if name in self._outline.entries) or (
                anchor,
            )
            entries = [self._outline.entries[name] for name in sources]
            memory = memories.record(
                "observation",
                written["content"],
                max(outlined.at for outlined in entries),
                id=written["id"],
                sources=sources,
                basis=memories.checked_basis(None, entries),
                relevance=memories.one_of(written.get("relevance"), Relevance, "medium"),
                retention=memories.one_of(written.get("retention"), Retention, "contextual"),
            )
            if memory.id in self._times:  # these ids ignore the sources, and the first one stands
                kept.update(outlined.id for outlined in entries if outlined.role == "user")
            self._times.setdefault(memory.id, memory.at)
            found.append(memory)
        if not found and data.get("observations") != []:
            return []  # a damaged record covers nothing
        self._covered_through.add(anchor)
        event = ev.ObservationsRecorded(
            anchor=anchor,
            covers=tuple(reversed(covers)),
            kept=tuple(sorted(kept.intersection(covers))),
            observations=tuple(found),
        )
        return [event]

    def _summaries(self, raw: Raw, written_list: Any, cites_key: str, at: int) -> tuple[MemoryRecord, ...]:
        found = []
        for written in self._well_formed(raw, written_list):
            consumes = self._known(written.get("consumedMemoryIds"))
            cites = tuple(dict.fromkeys(self._known(written.get(cites_key)) + consumes))
            time = max((self._times[cited] for cited in cites), default=at)
            fields = {"id": written["id"], "cites": cites, "consumes": consumes}
            found.append(memories.record("summary", written["content"], time, **fields))
            self._times.setdefault(written["id"], time)
        return tuple(found)

    def _known(self, ids: Any) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(map(string, items(ids))) if name in self._times)

    def _well_formed(self, raw: Raw, written_list: Any) -> Iterator[Raw]:
        for written in map(mapping, items(written_list)):
            if re.fullmatch(MEMORY_ID, string(written.get("id"))) and string(written.get("content")).strip():
                yield written
            else:
                self._warn(f"skipped a malformed memory in entry {raw['id']!r} ({raw['customType']})")

"""The dreamer's second job: notes in; scenes, the doctrine and skills out."""

from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from contemplator.core.arguments import (
    Arguments,
    Ids,
    Items,
    OptionalItems,
    Text,
    TextItem,
    Tool,
    as_list,
)
from contemplator.core.intake import memories
from contemplator.core.text import tokens
from contemplator.core.text.lines import shorten
from contemplator.workspace import pages
from contemplator_events.types.project import ConsolidationRecorded, PageRecord
from contemplator_workers.agents.agent import Agent, Refused
from contemplator_workers.agents.dreamer import ProjectInput, fitting_by_id

MAX_LISTED_TOKENS = 8000
MAX_SCENES = 12
MAX_SCENE_CHARACTERS = 2000
MAX_DOCTRINE_CHARACTERS = 1500


class Scene(Arguments):
    """One scene as the model wrote it, not yet checked."""

    title: Text
    text: Text
    notes: Ids


class Skill(Arguments):
    """One skill as the model wrote it, not yet checked. `note` is the id of its workflow."""

    note: Annotated[Ids, WithJsonSchema({"type": "string"})]
    name: Text
    description: Text
    steps: Annotated[str, BeforeValidator(lambda value: "\n".join(map(str, as_list(value))))]


class RecordScenes(Tool):
    """Store the scenes, the doctrine and any skills."""

    name = "record_scenes"

    scenes: OptionalItems[Scene]
    doctrine: TextItem | None = None
    skills: Items[Skill] = []


class Consolidator(Agent):
    """Groups the project's notes into scenes, and drafts a skill for each recurring workflow."""

    role = "dreamer"
    prompt_name = "consolidator"

    def __init__(self, given: ProjectInput) -> None:
        super().__init__(given)
        self.offer(RecordScenes, self.record_scenes)
        ledger = given.ledger
        workflows = ledger.undrafted_skills()
        ranked = sorted(
            ledger.own_notes(), key=lambda note: (note in workflows, note.score(given.now)), reverse=True
        )
        max_tokens = min(
            given.share(4, MAX_LISTED_TOKENS),
            ledger.work.health[self.role].max_input_tokens or MAX_LISTED_TOKENS,
        )
        listed = fitting_by_id(((note.id, note.line()) for note in ranked), max_tokens)
        self._bases = {note_id: ledger.notes[note_id].record.basis for note_id in listed}
        self._workflows = [note.id for note in workflows if note.id in listed]
        self._taken_names = {
            page.name for page in ledger.pages.values() if page.kind == "skill" and ledger.stands(page)
        }
        scenes = [page for page in ledger.pages.values() if page.kind == "scene"]
        sections = {
            "Earlier scenes' titles": [
                f"- {page.title[:100]}" for page in scenes if not page.is_user_written
            ],
            "Scenes that the user keeps, and that need no other": [
                f"- {page.name[:100]}" for page in scenes if page.is_user_written
            ][:30],
            "Notes": list(listed.values()),
            "Recurring workflows": self._workflows,
        }
        self.opening = [
            "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
        ]
        self.inputs, self.size = tuple(listed), tokens.count(self.opening[0])
        self._user_scenes = {page.name for page in scenes if page.is_user_written}
        self._now, self._position = given.now, ledger.position
        self._pages: list[PageRecord] = []

    def record_scenes(self, call: RecordScenes) -> str:
        if call.scenes is None:
            raise Refused("The argument `scenes` is missing. It is a list, which may be empty.")
        candidates = call.scenes[:MAX_SCENES]
        scenes = {scene.name: scene for scene in map(self._scene, candidates) if scene}
        if candidates and not scenes:
            raise Refused(
                "Nothing was stored. A scene needs a title, a text, and the ids of two or more listed notes."
            )
        scenes = {name: scene for name, scene in scenes.items() if name not in self._user_scenes}
        others = [self._doctrine(call.doctrine, scenes), *map(self._skill, call.skills)]
        self._pages, self.done = [*scenes.values(), *filter(None, others)], True
        return "Stored."

    def results(self) -> list[ConsolidationRecorded]:
        return [ConsolidationRecorded(at=self._now, position=self._position, pages=tuple(self._pages))]

    def _scene(self, candidate: Scene) -> PageRecord | None:
        title, text, cites = candidate.title, candidate.text, candidate.notes
        if not title or not text or len(cites) < 2 or not all(name in self._bases for name in cites):
            return None
        fields = {"cites": tuple(cites), "basis": memories.weakest(self._bases[name] for name in cites)}
        return pages.record(
            "scene",
            pages.slug(title),
            title,
            shorten(text, MAX_SCENE_CHARACTERS),
            self._now,
            "dreamer",
            **fields,
        )

    def _doctrine(self, candidate: TextItem | None, scenes: dict[str, PageRecord]) -> PageRecord | None:
        """The doctrine's page. It cites every scene, since it was written with all of them in view."""
        if not scenes or not candidate or not (text := candidate.text):
            return None
        fields = {
            "cites": tuple(scene.id for scene in scenes.values()),
            "basis": memories.weakest(scene.basis for scene in scenes.values()),
        }
        return pages.record(
            "doctrine", "doctrine", "", shorten(text, MAX_DOCTRINE_CHARACTERS), self._now, "dreamer", **fields
        )

    def _skill(self, candidate: Skill) -> PageRecord | None:
        note, name = "".join(candidate.note), pages.slug(candidate.name)
        description, steps = candidate.description, candidate.steps
        if note not in self._workflows or not description or not steps.strip():
            return None
        self._workflows.remove(note)
        name = f"{name[:40].strip('-')}-{note[:6]}" if name in self._taken_names else name
        self._taken_names.add(name)
        return pages.record(
            "skill", name, description, steps, self._now, "dreamer", cites=(note,), basis=self._bases[note]
        )

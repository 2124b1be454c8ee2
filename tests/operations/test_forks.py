"""A fork renders as its parent does, whatever has happened to the parent."""

import random

import pytest

from contemplator.core.intake import memories
from contemplator.formats.pi import mirror
from contemplator.operations import redaction
from contemplator_events.types.conversation import MemoryRetracted
from contemplator_events.types.results import ObservationsRecorded, SummariesRecorded
from tests.support.sessions import pi_custom, pi_file, pi_message


class Story:
    """A Pi session that random things happen to. Its file holds the words as they were before any redaction."""

    def __init__(self, client, folder, seed, is_mirrored):
        self.client, self.folder, self.random = client, folder, random.Random(seed)
        self.raws, self.leaf, self.words = {}, None, []
        self.is_mirrored = is_mirrored
        self.say()

    def path(self):
        raws, name = [], self.leaf
        while name:
            raws.insert(0, self.raws[name])
            name = self.raws[name]["parentId"]
        return raws

    def add(self, make, *fields):
        name = f"{len(self.raws):08x}"
        self.raws[name], self.leaf = make(name, self.leaf, *fields), name

    def word(self):
        self.words.append(f"plum-{len(self.words):03}-orchard")
        return self.words[-1]

    def say(self):
        self.add(pi_message, "user", f"Keep {self.word()} in mind.")
        self.add(pi_message, "assistant", f"I have noted {self.word()} as well.")
        self.session = self.client.ingest(
            pi_file(self.folder / "parent.jsonl", self.raws.values(), id="parent")
        )

    def branch(self):
        self.leaf = self.random.choice(list(self.raws))
        self.say()

    def store(self, event):
        self.session._stream.publish([event])
        if self.is_mirrored:
            self.add(pi_custom, mirror.CUSTOM_TYPE, mirror.write(event))

    def said(self):
        return [raw["id"] for raw in self.path() if raw["type"] == "message"]

    def observe(self):
        covers = tuple(self.said()[-2:])
        found = [memories.record("observation", f"Saw {self.word()}.", 0, sources=(name,)) for name in covers]
        self.store(ObservationsRecorded(anchor=covers[-1], covers=covers, observations=found))

    def summarize(self):
        active = (memory for memory in self.session.memories() if memory.state == "active")
        if len(ids := tuple(memory.id for memory in active)[:2]) == 2:
            text = f"In short, {self.word()} [{', '.join(ids)}]"
            summary = memories.record("summary", text, 0, cites=ids, consumes=ids)
            self.store(SummariesRecorded(anchor=self.said()[-1], summaries=[summary]))

    def forget(self):
        memory = self.random.choice(self.session.memories())
        self.store(MemoryRetracted(id=memory.id))
        if self.random.random() < 0.5 and (words := [word for word in self.words if word in memory.text]):
            self.redact(words[0])

    def redact(self, word=None):
        redaction.redact(self.client._connection.backend, word or self.random.choice(self.words))


def told(client, folder, seed, is_mirrored):
    story = Story(client, folder, seed, is_mirrored)
    steps = [story.say, story.branch, story.observe, story.summarize, story.forget, story.redact]
    for step in story.random.choices(steps, weights=[4, 2, 4, 3, 2, 1], k=25):
        step()
    return story


def assert_alike(fork, parent):
    assert fork.render() == parent.render()
    assert fork.memories() == parent.memories()


@pytest.mark.parametrize("seed", range(8))
def test_a_fork_renders_as_its_parent_does(client, tmp_path, seed):
    parent = told(client, tmp_path, seed, is_mirrored=False).session
    assert_alike(parent.fork("fork"), parent)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_pi_fork_renders_as_its_parent_does(client, tmp_path, seed, is_mirrored):
    story = told(client, tmp_path, seed, is_mirrored)
    file = pi_file(
        tmp_path / "fork.jsonl", story.path(), id="fork", parentSession=str(tmp_path / "parent.jsonl")
    )
    assert_alike(client.ingest(file), story.session)

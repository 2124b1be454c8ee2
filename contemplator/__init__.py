"""Durable memory and a second opinion for coding agents.

The names below are the public API. Every other module is internal.
"""

from contemplator.api.client import Client, connect
from contemplator.api.conversation import Conversation
from contemplator.api.project import Project
from contemplator.api.session import Session
from contemplator.core.intake.entries import Entry
from contemplator.core.ledger.probes import Probe
from contemplator.core.project.lookup import Note
from contemplator.core.render.recall import Memory, Passage, Recall
from contemplator_events.errors import BadInput, Error, NotFound, Unavailable, WaitTimeout
from contemplator_events.types.records import ToolCall

__all__ = [
    "BadInput",
    "Client",
    "Conversation",
    "Entry",
    "Error",
    "Memory",
    "NotFound",
    "Note",
    "Passage",
    "Probe",
    "Project",
    "Recall",
    "Session",
    "ToolCall",
    "Unavailable",
    "WaitTimeout",
    "connect",
]

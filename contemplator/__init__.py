"""Durable memory and a second opinion for coding agents.

The names below are the public API. Every other module is internal.
"""

from contemplator.client import Client, connect
from contemplator.entries import Entry
from contemplator.probes import Probe
from contemplator.project.lookup import Note
from contemplator.project.project import Project
from contemplator.recall import Memory, Passage, Recall
from contemplator.session import Session
from contemplator_events.errors import BadInput, Error, NotFound, Unavailable, WaitTimeout
from contemplator_events.records import ToolCall

__all__ = [
    "BadInput",
    "Client",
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

"""Notices, without a model, that an agent is going round in circles.

`step` reduces one tool call and its result to fingerprints, and `detect` compares the latest steps.
"""

from contemplator.core.intake.loops.rules import WINDOW, Loop, detect
from contemplator.core.intake.loops.step import Step, step

__all__ = ["WINDOW", "Loop", "Step", "detect", "step"]

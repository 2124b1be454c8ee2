"""Short sessions on which to try a model's second opinion. They are model-written, not recordings.

python -m benchmarks.scenarios --model NAME [--only NAME...]
"""

from benchmarks.scenarios.run import rows

__all__ = ["rows"]

"""`make bench`: every benchmark, as one table.

Three figures in a row are for 1,000, 10,000 and 100,000 entries, and two are for the last two of those.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import cold, cost, extension, footprint, inspector, looks, retrieval, signals, speed
from benchmarks.table import print_table
from tests.support.processes import environment

with tempfile.TemporaryDirectory() as folder:
    own = environment(Path(folder))  # none of the caller's settings or keys
    os.environ.clear()
    os.environ.update(own)
    rows = []
    for benchmark in (speed, cold, footprint, extension, inspector, cost, looks, signals, retrieval):
        print(f"running {benchmark.__name__}", file=sys.stderr)
        rows += benchmark.rows()
print_table(rows)

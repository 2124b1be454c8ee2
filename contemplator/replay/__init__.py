"""A session's past, rebuilt from its events. Nothing here writes to the session that it reads.

`source.py` reads the events and `verify.py` checks the compactions. `steps.py` follows every memory from
event to event, and `moment.py` shows one position or compares two. `why.py` tells a memory's life, with
`origin.py` for the run that made it and `placement.py` for its place in a render. `rerun.py` plays a
conversation again and `compare.py` sets the two sessions side by side. `page/` is what `inspect` writes.
"""

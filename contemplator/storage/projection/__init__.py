"""A session's ledger and search indexes on disk, so that a cold start reads only what it uses.

`heap.py` stores objects and loads each when it is first touched, `paged.py` does the same for long lists and
dicts, `snapshot.py` is one file, `folder.py` is all of them, and `projector.py` starts a ledger from one.
"""

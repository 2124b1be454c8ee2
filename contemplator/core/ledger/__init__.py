"""The ledger: what a session's events add up to. Pure: no Redis, no model, no clock.

`ledger.py` folds events, `branch.py` is the view from one leaf, `pool.py` its active memories,
`tree.py` the entries, `opinion.py` the probes and reviews, and `jobs.py` the jobs and the spend.
"""

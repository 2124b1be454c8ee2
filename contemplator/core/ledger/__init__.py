"""The ledger: what a session's events add up to. Pure: no Redis, no model, no clock.

`ledger.py` folds events, `branch.py` is the view from one leaf, `branches.py` keeps those and their
checkpoints, `pool.py` is a branch's active memories, `tree.py` the entries, `opinion.py` the probes and reviews,
and `jobs.py` the jobs and the spend.
"""

"""Project memory: notes, scenes and the doctrine, on one more stream for each project.

`ledger.py` folds that stream, `evidence.py` is what sessions give to it, `prompt.py` what it gives to
sessions.
"""

"""Project memory: notes, scenes and the doctrine, on one more stream for each project.

`ledger.py` folds that stream, `material.py` is what sessions give to it, `context.py` what it gives to
sessions, and `files/` its editable projection under `.pi/`.
"""

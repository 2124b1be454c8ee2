"""The user's checkout: which repository it is, and the project's memory as files under `.pi/`.

The files hold notes and nothing else, so that git can share them. `seen.py` keeps what they last held,
`history.py` asks git who has changed them since, and `edits.py` turns the difference into events.
"""

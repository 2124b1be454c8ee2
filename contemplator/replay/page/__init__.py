"""The page that `inspect` writes. `data.py` is what it knows, and `document.py` inlines that with the rest."""

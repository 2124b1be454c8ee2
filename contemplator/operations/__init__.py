"""What an operator does to whole streams, of any kind: move, archive, erase, delete and retry."""

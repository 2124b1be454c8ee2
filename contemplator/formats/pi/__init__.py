"""Pi's session format, versions 1 to 3, and the memory that other tools have left in it."""

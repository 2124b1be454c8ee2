"""Text on its way in and out: cleaning, counting and fitting it on a line."""

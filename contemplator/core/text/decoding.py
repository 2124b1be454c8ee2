"""Bytes to text, for files that people edit."""

from charset_normalizer import from_bytes

# Left to choose among all code pages, the library takes a short Western text for Baltic or Arabic.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the encoding to write it back in. Raises ValueError for what is not text."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise ValueError("it is not text in UTF-8, UTF-16, UTF-32 or Windows-1252")
    return str(match), "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding

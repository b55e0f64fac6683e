"""Joins file names that a mailer has cut into RFC 2231 pieces."""

import re
from urllib.parse import unquote_to_bytes

from henshin_ingest.reading.decoding import decode

_PIECE = re.compile(r';\s*((?:file)?name)\*(\d{1,3})?(\*?)\s*=\s*(?:"([^"]*)"|([^;\s]*))', re.I)


def continued_name(header: str) -> str:
    """Joins a file name's pieces.

    The bytes are joined before they are decoded, since a cut can fall inside a character or an escape.
    """
    found = _PIECE.findall(header[:20_000])
    pieces = sorted((int(number or 0), bool(star) or not number, a or b) for _, number, star, a, b in found)
    if not pieces or not pieces[0][1] or pieces[0][2].count("'") < 2:
        return ""
    charset, _, first = pieces[0][2].split("'", 2)
    data, escaped = b"", first
    for _, encoded, value in pieces[1:]:
        if encoded:
            escaped += value
        else:
            data, escaped = data + unquote_to_bytes(escaped) + value.encode(), ""
    return decode(data + unquote_to_bytes(escaped), charset)

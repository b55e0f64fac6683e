"""Opens mail that comes wrapped in winmail.dat or in an S/MIME signature, and knows encrypted mail."""

import re
from typing import NamedTuple

from fast_mail_parser import PyLazyMimePart

from henshin_ingest.reading import parts
from henshin_runtime import documents
from henshin_runtime.documents.wrappers import TNEF

_MOST_WRAPPERS = 3
# A CMS structure that is signed (2), enveloped (3) or enveloped with authentication.
_CMS = re.compile(rb"\x30.{1,5}\x06.\x2a\x86\x48\x86\xf7\x0d\x01(?:\x07[\x02\x03]|\x09\x10\x01\x17)", re.S)
_RIGHTS_MANAGED = b"\x76\xe8\x04\x60\xc4\x11\xe3\x86"
_PGP = re.compile(r"^-----BEGIN PGP MESSAGE-----", re.M)


class Contents(NamedTuple):
    body: parts.Body
    files: list[parts.File]
    leaves: list[PyLazyMimePart]


def contents_of(root: PyLazyMimePart, raw: bytes) -> Contents:
    """The text and files of a mail, with each wrapper replaced by what it holds."""
    bodies, files, leaves = [parts.body(root)], parts.files(root, raw), list(parts.leaves(root))
    kept: list[parts.File] = []
    encrypted, opened = bool(_PGP.search(bodies[0].text)), 0
    while files:
        file = files.pop(0)
        if file.content_type == "application/pgp-encrypted" or file.content.startswith(_RIGHTS_MANAGED):
            encrypted = True
        if not _is_wrapper(file) or opened == _MOST_WRAPPERS:
            kept.append(file)
            continue
        opened += 1
        try:
            entity = documents.unwrap(file.content)
            inner = parts.parse(entity)
        except (documents.Unread, parts.Unread) as error:
            cause = error.cause if isinstance(error, documents.Unread) else "damaged"
            encrypted |= cause == "encrypted"
            kept.append(file._replace(unread=cause))
            continue
        body = parts.body(inner)
        # Exchange often sends the same words outside the wrapper too.
        if "".join(body.text.split())[:200] not in "".join(bodies[0].text[:2000].split()) or not body.text:
            bodies.append(body)
        files[:0] = parts.files(inner, entity)
        leaves += parts.leaves(inner)
    body = parts.joined([*bodies, parts.Body(flags=frozenset({"encrypted"} if encrypted else ()))])
    if len(kept) > parts.MOST_PARTS:
        raise parts.Unread("too_many_parts")
    return Contents(body, kept, leaves)


def _is_wrapper(file: parts.File) -> bool:
    signed = _CMS.match(file.content) and not (file.is_signature or file.name.endswith((".p7b", ".p7c")))
    return bool(signed) or file.content.startswith(TNEF)

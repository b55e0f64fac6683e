"""Finds our Message-ID in a sent mail, also where the provider has replaced that header."""

from email.parser import BytesHeaderParser

from henshin_contracts.identity import case_of_message_id

KEPT_ID = "X-Henshin-Message-ID"
OWN_ID_HEADERS = ("Message-ID", KEPT_ID, "X-Microsoft-Original-Message-ID")


def own_message_id(raw: bytes) -> str:
    """Our Message-ID in a mail. Empty for one that Henshin did not send."""
    headers = BytesHeaderParser().parsebytes(raw)
    return next(filter(case_of_message_id, (str(headers[name]).strip() for name in OWN_ID_HEADERS)), "")

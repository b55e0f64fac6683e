import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading.colleagues import colleague_of
from henshin_ingest.reading.headers import Headers

MAILBOX = Mailbox(
    address="support@example.com",
    authserv_id="mx.example.com",
    colleagues=("@Example.com", "kim@example.net"),
)
OURS = "mx.example.com; "


@pytest.mark.parametrize(
    ("sender", "results", "counts"),
    [
        ("naomi@example.com", [OURS + "dmarc=pass (p=REJECT) header.from=example.com"], True),
        ("naomi@example.com", [OURS + "dkim=pass header.i=@example.com header.s=a"], True),
        ("kim@example.net", [OURS + "spf=pass smtp.mailfrom=kim@example.net"], True),
        ("lee@example.net", [OURS + "dmarc=pass header.from=example.net"], False),
        ("support@example.com", [OURS + "dmarc=pass header.from=example.com"], False),
        ("naomi@example.com", [], False),
        ("naomi@example.com", ["mx.example.org; dmarc=pass header.from=example.com"], False),
        ("naomi@example.com", [OURS + "dkim=pass header.d=example.org"], False),
        ("naomi@example.com", [OURS + "spf=pass smtp.mailfrom=example.com; dmarc=fail"], False),
        ("naomi@example.com", [OURS + "none", OURS + "dmarc=pass header.from=example.com"], False),
    ],
)
def test_only_a_listed_sender_whom_our_receiver_authenticated_is_a_colleague(sender, results, counts):
    lines = [*(f"Authentication-Results: {one}" for one in results), f"From: {sender}", "", ""]
    assert colleague_of(Headers("\n".join(lines).encode()), MAILBOX) == (sender if counts else None)

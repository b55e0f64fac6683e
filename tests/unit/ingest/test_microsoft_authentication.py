import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from henshin_ingest.reading.colleagues import colleague_of
from henshin_ingest.reading.headers import Headers
from tests.support.harness import mail

PASS = "spf=pass (192.0.2.1) smtp.mailfrom=example.com; dmarc=pass action=none header.from=example.com"
FAIL = "spf=none (192.0.2.9) smtp.mailfrom=example.net; dkim=none header.d=none;compauth=fail reason=001"


@pytest.mark.parametrize("authserv_id", ["", "microsoft", "mx.example.com"])
@pytest.mark.parametrize(("results", "flagged"), [(PASS, False), (FAIL, True)])
def test_microsofts_nameless_header_flags_a_forged_sender(authserv_id, results, flagged):
    mailbox = Mailbox(address="support@example.com", authserv_id=authserv_id)
    found = read_mail(mail(Authentication_Results=results), mailbox).mail
    assert ("authentication_failed" in found.flags) is flagged


@pytest.mark.parametrize(
    "proof", [{"Authentication_Results": PASS}, {"X_MS_Exchange_Organization_AuthAs": "Internal"}]
)
@pytest.mark.parametrize(
    ("authserv_id", "trusted"), [("microsoft", True), ("mx.example.com", False), ("", False)]
)
def test_it_proves_a_colleague_only_where_the_playbook_says_that_microsoft_receives(
    proof, authserv_id, trusted
):
    mailbox = Mailbox(address="support@example.com", authserv_id=authserv_id, colleagues=("example.com",))
    assert bool(colleague_of(Headers(mail(sender="kim@example.com", **proof)), mailbox)) is trusted

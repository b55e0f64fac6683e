"""P8: nothing stale is sent without a confirmation."""

import re

import pytest

from henshin_contracts.requests import Resolve
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from tests.support.harness import mail
from tests.support.standins.smtp import SmtpServer


async def test_send_again_needs_a_confirmation_that_covers_only_the_mail_that_was_shown(henshin):
    async with SmtpServer() as smtp:
        henshin.env["HENSHIN_SMTP_URL"] = smtp.url
        await henshin.start()
        smtp.script("rcpt", "550 5.2.2 Mailbox full")
        case = await henshin.waiting(mail(subject="Hours"))
        await henshin.give(case)
        await henshin.reaches(case.id, "failed")
        await henshin.submit(mail("Solved, thanks.", "Re: Hours"))

        refused = await henshin.cli("resolve", case.id, "send-again")
        assert (refused.code, "Solved, thanks." in refused.err) == (1, True)
        seen = re.search(r"--seen (\S+)", refused.err)[1]
        confirmed = Resolve(case=case.id, resolution="send_again", user="ann", seen=seen)

        # More mail comes between the confirmation and the executor's last look.
        await henshin.stop("executor")
        await ask(henshin.bus, confirmed)
        await henshin.submit(mail("Please do not write.", "Re: Hours"))
        await henshin.start("executor")
        assert "written again" in (await henshin.reaches(case.id, "failed")).reason
        with pytest.raises(Refused, match="written again"):
            await ask(henshin.bus, confirmed)
        assert smtp.accepted == []

        seen = re.search(r"--seen (\S+)", (await henshin.cli("resolve", case.id, "send-again")).err)[1]
        await ask(henshin.bus, confirmed.model_copy(update={"seen": seen}))
        await henshin.reaches(case.id, "sent")
        assert len(smtp.accepted) == 1

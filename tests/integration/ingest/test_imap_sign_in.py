"""Signing in to a real IMAP server, by password and by OAuth."""

import asyncio
import json
import stat

import pytest
from typer.testing import CliRunner

from henshin_cli.commands import mailbox as mailbox_commands
from henshin_executor.send.smtp import Smtp
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import oauth
from tests.support.dovecot import PASSWORD
from tests.support.imap import opened
from tests.support.standins.oauth import CLIENT_ID, CLIENT_SECRET
from tests.support.standins.smtp import SmtpServer


async def test_each_failure_to_connect_names_its_cause_and_never_the_password(henshin, account, dovecot):
    async def refusal(url):
        async with opened(henshin, url) as folder:
            with pytest.raises(Refused) as refused:
                await folder.check()
        assert "s3cret" not in refused.value.reason
        return refused.value.reason

    assert "Check the user and password" in await refusal(account.url(password=f"{PASSWORD}!"))
    assert "doesn't exist" in await refusal(account.url("/Nowhere"))
    assert "scheme and port" in await refusal(account.url(port=dovecot.plain_port))
    assert "henshin mailbox-login" in await refusal(account.url(password=""))
    assert "mismatch" in await refusal(account.url().replace("@127.0.0.1", "@localhost"))
    del henshin.env["HENSHIN_MAIL_CA_FILE"]
    assert "not trusted" in await refusal(account.url())
    assert "not trusted" in await refusal(account.url(scheme="imap+starttls"))


async def test_one_sign_in_serves_imap_and_smtp_and_renews_itself(
    henshin, account, provider, authority, tmp_path, monkeypatch, use_timings
):
    local = oauth.PROVIDERS["google"]._replace(
        authorize_url=f"{provider.url}/authorize", token_url=f"{provider.url}/token"
    )
    monkeypatch.setitem(oauth.PROVIDERS, "google", local)
    said = []
    monkeypatch.setattr(mailbox_commands, "say", said.append)
    monkeypatch.setattr(
        "typer.prompt",
        lambda text, **_: (
            CLIENT_SECRET if "secret" in text else provider.consent(said[0].split()[-1], account.user)
        ),
    )
    arguments = ["mailbox-login", "google", "--client-id", CLIENT_ID]
    ran = await asyncio.to_thread(CliRunner().invoke, mailbox_commands.app, arguments, env=henshin.env)
    assert ran.exit_code == 0, ran.exception
    saved = oauth.grant_file(tmp_path / "data")
    first = json.loads(saved.read_text())["refresh_token"]

    async with opened(henshin, account.url(password="")) as folder:
        assert "INBOX" in await folder.check()
    assert json.loads(saved.read_text())["refresh_token"] != first
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600

    async with SmtpServer(tls=authority.server_context) as server:
        # The server takes only the newest token.
        server.fault = lambda _: setattr(server, "login", (account.user, list(provider.access_tokens)[-1]))
        url = server.url.replace("//", f"//{account.user}@")
        smtp = Smtp(henshin.env | {"HENSHIN_SMTP_URL": url})
        await smtp.check("support@example.com")
        issued = len(provider.access_tokens)
        await smtp.check("support@example.com")
        assert len(provider.access_tokens) == issued
        use_timings(token_margin=3600)
        smtp = Smtp(henshin.env | {"HENSHIN_SMTP_URL": url})
        await smtp.check("support@example.com")
        await smtp.check("support@example.com")
        assert len(provider.access_tokens) == issued + 2

    provider.grant("somebody.else@example.com").save(saved)
    async with opened(henshin, account.url(password="")) as folder:
        with pytest.raises(Refused, match=r"refused the login.*mailbox-login"):
            await folder.check()
        provider.refresh_tokens.clear()
        with pytest.raises(Refused, match=r"invalid_grant.*mailbox-login"):
            await folder.check()
        provider.grant(account.user).save(saved)
        assert "INBOX" in await folder.check()

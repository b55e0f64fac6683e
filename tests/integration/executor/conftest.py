import pytest

from tests.support.standins.smtp import SmtpServer


@pytest.fixture
async def smtp(henshin):
    async with SmtpServer() as server:
        henshin.env["HENSHIN_SMTP_URL"] = server.url
        yield server

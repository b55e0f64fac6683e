"""Puts an export into a thread. The SDK's own upload would hold the whole file in memory."""

from henshin_approval.export import Exported
from henshin_runtime.errors import Refused
from henshin_runtime.slack.client import TIMEOUT, Slack


async def upload(slack: Slack, made: Exported, name: str, channel: str, thread: str) -> None:
    import aiohttp

    with made.file:
        place = await slack.call("files_getUploadURLExternal", filename=name, length=made.size)
        patience = aiohttp.ClientTimeout(total=600, sock_connect=TIMEOUT, sock_read=6 * TIMEOUT)
        try:
            async with (
                aiohttp.ClientSession(timeout=patience, raise_for_status=True) as session,
                session.post(
                    place["upload_url"],
                    data=made.pieces(),
                    headers={"Content-Length": str(made.size)},
                    proxy=slack.client.proxy,
                ),
            ):
                pass
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = f"Slack did not take the file ({type(error).__name__})."
            raise Refused("upload_failed", reason) from None
    files = [{"id": place["file_id"], "title": name}]
    await slack.call("files_completeUploadExternal", files=files, channel_id=channel, thread_ts=thread)

"""Reads a source that is an HTTP endpoint: one GET, answered with JSON rows."""

import asyncio
import json
from functools import cache

import httpx

from henshin_contracts.playbook import Source
from henshin_runtime.clock import timings
from henshin_runtime.errors import Refused
from henshin_runtime.settings import Environment
from henshin_runtime.sources.csv_tables import Cells, Row, column_name

MEGABYTES = 8

_tls = cache(httpx.create_ssl_context)


def _failed(source: Source, problem: str) -> Refused:
    return Refused("source_unavailable", f"The source {source.url.partition('?')[0]} {problem}.")


async def fetch_rows(source: Source, wanted: dict[str, str], environment: Environment) -> list[Row]:
    """Fetches a source's rows.

    `wanted` is added to the query. No redirect is followed, so the token reaches one host only.
    """
    headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
    if source.token_from:
        token = environment.get(source.token_from, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise _failed(source, f"needs a token. Set {source.token_from} to it")
        headers["Authorization"] = f"Bearer {token}"
    try:
        url = httpx.URL(source.url).copy_merge_params(wanted)
        async with (
            asyncio.timeout(timings().source_timeout),
            httpx.AsyncClient(verify=_tls(), timeout=None) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if response.status_code == 404 and wanted:
                return []
            if response.status_code != 200:
                raise _failed(source, f"answered {response.status_code}. Check its url and token")
            if "next" in response.links:
                raise _failed(source, "answered with one page of several. It must give all rows at once")
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MEGABYTES << 20:
                    raise _failed(source, f"answered with more than {MEGABYTES} MB")
    except TimeoutError:
        raise _failed(source, f"did not answer within {timings().source_timeout:g} seconds") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _failed(source, f"could not be reached ({type(error).__name__})") from None
    return _rows(source, body)


def _rows(source: Source, body: bytearray) -> list[Row]:
    try:
        # Numbers keep their spelling, as in a CSV file: 12.50 stays 12.50.
        found = json.loads(body, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        raise _failed(source, "did not answer with JSON") from None
    if isinstance(found, dict):
        lists = [value for value in found.values() if isinstance(value, list)]
        is_row = column_name(source.owner) in map(column_name, found)
        found = lists[0] if len(lists) == 1 and not is_row else [found]
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise _failed(source, "did not answer with an object or a list of objects")
    rows: list[Row] = [Cells((column_name(name), _cell(item[name])) for name in item) for item in found]
    for column in (source.key, source.owner):
        if any(column not in row for row in rows):
            raise _failed(source, f"answered with a row that has no {column}")
    return rows


def _cell(value: object) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

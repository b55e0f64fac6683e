"""The `henshin` command."""

import os
import sys

import typer

from henshin_cli.commands import (
    cases,
    chat,
    conversations,
    corrections,
    evaluate,
    export,
    learn,
    mailbox,
    parse,
    pause,
    playbook,
    replay,
    serve,
    sign_in,
    storage,
    submit,
    suppressions,
    verdicts,
)
from henshin_runtime.errors import Refused

app = typer.Typer(
    help="A mail agent that a team can trust with its real support address.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (
    serve,
    mailbox,
    submit,
    parse,
    suppressions,
    replay,
    cases,
    conversations,
    export,
    verdicts,
    chat,
    sign_in,
    pause,
    storage,
    playbook,
    learn,
    corrections,
    evaluate,
):
    app.add_typer(group.app)


def main() -> None:
    try:
        app()
    except Refused as refused:
        sys.exit(refused.reason)
    except OSError as error:
        if error.filename is None:
            raise
        in_data = str(error.filename).startswith(
            os.path.normpath(os.environ.get("HENSHIN_DATA") or ".henshin")
        )
        advice = " Set HENSHIN_DATA to a folder that this user may write to." if in_data else ""
        sys.exit(f"Cannot use {error.filename}: {error.strerror}.{advice}")
    except Exception as error:
        if problem := _invalid_value(error):
            sys.exit(problem)
        raise


def _invalid_value(error: Exception) -> str | None:
    """Says why pydantic refused a value, such as an argument that no request can carry."""
    from pydantic_core import PydanticSerializationError, ValidationError

    not_utf_8 = "An argument is not UTF-8. Set the terminal to UTF-8, and type it again."
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or error.title
        return not_utf_8 if fault["type"] == "string_unicode" else f"{where} is not valid: {fault['msg']}."
    return not_utf_8 if isinstance(error, PydanticSerializationError) and "surrogates" in str(error) else None

"""Reports the mails on which a model failed, for `eval` and `replay --decide`."""

from collections import Counter
from collections.abc import Mapping

from henshin_cli.terminal import say
from henshin_runtime.errors import Refused


def report_failures(causes: Mapping[str, int], decided: int) -> None:
    """Prints the model's failures by cause. Raises `Refused` where nothing else was decided."""
    if not causes:
        return
    total = sum(causes.values())
    say(
        f"The model failed on {total:,} of {total + decided:,}, which are left out of the figures:",
        error=True,
    )
    for cause, count in Counter(causes).most_common():
        say(f"{count:>7,}  {cause}", error=True)
    if not decided:
        raise Refused("nothing_decided", f"Nothing was decided. {Counter(causes).most_common(1)[0][0]}")

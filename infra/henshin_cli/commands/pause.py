"""Commands that pause and resume sending. They need only the bus, so they work while a service is down."""

import typer

from henshin_cli.terminal import on_bus, say, user

app = typer.Typer()


@app.command()
def pause() -> None:
    """Hold all mail, even what is already approved."""
    _set(paused=True)
    say("Sending is paused. Approved mail waits until `henshin resume`.")


@app.command()
def resume() -> None:
    """Send again, and send the mail that was held."""
    _set(paused=False)
    say("Sending is on.")


def _set(*, paused: bool) -> None:
    from henshin_runtime.stores.send_controls import StopSwitch

    on_bus(lambda bus: StopSwitch(bus).set(paused=paused, by=f"cli:{user()}"))

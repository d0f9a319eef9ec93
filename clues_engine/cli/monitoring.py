"""metrics and completion."""

import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clues_engine.cli import options
from clues_engine.cli.output import complain, say
from clues_engine.model.errors import CluesError, InputError
from clues_engine.model.site import Site
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from clues_engine.report.metrics import Metrics

PORT = click.IntRange(1, 65535)
_USUAL_PORT = 9788
_LOOPBACK = "127.0.0.1"


def _registry(load: Callable[[], Site]) -> "tuple[CollectorRegistry, Metrics]":
    from prometheus_client import CollectorRegistry

    from clues_engine.report.metrics import Metrics

    registry, metrics = CollectorRegistry(), Metrics(load)
    registry.register(metrics)
    return registry, metrics


def serve(source: Source, port: int) -> None:
    """From a thread of its own, for as long as this process lives."""
    from prometheus_client import start_http_server

    try:
        start_http_server(port, _LOOPBACK, _registry(lambda: cache.load(source).site)[0])
    except OSError as error:
        raise CluesError(f"cannot serve metrics on port {port}: {error.strerror}; choose another") from None


@click.command()
@options.source
@options.output
@click.option("--watch", is_flag=True, help="Serve them on loopback until stopped.")
@click.option("--port", type=PORT, help=f"With --watch. Default: {_USUAL_PORT}.")
def metrics(source: Source, output: Path | None, watch: bool, port: int | None) -> int:
    """Print metrics for Prometheus. They come from the store, so the scheduler may be down."""
    from prometheus_client import generate_latest, write_to_textfile

    if (output and watch) or (port and not watch):
        raise InputError("give --output for a file, or --watch and --port to serve them")
    options.check_folder_of(output)
    site = cache.load(source).site
    if watch:
        stop = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        serve(source, port or _USUAL_PORT)
        say([f"serving http://{_LOOPBACK}:{port or _USUAL_PORT}/metrics"], err=True)
        return int(not stop.wait())
    registry, collected = _registry(lambda: site)
    if output:
        try:
            write_to_textfile(str(output), registry)
        except OSError as error:
            raise CluesError(
                f"cannot write {output}: {error.strerror}; this account must write to its folder"
            ) from None
    else:
        click.echo(generate_latest(registry), nl=False)
    complain(*filter(None, [collected.problem]))
    return int(bool(collected.problem))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> int:
    """Print a script that completes commands and options. In bash: eval "$(clues completion bash)"."""
    from click.shell_completion import shell_complete

    return shell_complete(context.find_root().command, {}, "clues", "_CLUES_COMPLETE", f"{shell}_source")


COMMANDS = (metrics, completion)

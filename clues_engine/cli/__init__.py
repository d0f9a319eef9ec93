"""The `clues` command. It runs from cron every minute, so each command imports what it needs only when it runs."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from clues_engine import __version__
from clues_engine.cli.output import complain, say
from clues_engine.model.errors import CluesError

_INTERRUPTED = 130
# The modules here that have COMMANDS. They are imported in this order until the command is found.
_MODULES = (
    *("passes", "explain", "orders", "native", "release", "checkpoint", "requests", "saved", "setup", "original"),
    *("hosts", "run", "make", "shell", "aliases", "batch", "graph"),
    *("replay", "report", "prime", "monitoring", "advise", "frequency"),
)


class _Lazy(click.Group):
    def _load(self, module: str) -> None:
        for command in import_module(f"{__name__}.{module}").COMMANDS:
            self.add_command(command)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in sorted(_MODULES, key=lambda name: name != cmd_name):
            if cmd_name not in self.commands:
                self._load(module)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        for module in _MODULES:
            self._load(module)
        return super().list_commands(ctx)


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="clues")
def clues() -> None:
    """Put idle cluster nodes to sleep, and wake them when jobs need them.

    Exit status: 0 success, 1 a failed action or check, 2 bad input.
    """


def main(arguments: list[str] | None = None) -> int:
    # Start-up makes many objects and no garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # The forecast's matrices are tiny: NumPy's threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return int(clues.main(arguments, prog_name="clues", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return _INTERRUPTED
    except CluesError as error:
        complain(str(error))
        say(error.excerpt, err=True)
        return error.exit_code
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except Exception as error:
        if os.environ.get("CLUES_DEBUG"):
            raise
        complain(f"a fault in CLUES itself: {error!r}; run again with CLUES_DEBUG=1 and report the traceback")
        return 1
    finally:
        sys.stderr.flush()

"""make."""

from typing import TYPE_CHECKING

import click

from clues_engine.cli import network as shared
from clues_engine.cli import options
from clues_engine.model.units import parse_duration

if TYPE_CHECKING:
    from clues_engine.sharing import Network


class _SharingItsLine(click.Command):
    """Whatever is not one of our options is make's, and Click would find our letters inside `-Cmine`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from clues_engine.sharing.making.arguments import takes_value

        own = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        has_value = {name: not option.is_flag for option in own for name in option.opts}
        ours, makes, words = list[str](), list[str](), iter(args)
        for word in words:
            if word == "--":
                makes += words
                break
            is_ours = word in has_value or has_value.get(word.partition("=")[0]) or word[:2] in ("-R", "-m", "-a")
            side = ours if is_ours else makes
            side.append(word)
            if has_value.get(word) or (not is_ours and takes_value(word)):
                if (value := next(words, None)) is None and is_ours:
                    raise click.BadOptionUsage(word, f"Option {word!r} requires an argument.", ctx)
                side += [] if value is None else [value]
        return super().parse_args(ctx, [*ours, "--", *makes])


@click.command(cls=_SharingItsLine)
@shared.on_network
@shared.requirement
@shared.hosts
@click.option(
    "-a", "--lag", default="1", metavar="DURATION", help="How long a file takes to show on other hosts; 1 s by default."
)
@click.option("--timeout", metavar="DURATION", help="Fail a recipe that has found no host after so long.")
@click.option("--verbose", is_flag=True, help="Say where each line runs.")
@click.argument("arguments", metavar="[-j N] [MAKE'S ARGUMENTS]...", nargs=-1, type=click.UNPROCESSED)
def make(
    network: "Network",
    requirement: str,
    hosts: tuple[str, ...],
    lag: str,
    timeout: str | None,
    verbose: bool,
    arguments: tuple[str, ...],
) -> None:
    """Run GNU make, with its recipes placed across hosts. Make's own -i and -R go after `--`."""
    from clues_engine.sharing.making.build import prepared

    with prepared(
        network._around,
        arguments,
        shared.own_environment(),
        network._on_note,
        requirement=requirement,
        hosts=hosts or None,
        lag_s=options.parsed("--lag", lag, parse_duration),
        timeout_s=options.seconds("--timeout", timeout) if timeout else None,
        verbose=verbose,
    ) as launch:
        launch.become()


COMMANDS = (make,)

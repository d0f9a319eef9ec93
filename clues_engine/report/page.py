"""A report as one HTML page that needs nothing else, and its main chart as an SVG file."""

from datetime import tzinfo
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from clues_engine import __version__
from clues_engine.model.units import format_duration
from clues_engine.report import charts, watts, words
from clues_engine.report.clock import minute_of
from clues_engine.report.figures import Report


def page(report: Report, zone: tzinfo | None) -> str:
    failing = [node for node in report.nodes if node.failed_boots or node.failed_stops]
    return _render(
        "page.html",
        report,
        zone,
        failing=sorted(failing, key=lambda node: -node.failed_boots - node.failed_stops),
        booting=sorted((node for node in report.nodes if node.boots), key=lambda node: -node.boots),
        pools=sorted(report.pools, key=lambda pool: -pool.always_on_energy_kwh),
        watts={(row.pool, row.state): row for row in report.watts},
        enough_readings=watts.ENOUGH_READINGS,
    )


def figure(report: Report, zone: tzinfo | None, caption: str) -> str:
    return _render("figure.svg", report, zone, caption=caption)


def _render(template: str, report: Report, zone: tzinfo | None, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": words.number,
        "money": words.money,
        "duration": format_duration,
        "moment": lambda at: minute_of(at, zone),
        "sentence": lambda text: f"{text[:1].upper()}{text[1:]}.",
    }
    environment.globals |= {"charts": charts, "words": words, "version": __version__}
    return environment.get_template(template).render(report=report, zone=zone, **values)

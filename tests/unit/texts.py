"""Reading a manager's output from texts, and what a pass makes of it."""

from clues_engine.lrms.connect import package_of
from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.merge import merge
from clues_engine.lrms.output import Output
from clues_engine.model.plan import Moment, Orders
from clues_engine.model.state import State
from clues_engine.power.decide import decide
from tests import builders


def read_texts(manager, *texts):
    outputs = [Output(f"file {place}", text.encode()) for place, text in enumerate(texts, 1)]
    return package_of(manager).understand(outputs, Scratch(), builders.NOW)


def plan_of(manager, view):
    site = builders.site([node.name for node in view.nodes], managers=(manager,))
    return decide(site, merge(site.hosts, {manager: view}, {}), State(), Moment(builders.NOW), Orders())


def stanza(heading, attributes, indent="    "):
    """As PBS and Torque print a record. Two underscores stand for a dot."""
    lines = (f"{indent}{key.replace('__', '.')} = {value}\n" for key, value in attributes.items() if value is not None)
    return f"{heading}\n{''.join(lines)}\n"

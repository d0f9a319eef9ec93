"""Each parser of ours, as a function of bytes, with examples to start from. Any exception from it is a fault."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from clues_engine.checkpoint.calendar import windows_from
from clues_engine.control.observe import managers_with
from clues_engine.lrms import saved
from clues_engine.lrms.htcondor import ads, evaluation, syntax
from clues_engine.lrms.opennebula import requirements as opennebula
from clues_engine.lrms.output import Garbled, Output
from clues_engine.model import nodeset
from clues_engine.model.errors import InputError
from clues_engine.model.lending import Lending
from clues_engine.model.plan import Moment, Orders
from clues_engine.model.state import State
from clues_engine.placement import parser
from clues_engine.power.decide import decide
from clues_engine.replay.power_file import read_power_model
from clues_engine.replay.trace import read_trace
from clues_engine.site import lending_values, values
from clues_engine.site.graph_file import read_graph
from clues_engine.site.original.inventory import translate
from clues_engine.site.problem_file import read_problem
from clues_engine.site.settings import SETTINGS
from clues_engine.store.desk import Desk
from tests import builders
from tests.builders import NOW
from tests.contract.cluster import MANAGERS, Task
from tests.contract.site import Stage
from tests.fuzz import examples
from tests.unit.site.test_import import FILES as ORIGINAL_FILES

_PARSERS = list({setting.parse: None for setting in SETTINGS.values()})


class Target(NamedTuple):
    parse: Callable[[bytes], object]
    examples: list[bytes]
    names_a_file: bool = False  # on its first line, which is not worth spoiling


def of_text(parse, texts):
    return lambda _: Target(lambda data: parse(data.decode(errors="surrogateescape")), [*map(str.encode, texts)])


def of_file(read, texts):
    def make(folder):
        def parse(data):
            (folder / "input").write_bytes(data)
            with suppress(InputError):
                return read(folder / "input")

        return Target(parse, [*map(str.encode, texts)])

    return make


def of_folder(folder, files, read):
    """An input is the name of one of the files, and on the next lines what stands in its place."""

    def write(name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    def parse(data):
        name, _, content = data.partition(b"\n")
        if (name := name.decode(errors="replace")) not in files:
            return None
        write(name, content)
        try:
            with suppress(InputError):
                return read()
        finally:
            write(name, files[name])

    for each in files.items():
        write(*each)
    return Target(parse, [name.encode() + b"\n" + content for name, content in files.items()], True)


def requirement(text):
    for parse in (parser.parse_for_job, parser.parse):
        with suppress(InputError):
            return parse(text)
    return None


def node_set(text):
    with suppress(InputError):
        names = nodeset.expand(text)
        if len(names) < 500 and all(name.isascii() and name.isalnum() for name in names):
            assert set(nodeset.expand(nodeset.fold(names))) == set(names)
        return names


def setting(text):
    """The text, and what YAML makes of it, as the value of every setting."""
    forms = [text]
    with suppress(Exception):
        forms.append(yaml.load(text, yaml.CSafeLoader))
    for parse in _PARSERS:
        for value in forms:
            with suppress(ValueError):
                parse(value)
    return forms


def calendar(text):
    weekly, also, never, zone = (*text.split("\n"), "", "", "")[:4]
    try:
        parts = {"weekly": values.windows(weekly), "timezone": values.timezone(zone or "UTC")}
        parts |= {
            name: tuple(each.stretch for each in lending_values.dates(line))
            for name, line in (("also", also), ("never", never))
        }
    except ValueError:
        return None
    spans = windows_from(Lending(**parts), NOW)
    assert all(span.start < span.end for span in spans)
    return spans


def class_ad(text):
    me = {"memory": 4096, "name": "n1"}
    syntax.references(text), syntax.clauses(text)
    with suppress(Garbled):
        ads.read(Output("ad", text.encode(errors="surrogateescape")))
    return evaluation.evaluate(text, me, me, NOW)


def opennebula_requirement(text):
    try:
        found = opennebula.parse(text)
    except ValueError:
        return None
    return [found.test(dict.fromkeys(found.names, value)) for value in ((), ("7",), ("kvm", "1.5"))]


def listings(manager):
    def make(folder):
        with pytest.MonkeyPatch.context() as patches:
            stage = Stage([manager], patches, folder)
            stage.cluster.tasks += [Task(1, cpus=2, node="n2"), Task(2, cpus=3), Task(3, held=True)]
            vars(stage.cluster.machines["n3"]).update(up=False, closed=True, reason="clues: asleep")
            written = saved.save(folder / "saved", managers_with(stage.site.managers, None), [manager])

        def read():
            capture = saved.read_site(folder / "saved", stage.site.hosts)
            return decide(stage.site, capture.snapshot, State(), Moment(capture.taken_at), Orders())

        return of_folder(
            folder / "saved", {str(p.relative_to(folder / "saved")): p.read_bytes() for p in written}, read
        )

    return make


def original(folder):
    files = {name: text.encode() for name, text in ORIGINAL_FILES.items()}
    return of_folder(folder, files, lambda: translate([folder / "clues2.cfg"], None, {}, None))


def desk(folder):
    """What users hand in is read by a pass, which must go on whatever it is."""
    tray, site = Desk(folder), builders.site(["n1", "n2"])
    snapshot = builders.snapshot([builders.idle("n1"), builders.asleep("n2")])

    def read():
        now = (folder / "claims" / "a").stat().st_ctime
        orders = Orders(wishes=tuple(tray.wishes()[0]), claims=tuple(tray.claims.read(now)))
        return decide(site, snapshot, State(), Moment(now), orders)

    files = {"requests/a": examples.REQUEST, "claims/a": examples.CLAIM}
    return of_folder(folder, {name: json.dumps(content).encode() for name, content in files.items()}, read)


# Each makes its target in an empty folder.
TARGETS: dict[str, Callable[[Path], Target]] = {
    "requirement": of_text(requirement, examples.REQUIREMENTS),
    "node-set": of_text(node_set, examples.NODE_SETS),
    "setting": of_text(setting, examples.SETTINGS),
    "calendar": of_text(calendar, examples.CALENDARS),
    "class-ad": of_text(class_ad, examples.CLASS_ADS),
    "opennebula-requirement": of_text(opennebula_requirement, examples.OPENNEBULA),
    "swf": of_file(read_trace, examples.SWF),
    "sacct": of_file(read_trace, examples.SACCT),
    "power-model": of_file(lambda path: read_power_model(str(path)), examples.POWER_MODELS),
    "graph": of_file(read_graph, examples.GRAPHS),
    "checkpoint-problem": of_file(read_problem, examples.PROBLEMS),
    "original": original,
    "desk": desk,
    **{manager: listings(manager) for manager in MANAGERS},
}

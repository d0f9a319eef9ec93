"""The public names that can be read from the product's own tables."""

import argparse
import ast
import dataclasses
import inspect
import re
from pathlib import Path
from unittest.mock import patch

import click
import yaml
from ansible_collections.clues.energy.plugins.module_utils.agent import run_options

from clues_engine import sharing
from clues_engine.cli import clues
from clues_engine.lrms.own import reply
from clues_engine.model.errand import JobEnd
from clues_engine.model.hook import Hook
from clues_engine.model.job import JobState
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.site import Power, Sleep, SlurmMode
from clues_engine.model.state import Mode, Phase
from clues_engine.model.wish import Progress
from clues_engine.sharing.lsf_flags import NAMES
from clues_engine.site.settings import SETTINGS

CHECKOUT = Path(__file__).resolve().parents[2]
COLLECTION = CHECKOUT / "collections/ansible_collections/clues/energy"
PRIVATE_MODULES = ("engine", "node_setup", "workstation")
VALUES = {
    "clues_power": Power,
    "clues_sleep": Sleep,
    "clues_slurm_mode": SlurmMode,
    "phase": Phase,
    "mode": Mode,
    "node.reason": Reason,
    "job.reason": JobReason,
    "job.state": JobState,
    "job.outcome": JobEnd,
    "request.state": Progress,
}


def commands(command=clues, path="clues"):
    """Each command by the words that call it."""
    yield path, command
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), f"{path} {name}")


def command_line():
    for path, command in commands():
        yield f"command {path}"
        options = [each for each in command.params if isinstance(each, click.Option)]
        yield from (f"flag {path} {flag}" for each in options for flag in (*each.opts, *each.secondary_opts))
    parser = argparse.ArgumentParser
    with patch.object(parser, "parse_args", autospec=True, side_effect=parser.parse_args) as parsed:
        run_options.parse(["true"])
    flags = re.findall(r"^  (--[\w-]+)", parsed.call_args.args[0].format_help(), re.MULTILINE)
    yield from (f"flag clues checkpoint run {flag}" for flag in flags)
    yield from (f"alias {name}" for name in NAMES)


def environment():
    """The variables that the manual names, and the product still does."""

    def named(*paths):
        return {name for path in paths for name in re.findall(r"\bCLUES_[A-Z_]+", path.read_text())}

    used = named(*(CHECKOUT / "clues_engine").rglob("*.py"), *COLLECTION.rglob("*.py"))
    yield from (f"environment {name}" for name in used & named(*(CHECKOUT / "docs").glob("*.md")))


def site():
    yield from (f"variable {name}" for name in SETTINGS)
    yield from (f"hook {event}" for event in Hook)
    yield from (f"value {name} {value}" for name, values in VALUES.items() for value in values)
    for part, struct in {"reply": reply._Reply, "node": reply._Node, "job": reply._Job}.items():
        yield from (f"connector {part} {key}" for key in struct.__struct_encode_fields__)


def _yaml_in(path, name):
    """A module's documentation, which another test holds to the options that it really takes."""
    assigned = (each for each in ast.walk(ast.parse(path.read_text())) if isinstance(each, ast.Assign))
    return [
        yaml.load(each.value.value, yaml.CSafeLoader) for each in assigned if getattr(each.targets[0], "id", "") == name
    ]


def _options(options, above=""):
    for name, option in (options or {}).items():
        yield f"{above}{name}"
        yield from (f"{above}{name}={choice}" for choice in option.get("choices", ()))
        for inner in ("options", "suboptions", "contains"):
            yield from _options(option.get(inner), f"{above}{name}.")


def _fragment(name):
    file, _, section = name.removeprefix("clues.energy.").partition(".")
    return _yaml_in(COLLECTION / f"plugins/doc_fragments/{file}.py", section.upper() or "DOCUMENTATION")[0]


def modules():
    for path in (COLLECTION / "plugins/modules").glob("*.py"):
        if path.stem not in PRIVATE_MODULES:
            (page,), (returned,) = _yaml_in(path, "DOCUMENTATION"), _yaml_in(path, "RETURN")
            fragments = page.get("extends_documentation_fragment", [])
            yield f"module {path.stem}"
            for each in (page, *map(_fragment, [fragments] if isinstance(fragments, str) else fragments)):
                yield from (f"module {path.stem} option {name}" for name in _options(each.get("options")))
            yield from (f"module {path.stem} returns {name}" for name in _options(returned))


def playbooks_and_roles():
    yield from (f"playbook clues.energy.{path.stem}" for path in (COLLECTION / "playbooks").glob("[!_]*.yml"))
    yield from (f"playbook playbooks/{path.name}" for path in (CHECKOUT / "playbooks").glob("*.yml"))
    # What a user gives with -e is named after its playbook, or after the private one that several share.
    books = list((COLLECTION / "playbooks").glob("*.yml"))
    stems = "|".join(path.stem.lstrip("_") for path in books)
    given = re.compile(rf"(?<![\w.])(?<!step: )(?:{stems})_[a-z_]+")
    yield from (f"playbook -e {name}" for path in books for name in given.findall(path.read_text()))
    for role in (COLLECTION / "roles").iterdir():
        spec = yaml.load((role / "meta/argument_specs.yml").read_text(), yaml.CSafeLoader)["argument_specs"]["main"]
        yield f"role {role.name}"
        yield from (f"role {role.name} option {name}" for name in _options(spec.get("options")))


def python_api():
    for name in sharing.__all__:
        kind = getattr(sharing, name)
        yield f"python {name}"
        fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        methods = [each for each, value in vars(kind).items() if callable(value) or isinstance(value, property)]
        for member in (*fields, *methods):
            if member.startswith("_") and (member != "__init__" or fields):
                continue
            yield f"python {name}.{member}"
            if inspect.isfunction(function := getattr(kind, member, None)):
                parameters = list(inspect.signature(function).parameters)[1:]
                yield from (f"python {name}.{member}({each})" for each in parameters)


def names():
    parts = (command_line, environment, site, modules, playbooks_and_roles, python_api)
    return {name for part in parts for name in part()}

"""The controller role's sudo rule keeps step with the commands that stand in the connector's source."""

import ast
from fnmatch import fnmatchcase

import yaml

from tests.lab.rig.spec import CHECKOUT

VARIABLES = CHECKOUT / "collections/ansible_collections/clues/energy/roles/controller/vars/main.yml"
ALLOWED = yaml.safe_load(VARIABLES.read_text())["_controller_slurm_arguments"]
# The first is for an account with no sudo. The second has its options in a variable.
APART = ("scontrol --oneliner show assoc_mgr users=1 flags=users", "squeue 1")


def word(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(map(word, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "1"


def command_lines():
    for path in (CHECKOUT / "clues_engine/lrms/slurm").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            words = list(map(word, node.args if isinstance(node, ast.Call) else getattr(node, "elts", [])))
            if words[1:] and words[0] in ALLOWED and words[1] not in ALLOWED:
                yield " ".join(words)


def is_allowed(line):
    program, _, arguments = line.partition(" ")
    return any(fnmatchcase(arguments, pattern) for pattern in ALLOWED[program])


def test_rule_allows_each_command_of_the_connector():
    lines = set(command_lines())
    assert "scontrol requeue incomplete 1" in lines
    assert [line for line in lines if not is_allowed(line) and line not in APART] == []


def test_rule_fixes_the_verb_of_scontrol():
    for pattern in ALLOWED["scontrol"]:
        verb = next(each for each in pattern.partition("*")[0].split() if not each.startswith("-"))
        assert verb in ("show", "update", "requeue")

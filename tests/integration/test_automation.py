"""What is shipped for AWX, CI and Galaxy."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
import yaml
from ansible.parsing.yaml.loader import AnsibleLoader

from clues_engine import __version__
from tests.integration.folder_site import CHECKOUT, FolderSite
from tests.support import need_programs, slow

COLLECTION = CHECKOUT / "collections/ansible_collections/clues/energy"
AUTOMATION = CHECKOUT / "automation"
ROLES = ("controller", "node", "workstation")
OBJECTS = yaml.load((AUTOMATION / "awx/objects.yml").read_text(), AnsibleLoader)


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def tarball(folder):
    run(sys.executable, "-m", "ansible.cli.galaxy", "collection", "build", COLLECTION, cwd=folder)
    return folder / f"clues-energy-{__version__}.tar.gz"


def test_every_public_playbook_has_an_entry_point_and_all_but_site_a_job_template():
    public = {path.name for path in COLLECTION.glob("playbooks/[!_]*.yml")}
    assert {path.name for path in CHECKOUT.glob("playbooks/*.yml")} == public
    templates = {each["name"]: each["playbook"] for each in OBJECTS["awx_job_templates"]}
    assert set(templates.values()) == {f"playbooks/{name}" for name in public - {"site.yml"}}
    assert {each["template"] for each in OBJECTS["awx_schedules"]} <= templates.keys()


def test_surveys_ask_only_for_variables_that_their_playbooks_document():
    rows = (CHECKOUT / "docs/awx.md").read_text().splitlines()
    for template in OBJECTS["awx_job_templates"]:
        name = template["playbook"].removeprefix("playbooks/").removesuffix(".yml")
        row = next(row for row in rows if row.startswith("| `") and f"`{name}`" in row.split("|")[1])
        assert all(f"`{question['variable']}`" in row for question in template.get("survey", ()))


@pytest.mark.parametrize("file", ["github-actions.yml", "gitlab-ci.yml"])
def test_ci_examples_name_the_variables_that_awx_injects(file):
    text = (AUTOMATION / "ci" / file).read_text()
    injected = {name for kind in OBJECTS["awx_credential_types"] for name in kind["injectors"]["env"]}
    assert yaml.safe_load(text) and injected <= set(re.findall(r"\w+", text))


@pytest.mark.parametrize("role", ROLES)
def test_role_documents_each_variable_with_its_default(role):
    folder = CHECKOUT / "roles" / role
    defaults = yaml.safe_load((folder / "defaults/main.yml").read_text())
    options = yaml.safe_load((folder / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert {name: option.get("default", defaults[name]) for name, option in options.items()} == defaults


def test_tarball_has_the_roles_and_playbooks_and_no_bytecode(tmp_path):
    with tarfile.open(tarball(tmp_path)) as archive:
        names = set(archive.getnames())
    assert {"playbooks/site.yml", "playbooks/tasks/round.yml", *(f"roles/{r}/tasks/main.yml" for r in ROLES)} <= names
    assert not any(name.endswith(".pyc") for name in names)


@slow
def test_collection_installed_from_the_tarball_runs_a_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path / "galaxy"))
    install = ["collection", "install", "--offline", "--force", tarball(tmp_path)]
    run(sys.executable, "-m", "ansible.cli.galaxy", *install, cwd=tmp_path)
    site = FolderSite(tmp_path)
    done = site.python("ansible.cli.playbook", "-i", site.inventory, "clues.energy.reconcile", "-vv")
    assert f"task path: {tmp_path}/galaxy" in done.stdout and "slept n[1-2]" in done.stdout


@slow
def test_execution_environment_gets_a_wheel_with_the_roles(tmp_path):
    need_programs("ansible-builder")
    shutil.copytree(AUTOMATION, tmp_path / "automation")
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}/dist", cwd=CHECKOUT)
    run("ansible-builder", "create", "--file=automation/execution-environment.yml", "--context=context", cwd=tmp_path)
    assert "COPY _build/wheels" in next(tmp_path.glob("context/*file")).read_text()
    with zipfile.ZipFile(next(tmp_path.glob("context/_build/wheels/*.whl"))) as wheel:
        assert {f"ansible_collections/clues/energy/roles/{r}/tasks/main.yml" for r in ROLES} <= set(wheel.namelist())

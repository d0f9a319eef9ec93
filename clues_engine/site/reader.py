"""A program that reads a Source on standard input, has Ansible render it, and prints the result or one message.

Ansible does not promise to keep its inventory API, so only this program and what it alone imports use it.
"""

import gc
import os
import re
import sys
import time
import traceback

import msgspec

from clues_engine.model.errors import InputError
from clues_engine.model.site import NODE_GROUP
from clues_engine.site import inputs, limit
from clues_engine.site.complaints import Complaints, Refusal
from clues_engine.site.fingerprint import fingerprint
from clues_engine.site.rendering import shared_templates
from clues_engine.site.source import COLLECTIONS, Loaded, Source

_PLAYBOOKS = COLLECTIONS / "ansible_collections" / "clues" / "energy" / "playbooks"


def read(source: Source, complaints: Complaints, config: tuple[list[str], bytes]) -> Loaded:
    from ansible import constants, release
    from ansible.cli import CLI
    from ansible.inventory.manager import InventoryManager
    from ansible.parsing.dataloader import DataLoader
    from ansible.plugins.loader import init_plugin_loader
    from ansible.vars.hostvars import HostVars
    from ansible.vars.manager import VariableManager

    init_plugin_loader([str(COLLECTIONS)])
    from clues_engine.site.build import build_site, store_password

    sources = list(source.inventories or constants.DEFAULT_HOST_LIST)
    paths = inputs.inventory_paths(sources)
    inputs.refuse_unreadable(paths)
    watched = (*inputs.roots(paths), *config[0], *limit.files(source.limit), release.__file__)
    environment = inputs.environment_names(constants.CONFIG_FILE)
    # Taken before the files are read, so that an edit in between is noticed next time.
    read_at, taken = time.time(), fingerprint(watched, environment)
    config_changed = fingerprint(config[0]) != config[1]

    loader = DataLoader()
    # As when we act. By default it is the working directory, whose group_vars no playbook of ours would see.
    loader.set_basedir(str(_PLAYBOOKS))
    vault_ids = [*constants.DEFAULT_VAULT_IDENTITY_LIST, *source.vault_ids]
    loader.set_vault_secrets(CLI.setup_vault_secrets(loader, vault_ids=vault_ids, auto_prompt=False))
    inventory = InventoryManager(loader=loader, sources=sources)
    complaints.reading_sources = False
    _skip_cleaning_no_facts()
    hostvars = HostVars(inventory, VariableManager(loader=loader, inventory=inventory), loader)
    names = [str(name) for name in inventory.get_groups_dict().get(NODE_GROUP, [])]
    with shared_templates() as templates:
        site, password = build_site(names, hostvars), None
        if site.settings.state_url and site.settings.state_url.startswith("postgresql"):
            password = store_password(names, hostvars)
    expiry_s = site.settings.inventory_max_age_s if inputs.any_dynamic(paths) or _has_outside_variables() else None
    return Loaded(
        site=site,
        limit=limit.choose(inventory, source.limit, names) if source.limit is not None else None,
        store_password=password,
        watched=watched,
        environment=environment,
        fingerprint=taken,
        read_at=read_at,
        max_age_s=0 if templates.volatile or config_changed or password else expiry_s,
    )


def _skip_cleaning_no_facts() -> None:
    """For each host Ansible lists its connection plugins on disk, to clean facts that are seldom there."""
    from ansible.vars import manager

    if clean := getattr(manager, "clean_facts", None):
        manager.clean_facts = lambda facts: clean(facts) if facts else {}


def _has_outside_variables() -> bool:
    """Whether cached facts, or plugins other than those for plain files, may have had a say."""
    from ansible import constants
    from ansible.plugins.loader import vars_loader

    plugins = [constants.CACHE_PLUGIN, *constants.VARIABLE_PLUGINS_ENABLED, *constants.INVENTORY_ENABLED]
    plain = {"memory", "host_group_vars", "host_list", "script", "auto", "yaml", "ini", "toml"}
    named = {name.removeprefix("ansible.builtin.") for name in plugins}
    return bool(named - plain) or len(list(vars_loader.all(path_only=True))) > 1


def answer(source: Source) -> bytes:
    """The encoded result. It changes Ansible's global state, so a process may ask only once."""
    # Ansible reads its settings as it is imported.
    config = inputs.config_files(), fingerprint(inputs.config_files())
    try:
        complaints = Complaints()
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        # It goes on to quote the line, which may hold a password.
        if syntax := re.match(r"(Error reading config file .*?\)):.*?line:? +(\d+)", cause):
            cause = f"{syntax[1]}, line {syntax[2]}"
        remedy = "set HOME or ANSIBLE_HOME to a writable folder" if "director" in cause else "check ansible.cfg"
        raise InputError(f"Ansible cannot start: {cause}; {remedy}") from error
    try:
        return msgspec.msgpack.encode(read(source, complaints, config), enc_hook=_untagged)
    except InputError:
        raise
    except Refusal as refusal:
        raise InputError(str(refusal)) from None
    except Exception as error:  # inventory plugins may raise anything
        raise InputError(complaints.explain(error)) from error


def _untagged(value: object) -> str:
    return "".join(str(value))


def main() -> int:
    source = msgspec.json.decode(sys.stdin.buffer.read(), type=Source)
    # Nearly all that is made here lasts until the process ends.
    gc.set_threshold(100_000)
    # Whatever Ansible or a plugin prints must not mix with the answer.
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        try:
            output.write(answer(source))
        except InputError as error:
            # Only the frames: the errors' own text may quote a password.
            traceback.print_tb((error.__cause__ or error).__traceback__)
            output.write(str(error).encode(errors="replace"))
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

import json

import pytest

from tests.integration.modules.harness import ansible, import_plugin

MODULES = ["ipmi_power", "redfish_power", "wake_on_lan", "command_power", "node_sleep"]
MODULES += ["libvirt_power", "opennebula_power"]
MODULES += ["checkpoint_setup", "job_checkpoint", "checkpoint_store"]
MODULES += ["cpu_frequency", "frequency_setup"]


class SpecSeenError(Exception):
    pass


def real_options(name, monkeypatch):
    def intercept(self, argument_spec, **_):
        raise SpecSeenError(argument_spec)

    monkeypatch.setattr("ansible.module_utils.basic.AnsibleModule.__init__", intercept)
    with pytest.raises(SpecSeenError) as seen:
        import_plugin(f"modules.{name}").main()
    return seen.value.args[0]


def outline(options):
    return {
        name: (
            [option.get(key) for key in ("type", "default", "choices", "required")],
            outline(option.get("options") or option.get("suboptions") or {}),
        )
        for name, option in options.items()
    }


def test_ansible_doc_describes_exactly_the_options_that_each_module_takes(tmp_path, monkeypatch):
    finished = ansible("ansible-doc", "--json", *(f"clues.energy.{name}" for name in MODULES), folder=tmp_path)
    pages = json.loads(finished.stdout)
    for name in MODULES:
        page = pages[f"clues.energy.{name}"]
        assert page["examples"]
        assert page["return"]
        assert outline(page["doc"]["options"]) == outline(real_options(name, monkeypatch))

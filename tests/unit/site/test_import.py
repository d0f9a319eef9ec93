"""Importing the original CLUES's configuration, written here in its layout."""

import json
import sqlite3
from contextlib import closing

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from clues_engine.cli import main
from clues_engine.site.build import build_site

IPMITOOL = "/usr/bin/ipmitool -I lanplus -H %%a -U admin -P 'hunter {{2}}' power"
FILES = {
    "clues2.cfg": """
[general]
CONFIG_DIR=conf.d
LRMS_CLASS=cluesplugins.sge
POWERMANAGER_CLASS=cluesplugins.ipmi   # racks A and B
DISABLED_HOSTS=wn2 wn3 wn9
DB_CONNECTION_STRING=sqlite:///no/such/folder/clues.db
CLUES_SECRET_TOKEN=hunter3
MAX_WAIT_POWERON=900
[monitoring]
max_wait_poweroff=100
MAX_WAIT_POWEROFF=120
[scheduling]
SCHEDULER_CLASSES=clueslib.schedulers.CLUES_Scheduler_PowOff_IDLE, clueslib.schedulers.CLUES_Scheduler_PowOn_Free,
  site.Lottery, CLUES_Scheduler_Reconsider_Jobs
IDLE_TIME=60
EXTRA_NODES_FREE=2
MAX_BOOTING_NODES=0
""",
    "conf.d/ipmi.cfg": f"[IPMI]\nIPMI_CMDLINE_POWON={IPMITOOL} on\nIPMI_CMDLINE_POWOFF={IPMITOOL} off\n",
    "conf.d/more.cfg": """
[scheduling]
IDLE_TIME=600
[SGE]
SGE_ROOT=/opt/sge
SGE_QHOST_COMMAND=ssh -o BatchMode=yes sgeadmin@front /opt/sge/bin/qhost
[hooks]
WORKING_FOLDER=/etc/clues2/scripts
PRE_POWEROFF=may-sleep --quiet
OFFERR=/usr/local/bin/page --token hunter4
""",
    "conf.d/old.cfg-example": "[scheduling]\nIDLE_TIME=1\n",
    "ipmi.hosts": "# rack A\n10.9.0.1 wn1\n10.9.0.2\twn2 # slow\n10.9.0.3 wn3\n10.9.0.4 wn4 alias\n10.9.0.1 wn5\n",
}


class Loader(yaml.SafeLoader):
    pass


Loader.add_constructor(
    "!vault", lambda _, node: VaultLib([("default", VaultSecret(b"key"))]).decrypt(node.value).decode()
)


@pytest.fixture
def imported(tmp_path, capsys):
    def imported(*args, **changed):
        for name, text in (FILES | changed).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        code = main(["import", "--json", str(tmp_path), *map(str, args)])
        out, err = capsys.readouterr()
        assert "hunter" not in out + err
        if code:
            return err
        found = json.loads(out)
        group = yaml.load(found["inventory"], Loader)["clues_nodes"]
        notes = {key: {n["about"]: n["text"] for n in found[key]} for key in ("not_carried_over", "to_check")}
        return found | notes | {"group": group, "vars": group["vars"]}

    return imported


def power(on, off, hosts="52:54:00:00:00:01 wn1\n"):
    return {"conf.d/ipmi.cfg": f"[IPMI]\nIPMI_CMDLINE_POWON={on}\nIPMI_CMDLINE_POWOFF={off}\n", "ipmi.hosts": hosts}


def test_configuration_becomes_an_inventory_that_clues_accepts(imported):
    found = imported()
    group, local = found["group"], {"front": {"ansible_connection": "local"}}
    off = group["children"]["disabled_nodes"]
    hosts = {n: found["vars"] | own | (off["vars"] if n in off["hosts"] else {}) for n, own in group["hosts"].items()}
    site = build_site(list(hosts), hosts | local)
    assert [(host.name, host.power, host.hard_off) for host in site.hosts] == [
        ("wn1", "ipmi", True),
        ("wn2", "none", False),
        ("wn3", "none", False),
    ]
    first, access = site.hosts[0], site.managers["sge"]
    assert (first.dry_run, first.stop_timeout_s, first.hooks) == (True, 120, {"pre_poweroff", "offerr"})
    assert (first.pool_settings.idle_time_s, first.pool_settings.spare_nodes, first.pool) == (600, 2, "cluster")
    assert (access.bin_dir, access.environment) == ("/opt/sge/bin", {"SGE_ROOT": "/opt/sge"})
    assert found["vars"]["clues_hook_pre_poweroff"] == ["./may-sleep", "--quiet"]
    assert yaml.safe_load(found["inventory"])["head_nodes"] == {"hosts": {"front": {"ansible_user": "sgeadmin"}}}


def test_all_that_is_left_behind_is_listed(imported):
    lost = imported()["not_carried_over"]
    assert set(lost) == {
        *("ipmi.hosts, line 5", "ipmi.hosts, line 6", "wn9", "[scheduling] SCHEDULER_CLASSES"),
        *("[general] DB_CONNECTION_STRING", "[general] CLUES_SECRET_TOKEN", "[general] MAX_WAIT_POWERON"),
        *("the password in [IPMI] IPMI_CMDLINE_POWON", "the password in [hooks] OFFERR"),
    }
    assert "only under [monitoring], so this value (900)" in lost["[general] MAX_WAIT_POWERON"]


def test_passwords_are_vaulted_if_there_is_a_vault_password(imported, tmp_path):
    (tmp_path / "key").write_text("key\n")
    found = imported("--vault-password-file", tmp_path / "key")["vars"]
    assert (found["clues_bmc_password"], found["vault_bmc_password"]) == ("{{ vault_bmc_password }}", "hunter {{2}}")
    assert (found["clues_hook_offerr"][-1], found["vault_power_password"]) == ("{{ vault_power_password }}", "hunter4")


def test_database_overrules_the_list_of_disabled_hosts(imported, tmp_path):
    with closing(sqlite3.connect(tmp_path / "clues.db")) as database, database:
        database.execute("CREATE TABLE hostdata(name varchar(128) PRIMARY KEY, enabled bool)")
        database.executemany("INSERT INTO hostdata VALUES (?, ?)", [("wn1", "False"), ("wn2", "True")])
    assert imported()["disabled"] == ["wn1", "wn3"]


def test_wake_on_lan_with_a_login_becomes_our_own_method(imported):
    found = imported(**power("/sbin/ether-wake -i eth1 %%%%a", "ssh root@%%%%h 'systemctl suspend'"))
    wanted = {"clues_power": "wol", "clues_wol_interface": "eth1", "clues_sleep": "suspend", "ansible_user": "root"}
    assert found["vars"].items() >= wanted.items()
    assert found["group"]["hosts"] == {"wn1": {"clues_mac": "52:54:00:00:00:01"}}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('ipmitool -H %%a -P "" power on', ["ipmitool", "-H", "{{ power_address }}", "-P", "", "power", "on"]),
        (
            "ssh -p 22 gate 'ipmitool -H %%a -Phunter1 power on'",
            ["ssh", "-p", "22", "gate", "ipmitool -H {{ power_address }} -P{{ vault_power_password }} power on"],
        ),
        ("curl https://me:hunter1@pdu/{{on", ["curl", "https://me:{{ vault_power_password }}@pdu/{{ '{' }}{on"]),
        (
            "PDU_PASS=hunter1 pdu on | logger",
            ["/bin/sh", "-c", "PDU_PASS={{ vault_power_password | quote }} pdu on | logger"],
        ),
    ],
)
def test_other_commands_are_kept_without_their_passwords(imported, line, words):
    assert imported(**power(line, "true"))["vars"]["clues_power_on_command"] == words


@pytest.mark.parametrize(
    "line",
    [
        "curl -u 'me:a hunter1' https://%%a/on",
        """curl -d '{"Password": "hunter1"}' https://%%a/on""",
        "curl 'https://%%a/on?pwd=hunter1&outlet=2'",
        "snmpset -v1 -c hunter1 %%a 1.3.6 i 1",
        "echo hunter1 | sudo -S wake %%a",
        "ipmitool -H %%a -k hunter1 -P a\\ hunter2 power on",
    ],
)
def test_password_is_found_however_a_command_takes_it(imported, line):
    assert "vault_power_password" in " ".join(imported(**power(line, "true"))["vars"]["clues_power_on_command"])


@pytest.mark.parametrize("word", ["$(cat /etc/bmc)", '"$BMC"'])
def test_password_that_the_shell_fetches_is_still_fetched(imported, word):
    found = imported(**power(*(f"ipmitool -H %%a -U me -P {word} power {verb}" for verb in ("on", "off"))))
    assert found["vars"]["clues_power_on_command"][-1].endswith(f"-P {word} power on")


def test_login_keeps_its_placeholders_and_loses_python_3s_doubled_percent_signs(imported, tmp_path):
    (tmp_path / "key").write_text("key\n")
    lines = (f"ipmitool -H %%%%a -U %%%%h -P hunter%%1-%%%%h power {verb}" for verb in ("on", "off"))
    found, name = imported("--vault-password-file", tmp_path / "key", **power(*lines))["vars"], "inventory_hostname"
    assert found["vault_bmc_password"] == "hunter%1-%%h" and name in found["clues_bmc_username"]
    assert found["clues_bmc_password"].startswith("{{ vault_bmc_password | replace('%%h', ")


def test_managers_command_behind_a_wrapper_is_listed(imported):
    found = imported(**{"conf.d/more.cfg": "[SGE]\nSGE_QHOST_COMMAND=/bin/sshpass -p hunter1 ssh front qhost\n"})
    assert "clues_sge_bin_dir" not in found["vars"] and "[SGE] SGE_QHOST_COMMAND" in found["not_carried_over"]


def test_virsh_becomes_our_own_method(imported):
    virsh = "virsh -c qemu+ssh://root@kvm1/system"
    found = imported(**power(f"{virsh} start %%a", f"{virsh} destroy %%a", "guest1 wn1\n"))
    wanted = {"clues_power": "libvirt", "clues_libvirt_uri": "qemu+ssh://root@kvm1/system", "clues_hard_off": True}
    assert found["vars"].items() >= wanted.items() and found["group"]["hosts"] == {"wn1": {"clues_vm": "guest1"}}
    assert imported(**power("virsh start %%h", "virsh shutdown %%h"))["vars"]["clues_power"] == "command"


def test_virtual_cluster_becomes_vms_that_are_undeployed(imported):
    lines = "[general]\nPOWERMANAGER_CLASS=cluesplugins.onetemplate\n[ONE VIRTUAL CLUSTER]\n"
    lines += "ONE_VIRTUAL_CLUSTER_XMLRPC=https://one/RPC2\nONE_VIRTUAL_CLUSTER_AUTH=clues:hunter5\n"
    found = imported(**{"conf.d/one.cfg": lines, "virtualonecluster.hosts": "10.0.0.1 wn1\n"})
    wanted = {"clues_power": "opennebula", "clues_vm": "{{ inventory_hostname }}", "clues_opennebula_undeploy": True}
    assert found["vars"].items() >= (wanted | {"clues_opennebula_url": "https://one/RPC2"}).items()
    assert "auth_file" in found["not_carried_over"]["[ONE VIRTUAL CLUSTER] ONE_VIRTUAL_CLUSTER_AUTH"]


def test_files_from_windows_give_the_same_inventory(imported):
    saved = {name: text.replace("\n", "\r\n").encode("utf-16") for name, text in FILES.items()}
    assert imported(**saved)["inventory"] == imported()["inventory"]


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"conf.d/ipmi.cfg": "[IPMI]\nhunter2\n"}, "ipmi.cfg, line 2"),
        ({"conf.d/ipmi.cfg": "KEY=hunter2\n"}, "ipmi.cfg, line 1"),
        ({"conf.d/ipmi.cfg": "[IPMI]\nIPMI_HOSTS_FILE=gone.hosts\n"}, "gone.hosts is not in"),
        ({"conf.d/z.cfg": "[scheduling]\nIDLE_TIME=soon\n"}, "z.cfg: [scheduling] IDLE_TIME cannot be 'soon'"),
        (power("ipmitool -P 'hunter#2' power on", "true"), "never closed"),
        ({"clues.db": "not a database, though long enough to be one\n" * 9}, "cannot read the disabled nodes"),
    ],
)
def test_broken_file_is_refused_by_name_and_its_passwords_are_not_shown(imported, changed, words):
    assert words in imported(**changed)

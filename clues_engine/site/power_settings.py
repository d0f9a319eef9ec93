"""The settings of the power methods, and of what follows when they fail."""

from ansible_collections.clues.energy.plugins.module_utils.address import LOGIN_IN_URI
from ansible_collections.clues.energy.plugins.module_utils.mac import parse_mac, parse_secureon

from clues_engine.model.site import Power, Sleep
from clues_engine.site import values
from clues_engine.site.setting import Scope, Setting

_SITE, _POOL, _HOST, _SECRET = Scope.SITE, Scope.POOL, Scope.HOST, Scope.SECRET


def _libvirt_uri(value: object) -> str:
    if not (uri := values.text(value)) or LOGIN_IN_URI.match(uri):
        raise ValueError("write a URI with no password in it, such as qemu+ssh://root@kvm1/system")
    return uri


def _secureon(value: object) -> str:
    return parse_secureon(value).hex(":")


POWER = {
    "clues_power": Setting(
        _HOST,
        values.one_of(*Power),
        "none",
        "How the node is woken: `ipmi`, `redfish`, `wol`, [`libvirt`, `opennebula`](virtual-machines.md), "
        "`command`, or `none`.",
    ),
    "clues_sleep": Setting(
        _HOST,
        values.one_of(*Sleep),
        "poweroff",
        "`poweroff` (graceful), `hibernate`, or `suspend`, which a BMC cannot wake from.",
    ),
    "clues_stop_on_node": Setting(
        _HOST,
        values.boolean,
        "false",
        "Log in and power off there, rather than ask the BMC. Always so with `wol`, `suspend` and `hibernate`, "
        "and with `command` when there is no off command.",
    ),
    "clues_hard_off": Setting(
        _HOST,
        values.boolean,
        "false",
        "Cut the power of a node that has not stopped, or not booted, within its time-out. Needs a BMC, "
        "or a status and a cut command.",
    ),
    "clues_bmc_address": Setting(
        _HOST, values.text, "(none)", "`host[:port]`, or for Redfish a URL, which may name one system."
    ),
    "clues_bmc_username": Setting(_SECRET, values.secret, "(none)", "The BMC's user."),
    "clues_bmc_password": Setting(_SECRET, values.secret, "(none)", "That user's password. Keep it in a vault."),
    "clues_bmc_interface": Setting(
        _HOST,
        values.one_of("lanplus", "lan"),
        "lanplus",
        "`lanplus` is IPMI 2.0; `lan` is IPMI 1.5, through ipmitool.",
    ),
    "clues_bmc_validate_certs": Setting(_HOST, values.boolean, "true", "Verify a Redfish BMC's TLS certificate."),
    "clues_bmc_ca_path": Setting(_HOST, values.absolute_path, "(the system's)", "Certificates to verify it against."),
    "clues_mac": Setting(_HOST, parse_mac, "(none)", "The address of the card that listens for Wake-on-LAN."),
    "clues_wol_password": Setting(
        _SECRET, _secureon, "(none)", "The card's SecureOn password, written like a MAC address."
    ),
    "clues_wol_broadcast": Setting(_HOST, values.text, "255.255.255.255", "Where the magic packet is sent."),
    "clues_wol_port": Setting(_HOST, values.port, "9", "Its UDP port."),
    "clues_wol_interface": Setting(_HOST, values.text, "(all)", "The interface that sends it."),
    "clues_wol_relay": Setting(
        _HOST,
        values.text,
        "(the controller)",
        "An inventory host in the node's subnet that sends it. It must never sleep.",
    ),
    "clues_vm": Setting(
        _HOST, values.text, "(none)", "Its libvirt domain, by name or UUID; or its OpenNebula VM, by ID or name."
    ),
    "clues_libvirt_uri": Setting(
        _HOST, _libvirt_uri, "qemu:///system", "Its hypervisor, such as `qemu+ssh://root@kvm1/system`."
    ),
    "clues_opennebula_undeploy": Setting(
        _HOST, values.boolean, "false", "Undeploy the VM rather than power it off, which frees its host."
    ),
    "clues_power_on_command": Setting(
        _SECRET,
        values.command,
        "(none)",
        "With `command`: switches the node on. It runs on the controller, with no shell.",
    ),
    "clues_power_off_command": Setting(_SECRET, values.command, "(none)", "Shuts it down gracefully."),
    "clues_power_status_command": Setting(_SECRET, values.command, "(none)", "Exits 0 if it is on and 1 if it is off."),
    "clues_power_cut_command": Setting(_SECRET, values.command, "(none)", "Cuts its power."),
    "clues_power_environment": Setting(
        _SECRET,
        values.environment,
        "(none)",
        "Environment for these commands. Pass passwords here, not as arguments.",
    ),
    "clues_health_check": Setting(
        _SECRET,
        values.command,
        "(none)",
        "A command, run on the node with no shell, that must exit 0 before it is opened.",
    ),
}

LIMITS = {
    "clues_boot_timeout": Setting(
        _POOL, values.positive_duration, "10m", "How long a boot may take before it has failed."
    ),
    "clues_stop_timeout": Setting(_HOST, values.positive_duration, "5m", "How long a graceful stop may take."),
    "clues_health_check_timeout": Setting(_HOST, values.positive_duration, "1m", "How long the health check may take."),
    "clues_power_timeout": Setting(
        _SITE, values.positive_duration, "20s", "How long one call to a BMC or a command may take."
    ),
    "clues_power_check_interval": Setting(
        _SITE, values.positive_duration, "1h", "How often a sleeping node's BMC is read."
    ),
    "clues_max_booting": Setting(_SITE, values.limit, "32", "Nodes booting at once, or `unlimited`."),
    "clues_max_stopping": Setting(_SITE, values.limit, "32", "Nodes stopping at once, or `unlimited`."),
    "clues_retry_delay": Setting(
        _SITE, values.duration, "1m", "The wait after a node's first failure. It doubles with each, up to an hour."
    ),
    "clues_max_failures": Setting(
        _SITE, values.limit, "3", "Failed boots, or failed stops, in a row that quarantine a node."
    ),
    "clues_quarantine_time": Setting(
        _SITE,
        values.positive_duration,
        "1h",
        "How long until a quarantined node gets one more try. It doubles with each, up to a day.",
    ),
    "clues_max_failed_boots": Setting(
        _SITE,
        values.limit,
        "4",
        "So many nodes that fail to boot within an hour stop all sleeping.",
    ),
}

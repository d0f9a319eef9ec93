"""The original's power manager, as our own method where that does the same, or else as the commands that it ran."""

import getopt
from contextlib import suppress
from typing import NamedTuple

from ansible_collections.clues.energy.plugins.module_utils.address import LOGIN_IN_URI
from ansible_collections.clues.energy.plugins.module_utils.mac import parse_mac

from clues_engine.site.draft import Template
from clues_engine.site.original.commands import (
    ADDRESS,
    ADDRESS_VARIABLE,
    FETCHED,
    HOST,
    NODE_NAME,
    Commands,
    behind_ssh,
    with_host,
    words,
)
from clues_engine.site.original.config import Config, Note
from clues_engine.site.original.nodes import addresses

Variables = dict[str, object]

_SECTIONS = {"ipmi": "IPMI", "wol": "WOL", "commandline": "COMMANDLINE"}
_SLEEPS = {"suspend": "suspend", "pm-suspend": "suspend", "hibernate": "hibernate", "pm-hibernate": "hibernate"}
_SLEEPS |= dict.fromkeys(("poweroff", "shutdown", "halt", "power"), "poweroff")
_GENTLER = "nodes are now shut down first, and cut off only after clues_stop_timeout"
_OWN_NAME = Template("{{ inventory_hostname }}")
_HARMLESS = {"sudo", "systemctl", "now", "off", "-h", "-p", "-P", "-n", "0", "+0"}
# Programs that send a magic packet, each with the settings behind its options.
_SENDERS = {
    **{name: {"-i": "clues_wol_interface"} for name in ("ether-wake", "etherwake")},
    **{name: {"-i": "clues_wol_broadcast", "-p": "clues_wol_port"} for name in ("wakeonlan", "wol")},
}


class Reach(NamedTuple):
    settings: Variables
    hosts: dict[str, Variables]


def translate_power(config: Config, commands: Commands) -> Reach:
    plugin = config.take("general", "POWERMANAGER_CLASS")
    if not (section := _SECTIONS.get(plugin.removeprefix("cluesplugins."))):
        return _other_plugin(config, plugin)
    found = addresses(config, section, f"{section}_HOSTS_FILE", f"{section.lower()}.hosts")
    on, off = (f"{section}_CMDLINE_POW{state}" for state in ("ON", "OFF"))
    on_line, off_line = commands.line(section, on), commands.line(section, off)
    on, off = f"[{section}] {on}", f"[{section}] {off}"
    waking, stopping = words(on_line, on), words(off_line, off)
    inside = _stop_inside(stopping)
    if not FETCHED.search(on_line) and (settings := _by_ipmi(waking, stopping, inside, commands, on)) is not None:
        if settings.get("clues_hard_off"):
            config.notes.append(Note(off, _GENTLER))
        port = settings.pop("port")
        return Reach(settings, {name: {"clues_bmc_address": f"{each}{port}"} for name, each in found.items()})
    if reach := _by_libvirt(waking, stopping, found):
        if reach.settings["clues_hard_off"]:
            config.notes.append(Note(off, _GENTLER))
        return reach
    if inside and (settings := _by_packet(waking, found)) is not None:
        config.notes.append(Note(off, "Ansible now logs in to stop a node, and needs root or sudo there"))
        return Reach(settings | inside, {name: {"clues_mac": each} for name, each in found.items()})
    settings = {"clues_power": "command"}
    for name, line, source in (("on", on_line, on), ("off", off_line, off)):
        if line:
            settings[f"clues_power_{name}_command"] = commands.kept(line, source, has_shell=True)
        else:
            config.notes.append(Note(source, f"it is empty; set clues_power_{name}_command"))
    config.notes.append(Note(on, "the commands are kept; see that they hold no password which was not recognised"))
    return Reach(settings, {name: {ADDRESS_VARIABLE: each} for name, each in found.items()})


def _other_plugin(config: Config, plugin: str) -> Reach:
    if plugin in ("cluesplugins.one", "cluesplugins.onetemplate"):
        return _by_opennebula(config)
    problem = f"CLUES has nothing like {plugin}; `command` runs a script of yours" if plugin else "it is not set"
    config.lost.append(Note("[general] POWERMANAGER_CLASS", f"{problem}. Until clues_power is set, no node sleeps"))
    return Reach({"clues_power": "none"}, {})


def _by_opennebula(config: Config) -> Reach:
    section = "ONE VIRTUAL CLUSTER"
    place = (section, "ONE_VIRTUAL_CLUSTER_HOSTS_FILE", "virtualonecluster.hosts")
    found = addresses(config, *place) if config.file(config.take(*place)) else {}
    # Undeploying frees the VM's host, as deleting it did.
    settings: Variables = {"clues_power": "opennebula", "clues_vm": _OWN_NAME, "clues_opennebula_undeploy": True}
    settings |= opennebula_url(config, section, "ONE_VIRTUAL_CLUSTER_XMLRPC")
    change = "it made and deleted VMs, and CLUES resumes and undeploys VMs that exist"
    remedy = "create one under each node's name, or set clues_vm to its ID"
    config.notes.append(Note("[general] POWERMANAGER_CLASS", f"{change}; {remedy}"))
    return Reach(settings, {name: {"ansible_host": address} for name, address in found.items()})


def opennebula_url(config: Config, section: str, key: str) -> Variables:
    url = config.take(section, key)
    if "@" in url:
        config.lost.append(Note(f"[{section}] {key}", "it holds a login; set clues_opennebula_url without that"))
    return {"clues_opennebula_url": url} if url and "@" not in url else {}


def _virsh(parts: list[str]) -> tuple[tuple[str, str], str] | None:
    """The URI and the domain, and then the verb, of a plain `virsh -c URI VERB DOMAIN`."""
    if parts and parts[0].rpartition("/")[2] == "virsh":
        with suppress(getopt.GetoptError, ValueError):
            # With no URI, the account that runs it would decide which hypervisor is meant.
            ((_, uri),), (verb, domain) = getopt.getopt(parts[1:], "c:", ["connect="])
            if domain in (HOST, ADDRESS) and "\0" not in uri and not LOGIN_IN_URI.match(uri):
                return (uri, domain), verb
    return None


def _by_libvirt(waking: list[str], stopping: list[str], found: dict[str, str]) -> Reach | None:
    (target, on), (same, off) = (_virsh(each) or (("", ""), "") for each in (waking, stopping))
    if on != "start" or same != target or off not in ("shutdown", "destroy"):
        return None
    settings: Variables = {"clues_power": "libvirt", "clues_libvirt_uri": target[0], "clues_hard_off": off == "destroy"}
    return Reach(settings, {name: {"clues_vm": name if target[1] == HOST else each} for name, each in found.items()})


def _stop_inside(stopping: list[str]) -> Variables:
    """The settings for `ssh node poweroff` and its like."""
    login, command = behind_ssh(stopping) or ("", [])
    user, _, target = login.rpartition("@")
    verbs = [word.rpartition("/")[2] for word in command if word.rpartition("/")[2] not in _HARMLESS]
    if target != HOST or len(verbs) != 1 or verbs[0] not in _SLEEPS:
        return {}
    return {"clues_sleep": _SLEEPS[verbs[0]]} | ({"ansible_user": user} if user else {})


def _ipmitool(parts: list[str]) -> tuple[dict[str, str], str] | None:
    """The options and the last word of a plain `ipmitool ... power WORD`."""
    if parts and parts[0].rpartition("/")[2] == "ipmitool":
        with suppress(getopt.GetoptError):
            pairs, rest = getopt.gnu_getopt(parts[1:], "I:H:U:P:p:")
            if rest[:-1] in (["power"], ["chassis", "power"]) and dict(pairs).get("-H") == ADDRESS:
                return dict(pairs), rest[-1]
    return None


def _by_ipmi(
    waking: list[str], stopping: list[str], inside: Variables, commands: Commands, source: str
) -> Variables | None:
    options, verb = _ipmitool(waking) or ({}, "")
    same, off = _ipmitool(stopping) or ({}, "")
    stops_inside = bool(inside) and inside["clues_sleep"] != "suspend"
    if verb != "on" or not (stops_inside or (same == options and off in ("off", "soft"))):
        return None
    # Our module takes no empty login.
    if not (options.get("-U") and options.get("-P")) or options.get("-I", "lan") not in ("lan", "lanplus"):
        return None
    if ADDRESS in options["-U"] + options["-P"] or "\0" in options.get("-p", ""):
        return None
    # A vault holds one text, so the placeholder stays in it.
    password = commands.hidden(options["-P"].replace(HOST, "%%h"), source, "vault_bmc_password")
    password += f" | replace('%%h', {NODE_NAME})" if HOST in options["-P"] else ""
    settings: Variables = {
        "clues_power": "ipmi",
        "clues_bmc_interface": options.get("-I", "lan"),
        "clues_bmc_username": with_host(options["-U"]),
        "clues_bmc_password": Template(f"{{{{ {password} }}}}"),
        "port": f":{options['-p']}" if "-p" in options else "",
    }
    return settings | ({"clues_stop_on_node": True, **inside} if stops_inside else {"clues_hard_off": off == "off"})


def _by_packet(waking: list[str], found: dict[str, str]) -> Variables | None:
    waking = waking[1:] if waking[:1] == ["sudo"] else waking
    if waking and (meanings := _SENDERS.get(waking[0].rpartition("/")[2])):
        with suppress(getopt.GetoptError, ValueError):
            pairs, rest = getopt.gnu_getopt(waking[1:], "".join(f"{option[1]}:" for option in meanings))
            if rest == [ADDRESS] and all(map(parse_mac, found.values())):
                return {"clues_power": "wol", **{meanings[option]: value for option, value in pairs}}
    return None

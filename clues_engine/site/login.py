"""OpenSSH's arguments for a host, as Ansible's ssh connection would read them from the inventory and ansible.cfg."""

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

_OPTIONS = ("host", "port", "remote_user", "private_key_file", "host_key_checking", "timeout", "ssh_executable")
_MORE = ("ssh_args", "ssh_common_args", "ssh_extra_args")
# The first value of an option counts. A shared connection would outlive us, and hide from the node that we are gone.
_OURS = ("BatchMode=yes", "ControlMaster=no", "ControlPath=none", "ServerAliveInterval=5", "ServerAliveCountMax=3")


class Login(NamedTuple):
    argv: tuple[str, ...]  # one more argument is the command
    user: str


def login_to(hostvars: Mapping[str, Mapping[str, Any]], name: str) -> Login:
    """It takes a key: no password is read."""
    from ansible import constants
    from ansible.plugins.loader import connection_loader

    connection_loader.get("ssh", class_only=True)
    known = constants.config.get_plugin_vars("connection", "ssh")
    variables = {key: hostvars[name][key] for key in known if "pass" not in key and key in hostvars[name]}

    def option(key: str) -> Any:
        return constants.config.get_config_value(key, plugin_type="connection", plugin_name="ssh", variables=variables)

    host, port, user, key_file, checks_keys, timeout_s, program = map(option, _OPTIONS)
    options = [*_OURS, f"ConnectTimeout={timeout_s}", *(() if checks_keys else ["StrictHostKeyChecking=no"])]
    argv = [str(program), "-T", *(word for each in options for word in ("-o", each))]
    for flag, value in (("-p", port), ("-l", user), ("-i", key_file)):
        argv += [flag, str(value)] if value else []
    argv += [word for key in _MORE for word in shlex.split(str(option(key) or ""))]
    return Login((*argv, "--", str(host or name)), str(user or ""))

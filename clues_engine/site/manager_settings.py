"""The settings that say which resource managers a host belongs to, and how each is reached."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from clues_engine.model.scheduler import SLURM, TITLES
from clues_engine.site import values
from clues_engine.site.setting import Scope, Setting

_T = TypeVar("_T")
_SITE, _HOST = Scope.SITE, Scope.HOST

# The managers that are reached by their own commands: one of those, and the variables that they usually need.
TOOLS = {
    "sge": ("qhost", "`SGE_ROOT` and `SGE_CELL`"),
    "pbspro": ("pbsnodes", "`PBS_CONF_FILE`"),
    "torque": ("pbsnodes", "`PBS_DEFAULT`"),
    "lsf": ("bhosts", "`LSF_ENVDIR` and `LSF_SERVERDIR`"),
    "htcondor": ("condor_status", "`CONDOR_CONFIG`"),
    "kubernetes": ("kubectl", "`KUBECONFIG`"),
}


def _manager(value: object) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name := values.text(value).lower()):
        raise ValueError(f"write one of {', '.join(TITLES)}, or none")
    return name


def _managers(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for item in values.names(value) if (name := _manager(item)) != "none"))


def _by_manager(parse: Callable[[object], _T], example: str) -> Callable[[object], dict[str, _T]]:
    def parse_each(value: object) -> dict[str, _T]:
        if not isinstance(value, Mapping):
            raise ValueError(f"write a mapping, such as {example}")
        return {_manager(name): parse(each) for name, each in value.items()}

    return parse_each


def _environment(value: object) -> dict[str, str]:
    variables = values.environment(value)
    if odd := [name for name in variables if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise ValueError(f"{odd[0]!r} is not the name of an environment variable")
    return variables


def _url(value: object) -> str:
    if not re.fullmatch(r"https?://[^\s@/]+(/[^\s@]*)?", url := values.text(value)):
        raise ValueError("write a URL with no login in it, such as https://one.example.org/RPC2")
    return url


def _head(whose: str) -> Setting:
    return Setting(_SITE, values.text, "(the controller)", f"The inventory host on which {whose} run, over SSH.")


def _for_tools(manager: str) -> dict[str, Setting]:
    program, usual = TOOLS[manager]
    whose = f"{TITLES[manager]} commands"
    return {
        f"clues_{manager}_bin_dir": Setting(_SITE, values.absolute_path, "(on `PATH`)", f"Where `{program}` is."),
        f"clues_{manager}_environment": Setting(
            _SITE, _environment, "(none)", f"A mapping of variables for {whose}, such as {usual}. Put no secret here."
        ),
        f"clues_{manager}_host": _head(whose),
        f"clues_{manager}_sudo": Setting(_SITE, values.boolean, "false", "Run them through `sudo -n`."),
    }


MANAGERS = {
    "clues_lrms": Setting(
        _HOST,
        _managers,
        SLURM,
        f"The [resource manager](managers.md): {', '.join(f'`{name}`' for name in TITLES)}, or the name of "
        "[your own](managers/own.md). A list where several share the host; `none` for one that is left alone.",
    ),
    "clues_node_name": Setting(_HOST, values.text, "(inventory name)", "The node's name in the scheduler."),
    "clues_node_names": Setting(
        _HOST,
        _by_manager(values.text, "{kubernetes: worker-1}"),
        "(none)",
        "Its name in each manager that has another, such as `{kubernetes: worker-1}`.",
    ),
    "clues_scheduler_timeout": Setting(
        _SITE, values.positive_duration, "30s", "How long one scheduler command may take."
    ),
    "clues_slurm_bin_dir": Setting(_SITE, values.absolute_path, "(on `PATH`)", "Where `scontrol` and `squeue` are."),
    "clues_slurm_conf": Setting(_SITE, values.absolute_path, "(Slurm's own)", "The path of slurm.conf."),
    "clues_slurm_host": _head("Slurm's commands"),
    "clues_slurm_sudo": Setting(_SITE, values.boolean, "false", "Run Slurm's commands through `sudo -n`."),
    **{name: setting for manager in TOOLS for name, setting in _for_tools(manager).items()},
    "clues_kubernetes_context": Setting(_SITE, values.text, "(the current one)", "The kubeconfig's context."),
    "clues_kubernetes_validate_certs": Setting(_SITE, values.boolean, "true", "Verify the API server's certificate."),
    "clues_opennebula_url": Setting(_SITE, _url, "(`ONE_XMLRPC`, or port 2633 here)", "OpenNebula's XML-RPC endpoint."),
    "clues_opennebula_auth_file": Setting(
        _SITE, values.absolute_path, "(`ONE_AUTH`, or `~/.one/one_auth`)", "A file that holds `user:password`."
    ),
    "clues_opennebula_validate_certs": Setting(_SITE, values.boolean, "true", "Verify its TLS certificate."),
    "clues_opennebula_ca_path": Setting(
        _SITE, values.absolute_path, "(the system's)", "Certificates to verify it against."
    ),
    "clues_lrms_commands": Setting(
        _SITE,
        _by_manager(values.command, "{oar: /usr/local/bin/clues-oar}"),
        "(none)",
        "[Your own connectors](managers/own.md): a mapping from a name for `clues_lrms` to a command.",
    ),
    "clues_lrms_hosts": Setting(
        _SITE,
        _by_manager(values.text, "{oar: head}"),
        "(the controller)",
        "A mapping from the same name to the inventory host on which that command runs, over SSH.",
    ),
}

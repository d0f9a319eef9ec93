"""Why each remaining key of the original has no setting here."""

import re
from collections.abc import Iterator

from clues_engine.site.original.config import Config, Entry, Note

_HOMES = {
    **dict.fromkeys(("MAX_WAIT_POWERON", "MAX_WAIT_POWEROFF"), "monitoring"),
    **dict.fromkeys(("IDLE_TIME", "COOLDOWN_NODES", "RECONSIDER_JOB_TIME", "MAX_BOOTING_NODES"), "scheduling"),
    **dict.fromkeys(("EXTRA_SLOTS_FREE", "EXTRA_NODES_FREE", "SCHEDULER_CLASSES"), "scheduling"),
    **dict.fromkeys(("LRMS_CLASS", "POWERMANAGER_CLASS", "DISABLED_HOSTS", "CONFIG_DIR"), "general"),
}
_UNUSED = "it belongs to a plugin or wrapper that CLUES does not use for this site"
# The first pattern that matches a key counts.
_REASONS = {
    r"ALLOCATE_SERVED_REQUESTS|SLURM_DEFAULT_QUEUE|IM_VIRTUAL_CLUSTER_(INFID|XMLR\w+|VM_PAY_FRACTION|VM_TIME_MARGIN)": (
        "the original did not read it either"
    ),
    r"CLUES_(SECRET_TOKEN|PORT|HOST|XMLRPC)": "there is no server; users make requests through clues_public_dir",
    r"CLUES_REQUEST_WAIT_TIMEOUT": "give --timeout to `clues request`",
    r"LOG\w+": "CLUES prints to standard error, and keeps its history in the store",
    r"PATH_REPORTS_WEB": "`clues report` writes the page",
    r"\w+_FAIL_GRACE": "nothing sleeps while a manager cannot be read, however briefly",
    r"PERIOD_\w+|\w+_PERIOD": "cron, or `clues reconcile --watch`, sets the pace",
    r"RECONSIDER_JOB_TIME|COOLDOWN_SERVED_\w+": "each pass reads the queue, and a request lasts until it expires",
    r"DELAY_POW\w+|TIME_OFF_GLITCH_DETECTION": "CLUES waits for proof of a boot or a stop",
    r"NEGATIVE_RESOURCES_MEANS_INFINITE|SGE_DEFAULT_QUEUE|KUBERNETES_NODE_\w+": "the manager is asked for it",
    r"SGE_TIMEOUT_COMMANDS|ONE_XMLRPC_TIMEOUT": "see clues_scheduler_timeout",
    r"(SLURM|HTCONDOR)_SERVER": "it was only a label",
    r"ONE_(VIRTUAL_CLUSTER_)?AUTH": "put the login in a file that only the controller's account can read; "
    "see clues_opennebula_auth_file",
    r"ONE_VIRTUAL_CLUSTER_TEMPLATE(_ID)?": "CLUES creates no VMs; instantiate this once for each node",
    r"KUBERNETES_\w+": "put the server and its token in a kubeconfig; see clues_kubernetes_environment",
    r"(IPMI|WOL|COMMANDLINE|SLURM|PBS|SGE|MESOS|NOMAD|ONE|IM)_\w+": _UNUSED,
}


def leftovers(config: Config) -> Iterator[Note]:
    for entry in config.left():
        yield Note(str(entry), _reason(entry))
    for manager in ("kubernetes", "condor", "mesos", "nomad"):
        if path := config.file(f"{manager}_vnodes.info"):
            yield Note(path.name, "a node's shape is learned from its manager; list its nodes under clues_nodes")


def _reason(entry: Entry) -> str:
    if (home := _HOMES.get(entry.key, entry.section)) != entry.section:
        value = f" ({entry.value})" if entry.value.isdecimal() else ""
        return f"the original read it only under [{home}], so this value{value} was never in force"
    found = (reason for pattern, reason in _REASONS.items() if re.fullmatch(pattern, entry.key))
    return next(found, "the original had no such key, or had it under another section")

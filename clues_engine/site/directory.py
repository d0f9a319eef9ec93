"""The site as users may see it."""

import socket

from clues_engine.model.scheduler import SlurmAccess, ToolAccess
from clues_engine.model.sharing import Directory, Member
from clues_engine.model.site import Host, Power, Site


def directory_of(site: Site) -> Directory:
    """A manager that is reached on a head node, with the inventory's login, is left to the user's own PATH."""
    used = {manager for host in site.hosts for manager in host.managers}
    managers: dict[str, SlurmAccess | ToolAccess] = {}
    for name, access in site.managers.items():
        if name in used and isinstance(access, SlurmAccess):
            managers[name] = SlurmAccess() if access.login else SlurmAccess(bin_dir=access.bin_dir, conf=access.conf)
        elif name in used and isinstance(access, ToolAccess) and name != "kubernetes":
            here = ToolAccess(manager=name, bin_dir=access.bin_dir, environment=access.environment)
            managers[name] = ToolAccess(manager=name) if access.login else here
    return Directory(
        members=tuple(map(_member, site.hosts)),
        settings=site.sharing,
        controller=socket.gethostname(),
        managers=managers,
    )


def _member(host: Host) -> Member:
    return Member(
        name=host.name,
        address=host.address or host.name,
        share=host.share,
        cpus=host.cpus,
        resources=host.resources,
        lending=host.lending,
        nodes=tuple((manager, host.name_in(manager)) for manager in host.managers),
        may_sleep=host.scheduled and host.power is not Power.NONE and not host.dry_run,
        wakes_unseen=host.wakes_unseen,
        boot_timeout_s=host.pool_settings.boot_timeout_s,
        watts=host.power_model,
    )

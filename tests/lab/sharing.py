"""Ordinary users of a lab whose controller has published the site."""

from tests.lab.cluster import Admin


class Users:
    def __init__(self, lab, host_vars=None, **settings):
        self.lab, self.public = lab, lab.dir / "public"
        self.env = {"CLUES_PUBLIC_DIR": self.public}
        settings = {"clues_probe_timeout": "60s"} | settings
        self.admin = Admin(lab, "clues", host_vars, clues_slurm_sudo=True, clues_public_dir=self.public, **settings)
        lab.run("sh", "-c", f"chown clues {self.admin.inventory} && chmod 600 {self.admin.inventory}")
        self.admin.reconcile()

    def clues(self, *args, user="alice", **options):
        return self.lab.run("clues", *args, user=user, env=self.env, **options)

    def start(self, *args, user="alice", **options):
        return self.lab.popen("clues", *args, user=user, env=self.env, **options)

    def give_swap(self, node, megabytes):
        """The nodes share a kernel, so this one is shown a /proc/meminfo of its own."""
        edit = f"sed -E 's/^(Swap(Total|Free):).*/\\1 {megabytes * 1024} kB/' /proc/meminfo >/run/meminfo"
        self.lab.ssh(node, "sudo", "sh", "-c", f"{edit} && mount --bind /run/meminfo /proc/meminfo")

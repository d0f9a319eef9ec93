"""An ordinary user's requests, served by the service account's passes."""

import json

from tests.lab.cluster import Admin, numbered_nodes
from tests.support import slow


@slow
def test_ordinary_user_has_nodes_woken_within_the_quota_and_can_do_no_more(start_lab):
    lab = start_lab(numbered_nodes(3))
    public = lab.dir / "public"
    settings = {"clues_slurm_sudo": True, "clues_public_dir": public, "clues_request_max_nodes": 2}
    admin = Admin(lab, "clues", clues_idle_time=0, **settings)
    lab.run("sh", "-c", f"chown clues {admin.inventory} && chmod 600 {admin.inventory}")
    admin.clues("poweroff", "--wait", "n[1-3]")

    def as_user(user, *args):
        return lab.run("clues", *args, user=user, env={"CLUES_PUBLIC_DIR": public}, check=False)

    with admin.watching():
        granted = json.loads(as_user("alice", "request", "--nodes=2", "--wait", "--json").stdout)
        too_much = as_user("bob", "request", "--nodes=3", "--wait")
    assert (granted["user"], granted["state"]) == ("alice", "ready")
    assert admin.powered() == set(granted["nodes"]) and len(granted["nodes"]) == 2
    assert {lab.node_state(name) for name in granted["nodes"]} == {"IDLE"}
    assert too_much.returncode == 1 and "quota of 2" in too_much.stderr
    assert "only they or an operator" in as_user("bob", "requests", "--cancel", granted["id"]).stderr
    assert lab.run("rm", "-f", public / "requests" / granted["id"], user="bob", check=False).returncode
    assert admin.json("plan")["sleep"] == []
    as_user("alice", "requests", "--cancel", granted["id"])
    assert admin.json("plan")["sleep"] == granted["nodes"]

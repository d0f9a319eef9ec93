"""The operator's playbooks, on the example connector's queue."""

import pytest

from tests.integration.folder_site import FolderSite, play
from tests.support import slow


@pytest.fixture
def site(tmp_path):
    return FolderSite(tmp_path, clues_idle_time="1h")


def test_node_that_is_ordered_to_sleep_is_brought_back_by_restore(site):
    assert play(site, "sleep", "--limit=n2")["slept"] == ["n2"]
    assert site.having("alive") == {"n1"}
    summary = play(site, "restore")
    assert summary["woken"] == summary["opened"] == ["n2"]
    assert site.having("alive") == {"n1", "n2"} and not site.having("closed")


@slow
def test_check_mode_says_what_would_be_done_and_touches_nothing(site):
    assert play(site, "sleep", "--check", "-e", "order_nodes='n[1-{{ 1 + 1 }}]'")["sleep"] == ["n1", "n2"]
    for name in ("reconcile", "restore"):
        assert play(site, name, "--check")["woken"] == []
    assert play(site, "report", "--check", "-e", f"report_output={site.folder}/page.html")["errors"] == []
    assert site.having("alive") == {"n1", "n2"}
    assert not list(site.folder.glob("state.db*")) and not (site.folder / "page.html").exists()


@slow
@pytest.mark.parametrize(
    ("name", "args", "words"),
    [
        ("sleep", [], "name the nodes to sleep"),
        ("sleep", ["-e", "order_nodes="], "name the nodes to sleep"),
        ("wake", ["-e", "order_nodes=n3"], "n3: no managed host has this name"),
        ("sleep", ["--limit=n1", "-e", "order_nodes=n2"], "outside --limit"),
        ("sleep", ["--limit=n1", "-e", "order_wait=soon"], "order_wait cannot be 'soon'"),
        ("report", ["-e", "report_since=lately"], "report_since cannot be 'lately'"),
        ("resume", [], "there is no store"),
        ("sleep", ["--limit=n1", "-e", "order_force=yes"], "for wake alone"),
        ("wake", ["-e", '{"order_nodes": "{{ nodes }}"}'], "order_nodes cannot be rendered"),
        ("restore", ["-e", "order_nodes=n1"], "choose its nodes with --limit"),
        ("release", [], "none of these hosts is a workstation"),
        ("status", ["-i", "head,", "--limit=head"], "chooses no host of the group clues_nodes"),
    ],
)
def test_bad_order_is_refused_with_its_cause(site, name, args, words):
    play(site, name, *args, fails=words)
    assert site.having("alive") == {"n1", "n2"}


@slow
def test_failed_order_fails_the_playbook_and_still_gives_a_summary(site):
    play(site, "sleep", "--limit=n1", "-e", "order_wait=true")
    site.configure(clues_power_on_command=["sh", "-c", "echo 'the PDU says {''{ 7*7 }''}'; exit 3"])
    summary = play(site, "wake", "--limit=n1", fails="the PDU says {{ 7*7 }}")
    assert "{{ 7*7 }}" in summary["errors"][0] and summary["woken"] == []


@slow
def test_dry_run_refuses_an_order(site):
    site.configure(clues_dry_run=True)
    play(site, "sleep", "--limit=n1", fails="clues_dry_run is on")
    assert site.having("alive") == {"n1", "n2"}


@slow
def test_restore_takes_as_many_rounds_as_boot_limits_and_health_checks_need(site):
    site.configure(clues_idle_time=0, clues_max_booting=1, clues_health_check=["touch", f"{site.folder}/checked"])
    assert play(site, "reconcile")["slept"] == ["n1", "n2"]
    assert sorted(play(site, "restore")["opened"]) == ["n1", "n2"]
    assert (site.folder / "checked").exists() and not site.having("closed")

    status = play(site, "status", "--limit=n2")
    assert status["mode"] == "no_sleep" and list(status["nodes"]) == ["n2"]
    assert play(site, "resume")["lines"] == ["resumed"]
    report = play(site, "report", "--limit=n2", "-e", f"report_output={site.folder}/page.html")
    assert [row["node"] for row in report["nodes"]] == ["n2"]
    assert "<svg" in (site.folder / "page.html").read_text()


@slow
def test_forced_wake_switches_on_a_node_that_someone_else_closed_and_leaves_it_closed(site):
    (site.folder / "nodes/n1/alive").unlink()
    (site.folder / "nodes/n1/closed").write_text("PSU swap")
    play(site, "wake", "--limit=n1", fails="PSU swap")
    assert play(site, "wake", "--limit=n1", "-e", "order_force=yes")["woken"] == ["n1"]
    assert site.having("alive") == {"n1", "n2"} and site.having("closed") == {"n1"}


@slow
def test_restore_with_a_limit_holds_only_its_nodes_until_resume(site):
    site.configure(clues_idle_time=0)
    assert "n1 will stay disabled" in play(site, "restore", "--limit=n1", "--check")["lines"][-1]
    play(site, "restore", "--limit=n1")
    assert play(site, "reconcile")["slept"] == ["n2"]
    assert play(site, "resume", "--limit=n2")["lines"] == []
    assert play(site, "resume", "--limit=n1", "--check")["lines"] == ["would resume, and enable n1"]
    assert play(site, "resume", "--limit=n1")["lines"] == ["resumed, and enabled n1"]
    assert play(site, "reconcile")["slept"] == ["n1"]

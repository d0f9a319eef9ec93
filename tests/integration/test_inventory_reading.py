"""Inventories as administrators write them, read by the real Ansible."""

import json
from pathlib import Path

import pytest

from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.errors import InputError
from clues_engine.site.draft import draft
from clues_engine.site.source import Source
from tests.unit.site.forked_reader import forked_reader

EXAMPLES = sorted(Path(__file__).parents[2].glob("inventory/*/hosts.*"))
INI = "[clues_nodes]\nn1\n[clues_nodes:vars]\n"


def yml(*variables, hosts="n1:"):
    return f"clues_nodes:\n  hosts:\n    {hosts}\n  vars:\n" + "".join(f"    {line}\n" for line in variables)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    with forked_reader(tmp_path_factory.mktemp("home")) as read:
        yield read


@pytest.fixture
def load(reader, tmp_path):
    def write_and_read(files, sources=None, limit=None):
        """Text alone is hosts.yml. The first file is the inventory, unless `sources` are named."""
        files = {"hosts.yml": files} if isinstance(files, str) else files
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            path.chmod(0o755 if name.endswith(".sh") else 0o644)
        chosen = tuple(str(tmp_path / name) for name in sources or [next(iter(files))])
        return reader(Source(inventories=chosen, limit=limit))

    return write_and_read


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.parent.name)
def test_example_site_loads_complete_and_in_dry_run(reader, path):
    loaded = reader(Source(inventories=(str(path),)))
    assert {(host.dry_run, host.problem) for host in loaded.site.hosts} == {(True, None)}
    assert loaded.max_age_s is None


FORMATS = {
    "yaml with bom and crlf": {"hosts.yml": "\ufeff" + yml("clues_spare_nodes: 010").replace("\n", "\r\n")},
    "ini with crlf": {"hosts": f"{INI}clues_spare_nodes = '10'\n".replace("\n", "\r\n")},
    "json": {"hosts.json": json.dumps({"clues_nodes": {"hosts": {"n1": {"clues_spare_nodes": 10}}}})},
    "host_vars over group_vars": {
        "hosts": INI,
        "group_vars/all.yml": "clues_spare_nodes: 1\nntp: a\nntp: b",
        "host_vars/n1/main.yml": "clues_spare_nodes: 10",
    },
}


@pytest.mark.parametrize("files", FORMATS)
def test_site_is_read_from(load, files):
    (host,) = load(FORMATS[files]).site.hosts
    assert (host.name, host.pool_settings.spare_nodes) == ("n1", 10)


def test_folder_and_further_sources_are_merged(load):
    files = {"site/a.ini": INI, "site/group_vars/all.yml": "clues_dry_run: yes", "more.yml": yml(hosts="n2:")}
    hosts = load(files, sources=["site", "more.yml"]).site.hosts
    assert [(host.name, host.dry_run) for host in hosts] == [("n1", True), ("n2", True)]


def test_script_is_read_and_its_answer_expires(load):
    answer = {"clues_nodes": ["n1"], "_meta": {"hostvars": {"n1": {"clues_inventory_max_age": "1m"}}}}
    assert load({"cmdb.sh": f"#!/bin/sh\necho '{json.dumps(answer)}'"}).max_age_s == 60


def test_constructed_plugin_may_choose_the_nodes(load):
    files = {
        "site/a.ini": "n1 rack=1\nhead",
        "site/b.yml": "plugin: constructed\ngroups: {clues_nodes: rack is defined}",
    }
    loaded = load(files, sources=["site"])
    assert ([host.name for host in loaded.site.hosts], loaded.max_age_s) == (["n1"], 300)


def test_numbers_count_as_written_and_not_as_yaml_reads_them(load):
    lines = ["clues_idle_time: 1:30:00", "clues_node_name: 007", "clues_pool: 1.10", "clues_spare_cpus: '{{ cpus }}'"]
    (host,) = load(yml(*lines, "cpus: 016", "clues_spare_nodes: '{{ 2 * 3 }}'")).site.hosts
    pool = host.pool_settings
    assert (host.node_name, host.pool) == ("007", "1.10")
    assert (pool.idle_time_s, pool.spare_cpus, pool.spare_nodes) == (5400, 16, 6)


def test_macs_survive_being_taken_for_numbers(load):
    macs = ["52:54:00:12:34:56", "001122334455", "123456010203", "001122.334450"]
    files = {
        "a.yml": yml("clues_power: wol", hosts="\n    ".join(f"y{n}: {{clues_mac: {m}}}" for n, m in enumerate(macs))),
        "b.ini": "[clues_nodes]\n" + "\n".join(f"i{n} clues_mac={mac}" for n, mac in enumerate(macs)),
    }
    # Each host of the second file must clash with its twin in the first.
    with pytest.raises(InputError, match=r"i0: clues_mac is 52:54:00:12:34:56, the same as for y0.*faults: 3"):
        load(files, sources=files)


def test_templates_see_their_own_host_and_the_others(load):
    lines = [
        'clues_node_name: "{{ hostvars.head.prefix }}{{ groups.clues_nodes.index(inventory_hostname) }}"',
        "clues_idle_time: '{{ omit }}'",
        "clues_bmc_password: \"{{ lookup('env', 'BMC_PASSWORD') }}\"",
    ]
    loaded = load(yml(*lines, hosts="n[1:2]:") + "heads: {hosts: {head: {prefix: c}}}")
    assert [host.node_name for host in loaded.site.hosts] == ["c0", "c1"]
    assert loaded.max_age_s is None


@pytest.mark.parametrize("template", ["lookup('env', 'HOME')", "'$HOME' | expandvars", "'/etc/nologin' is exists"])
def test_setting_that_looks_outside_the_inventory_is_never_cached_however_indirectly(load, template):
    head = f'heads: {{hosts: {{head: {{outside: "{{{{ {template} }}}}"}}}}}}'
    assert load(yml("clues_dry_run: \"{{ hostvars['head'].outside != '' }}\"") + head).max_age_s == 0


def test_template_that_gives_one_host_no_address_is_that_hosts_problem(load):
    lines = ["clues_power: wol", "clues_mac: '{{ card }}'"]
    first, second = load(yml(*lines, hosts="{n1: {card: 5254.0012.3456}, n2: }")).site.hosts
    assert first.problem is None
    assert "clues_mac cannot be worked out: 'card' is undefined" in second.problem


REFUSED = {
    "n1: clues_mac cannot be worked out: 'crad' is undefined": yml("clues_power: wol", "clues_mac: '{{ crad }}'"),
    "n1: clues_idle_time cannot be '1:30'": yml("clues_idle_time: 1:30"),
    "n1: clues_pool cannot be worked out: Syntax error": yml("clues_pool: '{{ 1 + }}'"),
    "n1: clues_dry_run has no value": yml("clues_dry_run: \"{{ lookup('env', 'UNSET') }}\""),
    "clues_dry_run is given twice": {"hosts": INI, "group_vars/all": "clues_dry_run: yes\nclues_dry_run: no"},
    "vars is given twice": yml("clues_dry_run: true") + "  vars: {}",
    "has the key var, which Ansible skips": yml("clues_dry_run: true").replace("vars", "var"),
    "clues_dry_run stands where the inventory needs a group": yml() + "clues_dry_run: true",
    "clues_bmc_password stands among the hosts": {"hosts": "[clues_nodes]\nn1\nclues_bmc_password=hunter2"},
    "indent a variable under its host": yml(hosts="clues_bmc_password: hunter2"),
    "must be a mapping": yml(hosts="- n1"),
    "names 999,999,999 hosts": {"hosts.json": '{"clues_nodes": {"hosts": {"n[1:999999999]": null}}}'},
    "names 260,000 hosts": {"hosts": "[clues_nodes]\nr[a:z]n[1:10000]"},
    "Ansible writes a range with a colon": yml(hosts="n[01-16]:"),
    "constructor for the tag (line 5)": yml("clues_bmc_password: !hunter2"),
    "Expected key=value (line 4)": {"hosts": INI + "clues_bmc_password hunter2"},
    "host definition (line 2)": {"hosts": "[clues_nodes]\nn1 clues_bmc_password='hunter2"},
    "undefined group 'clues_node'": {"hosts": INI.replace("nodes:", "node:")},
    "all.yml, line 1": {"hosts": INI, "group_vars/all.yml": "clues_bmc_password: !hunter2 x"},
    "all.yml holds no variables": {"hosts": INI, "group_vars/all.yml": "clues_bmc_password=hunter2"},
    "all.yml); save it as UTF-8": {"hosts": INI, "group_vars/all.yml": b"clues_pool: caf\xe9"},
    "save it as UTF-8 without BOM": {"hosts": "\ufeff" + INI},
    "end the name in .yml": {"hosts.YML": yml()},
    "it holds no-break spaces": yml("clues_dry_run:\N{NO-BREAK SPACE}true", "clues_pool: a"),
    "n1: clues_dry_run is written with no-break spaces": yml("\N{NO-BREAK SPACE}clues_dry_run: true"),
    "is in UTF-16": {"hosts.yml": yml().encode("utf-16")},
    "exit code 3; try it with --list": {"cmdb.sh": "#!/bin/sh\necho hunter2; exit 3"},
    "unknown plugin 'cmdb'": "plugin: cmdb",
}


@pytest.mark.parametrize("words", REFUSED)
def test_wrong_inventory_is_refused_in_one_line_that_quotes_no_password(load, words):
    with pytest.raises(InputError) as caught:
        load(REFUSED[words])
    message = str(caught.value)
    assert words in message
    assert "hunter2" not in message
    assert "\n" not in message


RACKS = {"hosts": "head\n[gpu]\ngpu[1:2]\nn4\n[clues_nodes]\nn[1:4]\ngpu[1:2]\n[broken]"}


@pytest.mark.parametrize(
    ("limit", "names"),
    [
        ("n[1,3-9],head", "n1 n3 n4"),
        ("gpu:&n*", "n4"),
        ("gpu[1-2]", "gpu1 gpu2"),
        ("gpu[0],~n[23]", "gpu1 n2 n3"),
        ("!n[1,2]:!broken:!gpu", "n3"),
        ("&n[2-4],!n3", "n2 n4"),
    ],
)
def test_limit_takes_ansible_patterns_and_folded_sets(load, limit, names):
    loaded = load(RACKS, limit=limit)
    assert (sorted(loaded.limit), len(loaded.site.hosts)) == (names.split(), 6)


def test_limit_file_is_read_and_watched(load, tmp_path):
    loaded = load(RACKS | {"some": "# rack 1\r\nn[1-2]\r\n\r\nretired\r\n"}, limit=f"@{tmp_path}/some")
    assert loaded.limit == {"n1", "n2"}
    assert str(tmp_path / "some") in loaded.watched


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("", "matches no host"),
        ("head", "matches no host"),
        ("!n01", "check its spelling"),
        ("@/dev/null", "is empty"),
        ("@missing", "cannot read missing"),
        ("~(", "cannot match"),
        ("n[1-999999999]", "the limit is 100,000"),
    ],
)
def test_limit_that_might_mean_more_than_was_meant_is_refused(load, limit, words):
    with pytest.raises(InputError, match=words):
        load(RACKS, limit=limit)


def test_drafted_inventory_loads_back_to_the_same_nodes(load):
    names = ["n0", "n1", "n8", "n9", "n10", "n11", "n08", "n09", "n099", "n100", "r1n1", "r1n2", "r2n1", "n1-ib", "N1"]
    names += ["7", "8", "010", "1.5", "192.0.2.1", "192.0.2.2", "yes", "null", "a_1", "a_2", "x.example.org"]
    names += ["all", "clues_nodes", "nodes_1", "n1:22", "a+b", "a[1]", "{{x}}", "nœud1", "node-all"]
    nodes = [Node(name=name, cpus=len(name) % 2 + 1, partitions=("a\nb",)) for name in names]
    site = load(
        draft(
            {"slurm": Snapshot(nodes=tuple(nodes), head_nodes=("head",))},
            {"clues_state_url": "sqlite:////srv/{{ é }}/#1: x.db"},
        )
    ).site
    assert sorted(host.node_name for host in site.hosts) == sorted(names)
    assert all(host.dry_run for host in site.hosts)
    assert site.settings.state_url == "sqlite:////srv/{{ é }}/#1: x.db"

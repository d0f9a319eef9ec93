import codecs
import os
import textwrap

import pytest

from clues_engine.lrms.slurm import read_capture
from clues_engine.lrms.slurm.config import mask_secrets
from clues_engine.model.cluster import Licence, Partition, Reservation
from clues_engine.model.errors import InputError
from tests.unit.slurm.samples import NOON, NOON_UTC, config, job, node, partition, read, reply

NO_JOBS = "No jobs in the system\n"


@pytest.fixture
def capture(tmp_path):
    def write(**files):
        for key, content in files.items():
            name = {"time": "time.txt", "squeue": "squeue.json", "sinfo": "sinfo.json", "visibility": "visibility.txt"}
            (tmp_path / name.get(key, f"scontrol-{key}.txt")).write_text(content)
        return read_capture(tmp_path)

    return write


@pytest.mark.parametrize("one_line", [True, False])
@pytest.mark.parametrize(
    "vary",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("work", "caf\xe9").encode("latin-1"),
        lambda text: textwrap.indent(text, "    "),
        lambda text: "$ scontrol show\n" + text,
        str.rstrip,
    ],
    ids=["BOM", "UTF-16", "CRLF", "Latin-1", "indented", "prompt", "no final newline"],
)
def test_ordinary_variations_change_nothing(tmp_path, vary, one_line):
    texts = [
        node("n1", one_line=one_line) + node("n2", free="\n   Reason=fan", one_line=one_line),
        job(1, one_line=one_line) + job(2, tail="TresPerNode=gpu:2", one_line=one_line),
        partition("a") + partition("b"),
        config(),
    ]
    assert read(tmp_path, *map(vary, texts)) == read(tmp_path, *texts)


def test_partitions_reservations_and_licences_are_read(tmp_path):
    reservation = (
        "ReservationName=fix StartTime=100 EndTime=200 Duration=00:01:40\n"
        "   Nodes=n[1-2] NodeCnt=2 CoreCnt=2 PartitionName=(null) Flags=MAINT,FLEX\n"
        "     NodeName=n1 CoreIDs=0\n   Licenses=cad:2 State=INACTIVE\n   Comment=Nodes=n9\n"
    )
    licence = "LicenseName=cad\n    Total=5 Used=1 Free=4 Reserved=2 Remote=no\n"
    found = read(tmp_path, partition(state="DRAIN", more="OverSubscribe=EXCLUSIVE"), reservation, licence)
    limits = {"tier": 2, "max_nodes": 4, "max_time_s": 86400}
    assert found.partitions == (Partition(name="batch", state="DRAIN", nodes=("n1",), exclusive=True, **limits),)
    held = {"nodes": ("n1", "n2"), "whole_nodes": False, "licences": (("cad", 2),), "start_at": 100, "end_at": 200}
    assert found.reservations == (Reservation(name="fix", state="INACTIVE", maintenance=True, flexible=True, **held),)
    assert found.licences == (Licence(name="cad", total=5, used=1, reserved=2),)


def test_configuration_names_the_head_nodes_and_how_resources_are_counted(tmp_path):
    settings = {"SlurmctldHost[1]": "spare(10.0.0.2)", "SelectTypeParameters": "CR_CPU", "SlurmdTimeout": "0 sec"}
    found = read(tmp_path, config(**settings))
    assert found.head_nodes == ("head", "spare", "10.0.0.2")
    assert (found.version, found.counts_memory, found.whole_cores, found.notice_s) == ("22.05.8", False, False, None)


def test_secrets_are_masked_in_the_configuration():
    text = config(
        StoragePass="hunter2", JobCompHost="https://u:hunter2@es/x", JobCompParams="a=1,sasl.password=hunter2"
    )
    assert "hunter2" not in mask_secrets(text)
    assert mask_secrets(config()) == config()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("slurm_load_jobs error: Unable to contact slurm controller", "Unable to contact"),
        (partition(nodes="n[1-999999999]"), "the limit is 100,000"),
        (partition()[:60], "the partition at line 1 is cut short"),
        (config()[:90], "cut short"),
    ],
)
def test_unusable_file_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(InputError, match=f"saved0: .*{message}"):
        read(tmp_path, content)


def test_local_times_are_in_the_offset_of_the_capture(capture):
    found = capture(time=f"{NOON}+02:00\n", nodes=node(), jobs=job(submit=f"{NOON}+0100"))
    assert (found.taken_at, found.utc_offset_s) == (NOON_UTC - 7200, 7200)
    assert found.snapshot.nodes[0].last_busy_at == NOON_UTC - 7200
    assert found.snapshot.jobs[0].submit_at == NOON_UTC - 3600


def test_capture_without_a_time_is_as_old_as_its_newest_file(capture, tmp_path):
    capture(nodes=node(), jobs=NO_JOBS)
    for age, path in enumerate(tmp_path.iterdir()):
        os.utime(path, (NOON_UTC - age, NOON_UTC - age))
    assert capture().taken_at == NOON_UTC


def test_capture_prefers_json_for_jobs_and_text_for_nodes(capture):
    jobs = [{"job_id": 5, "job_state": "PENDING"}, {"job_id": 6, "job_state": "COMPLETED"}]
    nodes = [{"name": "other", "state": "idle"}]
    found = capture(nodes=node(), jobs=job(1), squeue=reply(jobs=jobs), sinfo=reply(nodes=nodes)).snapshot
    assert ([job.id for job in found.jobs], [node.name for node in found.nodes], found.blind) == (["5"], ["n1"], None)
    assert found.partitions == (Partition(name="batch", nodes=("n1",)),)


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"nodes": node()}, "queue is unknown"),
        ({"jobs": job()}, "nodes are unknown"),
        ({"nodes": node(used=1, state="MIXED"), "jobs": NO_JOBS}, "no saved job runs on n1"),
        ({"nodes": node(), "jobs": NO_JOBS, "partitions": partition(nodes="n[1-2]")}, "leaves out n2"),
        ({"nodes": node(), "jobs": NO_JOBS, "config": config(PrivateData="jobs,usage")}, "hidden jobs from"),
    ],
)
def test_partial_capture_is_blind(capture, files, why):
    assert why in capture(**files).snapshot.blind


def test_private_data_does_not_blind_a_capture_that_saw_everything(capture):
    assert not capture(
        nodes=node(), jobs=NO_JOBS, config=config(PrivateData="jobs"), visibility="whole\n"
    ).snapshot.blind


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no saved Slurm"),
        ({"nodes": node(), "time": "noon"}, r"time\.txt: 'noon' is not a time"),
        ({"nodes": job()}, r"scontrol-nodes\.txt does not hold Slurm's nodes"),
        ({"nodes": node(), "squeue": ""}, r"squeue\.json: it is empty"),
    ],
)
def test_unusable_capture_is_refused(capture, files, message):
    with pytest.raises(InputError, match=message):
        capture(**files)


def test_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*nowhere"):
        read_capture(tmp_path / "nowhere")

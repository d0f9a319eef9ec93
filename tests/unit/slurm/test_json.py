import pytest

from clues_engine.model.errors import InputError
from tests.unit.slurm.samples import job, read, reply


def wrapped(number):
    return {"set": number is not None, "infinite": False, "number": number or 0}


@pytest.mark.parametrize(("wrap", "state"), [(lambda number: number, "PENDING"), (wrapped, ["PENDING"])])
def test_old_and_new_schemas_give_the_same_job(tmp_path, wrap, state):
    numbers = {"priority": 5, "cpus": 8, "tasks": 2, "minimum_cpus_per_node": 4, "cpus_per_task": None}
    numbers |= {"memory_per_cpu": None, "memory_per_node": 900, "time_limit": 30, "array_job_id": 7, "max_nodes": 0}
    record = {"job_id": 7, "job_state": state, "array_task_string": "1-4%2", "tres_req_str": "cpu=8,node=1"}
    (found,) = read(tmp_path, reply(jobs=[record | {key: wrap(value) for key, value in numbers.items()}])).jobs
    assert (found.id, found.state, found.priority, found.count, found.array_limit) == ("7", "pending", 5, 4, 2)
    request = found.request
    assert (request.cpus_per_task, request.memory_per_node_mb, request.time_limit_s) == (4, 900, 1800)
    assert request.max_nodes is None


@pytest.mark.parametrize(
    ("fields", "exclusive"),
    [
        ({"shared": "none"}, True),
        ({"shared": ["none"], "exclusive": ["true"]}, True),
        ({"shared": ["user"]}, False),
        ({"shared": None}, False),
        ({"exclusive": "NODE", "oversubscribe": "NO"}, True),
        ({"exclusive": "NO", "oversubscribe": "NO"}, False),
    ],
)
def test_exclusive_use_is_read_in_every_spelling(tmp_path, fields, exclusive):
    (found,) = read(tmp_path, reply(jobs=[{"job_id": 1, "job_state": "PENDING"} | fields])).jobs
    assert found.request.exclusive is exclusive


def test_cancelled_job_holds_its_node_until_cleaned_up(tmp_path):
    jobs = [{"job_id": 1, "job_state": ["CANCELLED", "COMPLETING"], "nodes": "n1"}]
    assert read(tmp_path, reply(jobs=jobs), reply(nodes=[{"name": "n1", "state": ["IDLE"]}])).nodes[0].busy


@pytest.mark.parametrize("state", [{"state": "idle", "state_flags": ["DRAIN"]}, {"state": ["IDLE", "DRAIN"]}])
def test_node_flags_are_read_in_both_schemas(tmp_path, state):
    (found,) = read(tmp_path, reply(nodes=[{"name": "n1", "reason": "clues: asleep"} | state])).nodes
    assert (found.state, found.ours) == ("IDLE+DRAIN", True)


def test_grouped_node_is_listed_once_with_the_shape_of_its_narrowest_group(tmp_path):
    def group(partition, names, least, most):
        cpus = {"minimum": least, "maximum": most}
        return {"node": {"state": ["IDLE"]}, "nodes": {"nodes": names}, "cpus": cpus, "partition": {"name": partition}}

    nodes = read(tmp_path, reply(sinfo=[group("all", ["n1", "n2"], 4, 8), group("big", ["n2"], 8, 8)])).nodes
    assert [(node.name, node.cpus, node.partitions) for node in nodes] == [
        ("n1", 4, ("all",)),
        ("n2", 8, ("all", "big")),
    ]


def test_json_wins_over_text_about_the_same_job(tmp_path):
    (found,) = read(tmp_path, reply(jobs=[{"job_id": 1, "job_state": "RUNNING"}]), job(1)).jobs
    assert found.state == "running"


def test_latin_1_byte_does_not_hide_the_queue(tmp_path):
    content = reply(jobs=[{"job_id": 1, "job_state": "PENDING", "name": "cafe"}]).encode().replace(b"cafe", b"caf\xe9")
    assert len(read(tmp_path, content).jobs) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (reply(jobs=[], errors=[{"error": "Unable to contact slurm controller"}]), "Unable to contact"),
        (reply(jobs=[])[:-4], "not a whole JSON reply"),
        ('{"jobs": [nonsense]}', "byte 1"),
        (reply(jobs=[{"job_id": 1, "job_state": "PENDING"}, 5]), "job 2 of its list has no job_id"),
        (reply(jobs="many"), r"\$\.jobs"),
        ('{"pods": []}', "lists no Slurm"),
        ('{"meta":' + "[" * 100_000, "not a whole JSON reply"),
    ],
    ids=range(7),
)
def test_bad_reply_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"saved0: .*{message}"):
        read(tmp_path, content)

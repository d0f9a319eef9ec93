import pytest

from clues_engine.lrms.slurm.features import feature_choices
from clues_engine.model.errors import InputError
from clues_engine.model.job import FeatureChoice, Gres, Wait
from tests.unit.slurm.samples import FREE_TEXT, job, read


@pytest.fixture
def one(tmp_path):
    return lambda **fields: read(tmp_path, job(**fields)).jobs[0]


REASONS = {
    Wait.NODES: "Resources NodeDown ReqNodeNotAvail,_UnavailableNodes:n[1-2] Nodes_required_for_job_are_DOWN,_DRAINED"
    " JobHeldUser,Resources",
    Wait.TURN: "None Priority Cleaning SchedDefer SomethingNew",
    Wait.HELD: "JobHeldUser JobHeldAdmin JobHoldMaxRequeue launch_failed_requeued_held",
    Wait.DEPENDENCY: "Dependency DependencyNeverSatisfied",
    Wait.LIMIT: "AssocGrpCpuLimit QOSMaxJobsPerUserLimit MaxCpuPerAccount AccountingPolicy InvalidQOS"
    " BurstBufferStageIn Job's_QOS_not_permitted uid_5_not_in_group_permitted",
    Wait.BEGIN_TIME: "BeginTime",
    Wait.ARRAY_LIMIT: "JobArrayTaskLimit",
    Wait.LICENCES: "Licenses",
    Wait.PARTITION: "PartitionDown PartitionTimeLimit PartitionConfig",
    Wait.RESERVATION: "Reservation",
}


@pytest.mark.parametrize(("wait", "reason"), [(wait, one) for wait, many in REASONS.items() for one in many.split()])
def test_pending_reason_says_what_the_job_waits_for(one, wait, reason):
    assert one(reason=reason).wait is wait


def test_priority_zero_is_held_whatever_the_reason(one):
    assert one(priority=0, reason="None").wait is Wait.HELD


def test_just_submitted_job_waits_for_its_dependency(one):
    assert one(reason="None", dependency="afterok:7(unfulfilled)").wait is Wait.DEPENDENCY


@pytest.mark.parametrize(
    ("tasks", "count", "limit"),
    [("7", 1, None), ("0-99%2", 100, 2), ("1-9:2,20", 6, None), ("1,3,5...%4", 3, 4), ("0-3999999", 4_000_000, None)],
)
def test_array_is_counted(one, tasks, count, limit):
    found = one(ids=f"ArrayJobId=1 ArrayTaskId={tasks} ")
    assert (found.array_id, found.count, found.array_limit) == ("1", count, limit)


def test_array_larger_than_slurm_allows_is_refused(one):
    with pytest.raises(InputError, match="999,999,999 array tasks"):
        one(ids="ArrayJobId=1 ArrayTaskId=1-999999999 ")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"width": "3"}, {"min_nodes": 1, "max_nodes": None}),
        ({"width": "2-2"}, {"min_nodes": 1, "max_nodes": 2}),
        ({"width": "3", "tres": ""}, {"min_nodes": 3}),
        ({"memory": "MinMemoryNode=1.50G"}, {"memory_per_node_mb": 1536, "all_memory": False}),
        ({"memory": "MinMemoryNode=0"}, {"all_memory": True}),
        ({"memory": "MinMemoryTRES=2G", "tail": "MemPerTres=gres/gpu:2048"}, {"memory_per_gpu_mb": 2048}),
        ({"tail": "MemPerTres=gres:gpu:2048"}, {"memory_per_cpu_mb": 100, "memory_per_gpu_mb": 0}),
        ({"tail": "TresPerNode=gpu:k80"}, {"gres_per_node": (Gres("gpu", "k80", 1),)}),
        ({"tail": "TresPerTask=cpu=4,gres/gpu:a100=2"}, {"gres_per_task": (Gres("gpu", "a100", 2),)}),
        ({"tasks": 5, "tail": "NtasksPerTRES=2"}, {"gres_per_job": (Gres("gpu", None, 2),), "cpus_per_gpu": 2}),
        ({"width": "1-1", "features": "[a*1&b*1]"}, {"min_nodes": 1, "max_nodes": None}),
        ({"width": "1-1", "features": "a*1"}, {"max_nodes": 1}),
        ({"tasks": 2, "tail": "NtasksPerTRES=3"}, {"gres_per_job": ()}),
        ({"sharing": "OverSubscribe=NO"}, {"exclusive": True}),
        ({"sharing": "OverSubscribe=USER"}, {"exclusive": False}),
        ({"sharing": "OverSubscribe=NO Exclusive=NO"}, {"exclusive": False}),
        ({"sharing": "OverSubscribe=NO Exclusive=NODE"}, {"exclusive": True}),
        ({"licences": "cad@db:2,sim"}, {"licences": ((("cad@db", 2), ("sim", 1)),)}),
        ({"licences": "cad:2|sim"}, {"licences": ((("cad", 2),), (("sim", 1),))}),
        ({"limit": "UNLIMITED"}, {"time_limit_s": None}),
        ({"limit": "2-00:00:00", "time_min": "00:10:00"}, {"time_limit_s": 600}),
        ({"excluded": "n[008-010]"}, {"excluded_nodes": ("n008", "n009", "n010")}),
        ({"required": "n[1-999999999]", "features": "a&&("}, {"required_nodes": (), "features": (FeatureChoice(),)}),
    ],
)
def test_request_holds_what_the_user_asked_for(one, fields, expected):
    request = one(**fields).request
    assert {name: getattr(request, name) for name in expected} == expected


def test_identical_jobs_share_one_request(tmp_path):
    first, second = read(tmp_path, job(1) + job(2, name="other")).jobs
    assert first.request is second.request


@pytest.mark.parametrize(
    ("expression", "choices"),
    [
        ("a,b", [("a b &", {})]),
        ("a|b&c", [("a b | c &", {})]),
        ("a|(b&c)", [("a b c & |", {})]),
        ("c&[a|b]", [("c a &", {}), ("c b &", {})]),
        ("[(a&b)|c]", [("a b &", {}), ("c", {})]),
        ("a*2", [("", {"a": 2})]),
        ("[a*2]", [("", {"a": 2})]),
        ("c&[a*2&(b|d)*1]", [("a b d | |", {"a": 2, "b d |": 1, "a b d | |": 3})]),
        ("[a|b]&[c|d]", [("", {})]),
        ("(" * 51 + "a" + ")" * 51, [("", {})]),
        ("a*", [("", {})]),
    ],
)
def test_constraint_is_read_from_left_to_right(expression, choices):
    found = feature_choices(expression)
    assert [(" ".join(c.every), {" ".join(test): n for test, n in c.counts}) for c in found] == choices


FORGERIES = [
    "two words",
    "x JobState=RUNNING NodeList=n1 Priority=0 TresPerNode=gres:gpu:8",
    "x\nJobId=999 JobState=PENDING Reason=Resources Partition=big NumNodes=2 NumCPUs=16",
    "x\nJobId=999 JobName=y",
    "x\n\nJobId=999 JobName=y UserId=root(0) GroupId=root(0) MCS_label=N/A Priority=9 Nice=0 Account=a QOS=b",
    "x JobState=RUNNING Reason=None Dependency=(null) Requeue=1",
    "x\nNodeName=n9 Arch=x86_64 CoresPerSocket=1\nNo jobs in the system\n",
    "caf\u00e9 \u2028\r{{ 7*7 }}",
]


@pytest.mark.parametrize("one_line", [True, False])
@pytest.mark.parametrize("field", ["name", "command", "folder", "comment"])
@pytest.mark.parametrize("forgery", FORGERIES)
def test_free_text_neither_forges_nor_hides_anything(tmp_path, one_line, field, forgery):
    def queue(text):
        return "".join(job(id, one_line=one_line, **{field: text}) for id in (1, 2, 3))

    assert read(tmp_path, queue(forgery)) == read(tmp_path, queue(FREE_TEXT[field]))


def test_account_cannot_change_the_state(one):
    found = one(account="a QOS=b JobState=RUNNING Reason=None Dependency=(null)")
    assert (found.state, found.qos) == ("pending", "normal")


@pytest.mark.parametrize("one_line", [True, False])
@pytest.mark.parametrize("kept", [7, 20, 60, 200, 600, 790])
def test_job_cut_short_is_refused_with_its_place(tmp_path, one_line, kept):
    with pytest.raises(InputError, match=r"saved0: the job at line \d+ is cut short"):
        read(tmp_path, job(1, one_line=one_line) + job(2, one_line=one_line)[:kept])


def test_damaged_job_between_whole_ones_is_refused(tmp_path):
    with pytest.raises(InputError, match="the job at line 2 "):
        read(tmp_path, job(1) + job(2)[:400] + "\n" + job(3))

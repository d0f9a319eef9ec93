"""One job against sleeping nodes: which of them it wakes."""

import pytest

from clues_engine.model.cluster import Partition
from clues_engine.model.job import FeatureChoice, Gres
from clues_engine.model.reasons import JobReason
from clues_engine.model.state import Phase, Record, State
from tests.builders import HOUR, NOW, asleep, busy, idle, pending, plan, running

THREADED = {"cpus": 8, "sockets": 2, "threads_per_core": 2}


def woken(nodes, *jobs, **fields):
    return sorted(plan(nodes, jobs, **fields).wake)


def fate(nodes, job, *others, **fields):
    return plan(nodes, [job, *others], **fields).jobs[job.id].reason


def row(count, **fields):
    return [asleep(f"n{number}", **fields) for number in range(1, count + 1)]


def gpus(count, kind=None):
    return (Gres("gpu", kind, count),)


def having(*features):
    return {"features": frozenset(features)}


def needing(*choices):
    return {"features": tuple(FeatureChoice(tuple(choice.split())) for choice in choices)}


def partition(nodes, name="batch", **fields):
    return Partition(name=name, nodes=tuple(node.name for node in nodes), **fields)


@pytest.mark.parametrize(
    ("asked", "count"),
    [
        ({}, 1),
        ({"tasks": 4}, 1),
        ({"tasks": 5}, 2),
        ({"min_nodes": 3}, 3),
        ({"min_nodes": 2, "max_nodes": 5}, 2),
        ({"tasks": 4, "cpus_per_task": 3}, 4),
        ({"tasks": 6, "tasks_per_node": 2}, 3),
        ({"tasks": 4, "memory_per_cpu_mb": 2000}, 2),
        ({"tasks": 8, "memory_per_node_mb": 4000}, 2),
        ({"tasks": 20, "cpus": 1}, 1),
        ({"tasks": 6, "cpus": 1, "tasks_per_node": 2}, 3),
        ({"tasks": 20, "cpus": 2, "min_nodes": 2}, 2),
    ],
    ids=str,
)
def test_job_wakes_as_many_nodes_as_its_layout_needs(asked, count):
    assert len(woken(row(6), pending(**asked))) == count


@pytest.mark.parametrize(
    ("asked", "hardware"),
    [
        ({"cpus_per_task": 5}, {"cpus": 8}),
        ({"min_cpus_per_node": 5}, {"cpus": 8}),
        ({"tasks": 2, "tasks_per_node": 5}, {"cpus": 8}),
        ({"tasks": 2, "tasks_per_socket": 3, "cpus_per_task": 2}, {"cpus": 8}),
        ({"cpus_per_task": 3, "tasks_per_core": 2}, {"cpus": 8}),
        ({"memory_per_node_mb": 4001}, {"memory_mb": 4001}),
        ({"memory_per_cpu_mb": 4001}, {"memory_mb": 8000}),
        ({"tmp_disk_mb": 10}, {"tmp_disk_mb": 10}),
        ({"sockets_per_node": 2}, {"sockets": 2}),
        ({"cores_per_socket": 5}, {"cpus": 8}),
        ({"threads_per_core": 2}, {"threads_per_core": 2}),
        ({"gres_per_node": gpus(1)}, {"gres": gpus(1, "a100")}),
        ({"gres_per_node": (Gres("fpga", None, 2),)}, {"gres": (Gres("fpga", None, 2),)}),
    ],
    ids=str,
)
def test_job_passes_over_nodes_that_lack_what_it_needs_on_each(asked, hardware):
    assert woken([idle("n1"), asleep("n2"), asleep("n3", **hardware)], pending(**asked)) == ["n3"]


def test_cpus_and_memory_kept_for_the_system_are_not_offered():
    nodes = [asleep("n1", reserved_cpus=1), asleep("n2", reserved_memory_mb=1), asleep("n3", weight=9)]
    assert woken(nodes, pending(cpus_per_task=4, memory_per_node_mb=4000)) == ["n3"]


@pytest.mark.parametrize(
    ("asked", "count"),
    [
        ({"tasks": 8}, 1),
        ({"tasks": 8, "threads_per_core": 1}, 2),
        ({"tasks": 8, "tasks_per_core": 1}, 2),
        ({"tasks": 4, "tasks_per_core": 1, "cpus_per_task": 2}, 1),
        ({"tasks": 8, "tasks_per_socket": 2}, 2),
    ],
    ids=str,
)
def test_job_that_leaves_threads_unused_needs_more_nodes(asked, count):
    assert len(woken(row(4, **THREADED), pending(**asked))) == count


def test_task_with_cores_to_itself_wastes_the_rest_of_its_last_core():
    nodes = row(3, cpus=6, threads_per_core=2)
    assert len(woken(nodes, pending(tasks=2, cpus_per_task=3, tasks_per_core=1))) == 2


@pytest.mark.parametrize("whole_cores", [True, False])
def test_two_jobs_never_share_a_core(whole_cores):
    assert len(woken(row(3, **THREADED), pending(count=5), whole_cores=whole_cores)) == 2


def test_memory_per_cpu_is_charged_for_whole_cores():
    nodes = [asleep("n1", memory_mb=3000, **THREADED), asleep("n2", memory_mb=4000, **THREADED)]
    assert woken(nodes, pending(cpus_per_task=3, memory_per_cpu_mb=1000)) == ["n2"]
    assert woken(nodes, pending(cpus_per_task=3, memory_per_cpu_mb=1000), whole_cores=False) == ["n1"]


def test_exclusive_job_pays_memory_for_every_cpu_of_its_node():
    nodes = [asleep("n1"), asleep("n2", memory_mb=8000)]
    assert woken(nodes, pending(exclusive=True, memory_per_cpu_mb=2000)) == ["n2"]


def test_memory_in_use_counts_only_where_the_scheduler_counts_it():
    nodes = [busy("n1", used_cpus=1, used_memory_mb=3000), asleep("n2")]
    for asked in ({"memory_per_node_mb": 2000}, {"memory_per_cpu_mb": 2000}, {"all_memory": True}):
        assert woken(nodes, pending(**asked)) == ["n2"]
        assert woken(nodes, pending(**asked), counts_memory=False) == []


def test_cpus_of_a_task_are_split_over_nodes_only_if_nothing_else_will_do():
    job = pending(tasks=4, cpus_per_task=3)
    assert len(woken(row(4), job)) == 4
    assert len(woken(row(3), job)) == 3
    assert woken(row(3), pending(tasks=4, cpus_per_task=3, memory_per_cpu_mb=100)) == []


def test_job_gets_no_more_nodes_than_it_has_tasks():
    assert woken(row(4, gres=gpus(1)), pending(tasks=2, gres_per_job=gpus(3))) == []


def test_job_gets_more_nodes_than_it_has_gpus_only_if_nothing_else_will_do():
    job = pending(tasks=8, gres_per_job=gpus(1))
    assert woken([idle("up", gres=gpus(1)), *row(1, gres=gpus(1)), asleep("n2", cpus=8, gres=gpus(1))], job) == ["n2"]
    assert woken(row(2, gres=gpus(1)), job) == ["n1", "n2"]


def test_tasks_that_follow_gpus_get_one_node_if_there_is_one():
    nodes = [idle("up", gres=gpus(1)), *row(1, gres=gpus(1)), asleep("n2", cpus=8, gres=gpus(2))]
    assert woken(nodes, pending(tasks=8, gres_per_job=gpus(2), cpus_per_gpu=4)) == ["n2"]


def test_node_gives_tasks_that_follow_gpus_no_cpus_beyond_their_own():
    assert (
        len(woken(row(4, cpus=16, gres=gpus(4)), pending(tasks=4, cpus=9, gres_per_job=gpus(1), cpus_per_gpu=4))) == 3
    )


def test_job_with_cpus_per_gpu_counts_on_no_others():
    job = pending(tasks=16, gres_per_node=gpus(1), cpus_per_gpu=4)
    assert len(woken(row(4, cpus=8, gres=gpus(1)), job)) == 4
    assert len(woken(row(3, cpus=8, gres=gpus(1)), job)) == 2


def test_gpus_per_socket_may_be_the_same_gpus_for_each():
    assert woken(row(1, sockets=2, gres=gpus(4)), pending(gres_per_socket=gpus(3), sockets_per_node=2)) == ["n1"]


def test_idle_threads_count_towards_tasks_per_socket_only_as_a_last_resort():
    job = pending(tasks=6, tasks_per_socket=1)
    assert (len(woken(row(3, **THREADED), job)), len(woken(row(2, **THREADED), job))) == (3, 2)


def test_least_cpus_of_a_node_may_exceed_what_the_partition_gives():
    capped = (partition(row(1), max_cpus_per_node=2),)
    assert woken(row(1), pending(min_cpus_per_node=4), partitions=capped) == ["n1"]


def test_free_cores_on_unknown_sockets_are_trusted_only_as_a_last_resort():
    half_used = busy("n1", used_cpus=4, **THREADED)
    job = pending(min_nodes=2, sockets_per_node=2)
    assert woken([half_used, asleep("n2", **THREADED), asleep("n3", **THREADED)], job) == ["n2", "n3"]
    assert woken([half_used, asleep("n2", **THREADED)], job) == ["n2"]


def test_tasks_per_node_must_fit_within_the_tasks_per_socket():
    nodes = [asleep("n1", threads_per_core=2), asleep("n2", **THREADED)]
    assert woken(nodes, pending(tasks=2, tasks_per_node=2, tasks_per_socket=1)) == ["n2"]


@pytest.mark.parametrize(
    ("asked", "count"),
    [
        ({"gres_per_job": gpus(12)}, 3),
        ({"gres_per_job": gpus(4)}, 1),
        ({"gres_per_node": gpus(4), "min_nodes": 2}, 2),
        ({"gres_per_task": gpus(3), "tasks": 3}, 3),
        ({"gres_per_task": gpus(1), "tasks": 6, "cpus": 1}, 2),
        ({"gres_per_socket": gpus(2), "sockets_per_node": 2, "count": 2}, 2),
        ({"gres_per_job": gpus(4), "cpus_per_gpu": 4}, 2),
        ({"gres_per_job": gpus(4), "memory_per_gpu_mb": 3000}, 4),
        ({"gres_per_job": gpus(2), "gres_per_node": gpus(2), "count": 2}, 1),
    ],
    ids=str,
)
def test_node_count_follows_from_gpus_however_they_are_asked_for(asked, count):
    assert len(woken(row(6, cpus=8, sockets=2, gres=gpus(4, "a100")), pending(**asked))) == count


def test_gpu_of_another_type_does_not_serve():
    nodes = [asleep("n1", gres=gpus(2, "v100")), asleep("n2", gres=gpus(1, "v100") + gpus(2, "a100"))]
    assert woken(nodes, pending(gres_per_node=gpus(2, "a100"))) == ["n2"]
    assert woken(nodes, pending(gres_per_node=gpus(3))) == ["n2"]
    assert fate(nodes, pending(gres_per_node=gpus(1, "h100"))) is JobReason.IMPOSSIBLE


def test_free_cpus_beside_taken_gpus_are_no_room_for_a_gpu_job():
    nodes = [busy("n1", used_cpus=1, gres=gpus(1), used_gres=gpus(1)), asleep("n2", gres=gpus(1))]
    assert woken(nodes, pending(gres_per_node=gpus(1))) == ["n2"]
    assert woken(nodes, pending()) == []


def test_resource_that_jobs_do_not_use_up_serves_them_all():
    lustre = (Gres("lustre", None, 1),)
    assert (
        len(woken(row(4, gres=lustre, shared_gres=frozenset({"lustre"})), pending(gres_per_node=lustre, count=4))) == 1
    )


def test_exclusive_job_needs_memory_for_every_gpu_of_its_node():
    nodes = [asleep("n1", gres=gpus(2)), asleep("n2", gres=gpus(2), memory_mb=8000)]
    assert woken(nodes, pending(exclusive=True, gres_per_node=gpus(1), memory_per_gpu_mb=3000)) == ["n2"]


FEATURED = [
    asleep("n1", **having("intel", "rack1")),
    asleep("n2", **having("amd", "rack2")),
    asleep("n3", **having("amd", "ib", "rack2")),
    asleep("n4", **having("intel", "ib", "rack3")),
]


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        (needing("amd"), ["n2"]),
        (needing("intel ib &"), ["n4"]),
        (needing("rack1 rack3 |") | {"min_nodes": 2}, ["n1", "n4"]),
        (needing("rack1", "rack2") | {"min_nodes": 2}, ["n2", "n3"]),
        (needing("rack1", "rack3") | {"min_nodes": 2}, []),
        ({"features": (FeatureChoice((), ((("ib",), 2),)),)}, ["n3", "n4"]),
        ({"features": (FeatureChoice((), ((("ib",), 2), (("rack1",), 1))),), "tasks": 2}, ["n1", "n3", "n4"]),
        (needing("rack1", "rack3") | {"required_nodes": ("n1", "n4")}, ["n1", "n4"]),
        ({"required_nodes": ("n4",)}, ["n4"]),
        ({"required_nodes": ("n4",), "tasks": 8}, ["n1", "n4"]),
        ({"required_nodes": ("n2", "n4")}, ["n2", "n4"]),
        ({"required_nodes": ("n2", "n4"), "max_nodes": 1}, ["n2"]),
        ({"required_nodes": ("gone",)}, []),
        ({"excluded_nodes": ("n1", "n2")}, ["n3"]),
        ({"min_nodes": 2, "contiguous": True, "excluded_nodes": ("n2",)}, ["n3", "n4"]),
    ],
    ids=str,
)
def test_features_and_node_lists_say_which_nodes_wake(asked, names):
    assert woken(FEATURED, pending(**asked)) == names


def test_counted_feature_is_given_nodes_that_an_earlier_count_cannot_take():
    counts = ((("ib",), 1), (("rack2",), 1), (("ib", "rack2", "|"), 2))
    job = pending(min_nodes=2, max_nodes=2, features=(FeatureChoice((), counts),))
    nodes = [asleep("n1", **having("ib", "rack2")), asleep("n2", **having("ib")), asleep("n3", **having("rack2"))]
    assert "n3" in woken(nodes, job)
    assert woken(nodes[:2], job) == ["n1", "n2"]


def test_consecutive_nodes_are_found_far_down_a_large_cluster():
    nodes = [asleep(f"n{number}", cpus=8 if number in (400, 600, 601) else 4) for number in range(700)]
    assert woken(nodes, pending(min_nodes=2, max_nodes=2, tasks=16, contiguous=True)) == ["n600", "n601"]


def test_gpus_and_memory_are_found_among_many_partly_used_nodes():
    def partly_used(number):
        taken = gpus(0 if number in (7, 70) else 1)
        return busy(f"n{number}", 1 + number % 3, used_memory_mb=number, gres=gpus(1), used_gres=taken)

    job = pending(min_nodes=2, gres_per_node=gpus(1), memory_per_node_mb=3930)
    assert set(plan([*map(partly_used, range(100))], [job]).jobs[job.id].nodes) == {"n7", "n70"}


def test_consecutive_nodes_are_chosen_next_to_those_that_are_awake():
    nodes = [asleep("n1"), asleep("n2"), asleep("n3"), idle("n4"), busy("n5"), idle("n6")]
    assert woken(nodes, pending(min_nodes=2, contiguous=True)) == ["n3"]


def test_exclusive_job_needs_an_empty_node_and_leaves_no_room():
    nodes = [busy("n1", used_cpus=1), asleep("n2"), asleep("n3"), asleep("n4")]
    assert woken(nodes, pending(exclusive=True, count=2)) == ["n2", "n3"]
    assert woken(nodes, pending(count=2), whole_nodes=True) == ["n2", "n3"]
    assert woken(nodes, pending(count=2), partitions=(partition(nodes, exclusive=True),)) == ["n2", "n3"]


def test_job_in_several_partitions_takes_the_one_that_wakes_fewest():
    nodes = [*row(2, partitions=("a",)), asleep("n3", cpus=8, partitions=("b",)), idle("n4", partitions=("c",))]
    assert woken(nodes, pending(tasks=8, partitions=("a", "b"))) == ["n3"]
    assert woken(nodes, pending(partitions=("a", "c"))) == []
    assert fate(nodes, pending(tasks=12, partitions=("a", "b"))) is JobReason.IMPOSSIBLE


def test_job_shown_as_exclusive_for_one_partition_may_share_in_another():
    nodes = [busy("n1"), busy("n2", used_cpus=1), asleep("n3")]
    both = (partition(nodes[:1], "whole", exclusive=True), partition(nodes[1:]))
    assert woken(nodes, pending(exclusive=True, min_nodes=2, partitions=("whole", "batch")), partitions=both) == ["n3"]


@pytest.mark.parametrize(
    ("limits", "asked"),
    [
        ({"schedules": False}, {}),
        ({"max_time_s": HOUR}, {"time_limit_s": 2 * HOUR}),
        ({"max_nodes": 1}, {"min_nodes": 2}),
        ({"max_nodes": 2}, {"max_nodes": 3}),
        ({"min_nodes": 2}, {"max_nodes": 3}),
    ],
    ids=str,
)
def test_job_outside_its_partitions_limits_wakes_nothing(limits, asked):
    assert fate(row(4), pending(**asked), partitions=(partition(row(4), **limits),)) is JobReason.PARTITION


def test_limit_that_the_scheduler_waives_for_a_qos_is_waived():
    short = (partition(row(1), max_time_s=HOUR),)
    assert woken(row(1), pending(time_limit_s=2 * HOUR, qos="long"), partitions=short) == ["n1"]


def test_partitions_limit_on_cpus_per_node_is_shared_by_its_jobs():
    nodes = [busy("n1", used_cpus=2), asleep("n2"), asleep("n3"), asleep("n4")]
    capped = {"partitions": (partition(nodes, max_cpus_per_node=2),)}
    assert woken(nodes, running("n1", tasks=2), pending(count=3), **capped) == ["n2", "n3"]
    assert woken(nodes, running("n1", tasks=2, partitions=("other",)), pending(count=3), **capped) == ["n2"]
    assert woken(nodes, pending(exclusive=True), **capped) == []


def watts(**figures):
    return {"hosts": {name: {"busy_watts": figure} for name, figure in figures.items()}}


def test_of_equal_nodes_the_one_that_draws_least_wakes():
    assert woken(row(3), pending(), **watts(n1=300, n2=200, n3=250)) == ["n2"]
    assert woken(row(3), pending(min_nodes=2), **watts(n1=300, n2=200, n3=250)) == ["n2", "n3"]


def test_big_node_wakes_only_if_the_queue_would_fill_it():
    nodes = [*row(4), asleep("big", cpus=16)]
    draw = watts(n1=100, n2=100, n3=100, n4=100, big=250)
    assert woken(nodes, pending(), **draw) == ["n1"]
    assert woken(nodes, pending(count=16), **draw) == ["big"]


def test_one_job_wakes_the_fewest_nodes_even_if_more_would_draw_less():
    nodes = [*row(2), asleep("big", cpus=8)]
    assert woken(nodes, pending(tasks=8), **watts(n1=100, n2=100, big=400)) == ["big"]


def test_site_that_measured_each_node_still_wakes_a_thrifty_one():
    assert woken(row(100), pending(), **watts(**{f"n{number}": 400 - number for number in range(1, 101)})) == ["n97"]


def test_without_watts_the_plainest_node_that_will_do_wakes():
    nodes = [asleep("gpu", gres=gpus(1)), asleep("big", cpus=8), asleep("plain")]
    assert woken(nodes, pending()) == ["plain"]


def test_node_that_failed_before_is_passed_over_even_for_two_others():
    nodes = [asleep("big", cpus=8, partitions=("batch", "b")), *row(2)]
    state = State(records={"big": Record(phase=Phase.ASLEEP, boot_failures=1, failed_at=NOW - 9 * HOUR)})
    assert woken(nodes, pending(tasks=8), state=state) == ["n1", "n2"]
    assert woken(nodes, pending(tasks=8, partitions=("b", "batch")), state=state) == ["n1", "n2"]
    assert woken(nodes, pending(cpus_per_task=8), state=state) == ["big"]

"""The choice of several nodes, against trying every choice."""

from itertools import combinations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from clues_engine.model.job import FeatureChoice, Gres
from clues_engine.model.reasons import JobReason
from clues_engine.power.cover import Group, cover
from tests.builders import asleep, busy, pending, plan

THOROUGH = settings(max_examples=400)


@st.composite
def groups(draw):
    rank = draw(st.sampled_from([0, 1, 2, 2, 2, 3]))
    gives = (1, *draw(st.tuples(*[st.integers(0, 8)] * 3)))
    cost = (draw(st.integers(1, 4)),) if rank >= 2 else ()
    return Group(draw(st.integers(1, 3)), gives, (rank,), cost, required=draw(st.integers(0, 9)) == 9)


@THOROUGH
@given(
    st.lists(groups(), min_size=2, max_size=6),
    st.tuples(st.integers(1, 4), *[st.integers(0, 24)] * 3),
    st.integers(1, 8),
)
def test_cover_is_valid_and_wakes_the_fewest_of_the_best_ranks(groups, need, max_nodes):
    def is_valid(counts):
        given = (sum(n * group.gives[part] for n, group in zip(counts, groups, strict=True)) for part in range(4))
        return sum(counts) <= max_nodes and all(have >= wanted for have, wanted in zip(given, need, strict=True))

    def price(counts):
        chosen = [(n, group) for n, group in zip(counts, groups, strict=True) if n and not group.required]
        return max((group.rank for _, group in chosen), default=()), sum(n for n, group in chosen if group.cost)

    ranges = [[group.size] if group.required else range(group.size + 1) for group in groups]
    valid = [counts for counts in product(*ranges) if is_valid(counts)]
    found = cover(groups, need, max_nodes)
    if valid:
        assert tuple(found) in valid
        assert price(found) == min(map(price, valid))
    else:
        assert found is None


def test_cover_beats_the_greedy_choice_of_the_biggest_node():
    kinds = [Group(1, gives, (0,), (1,)) for gives in [(1, 5, 5), (1, 8, 0), (1, 0, 8)]]
    assert cover(kinds, (1, 8, 8), max_nodes=9) == [0, 1, 1]


def test_cover_of_hundreds_of_kinds_gives_up_searching_and_is_still_valid():
    kinds = [Group(1, (1, size, 300 - size), (0,), (1,)) for size in range(300)]
    counts = cover(kinds, (1, 6000, 6001), max_nodes=300)
    assert min(sum(n * kind.gives[part] for n, kind in zip(counts, kinds, strict=True)) for part in (1, 2)) > 6000 - 1
    assert sum(counts) == 41


@st.composite
def clusters(draw):
    nodes = []
    for number in range(draw(st.integers(2, 7))):
        cpus, gpus = draw(st.sampled_from([2, 4, 6, 8])), draw(st.sampled_from([0, 1, 2, 4]))
        shape = {"cpus": cpus, "memory_mb": 1000 * draw(st.integers(2, 8)), "gres": (Gres("gpu", None, gpus),)}
        shape["features"] = frozenset(draw(st.sampled_from([[], ["ib"]])))
        used = draw(st.integers(-cpus, cpus))
        nodes.append(busy(f"n{number}", used, **shape) if used > 0 else asleep(f"n{number}", **shape))
    return nodes


@st.composite
def jobs(draw):
    least, ib, gpus = draw(st.integers(1, 3)), draw(st.integers(0, 2)), draw(st.sampled_from([0, 0, 2, 3, 6]))
    return pending(
        min_nodes=least,
        max_nodes=draw(st.none() | st.integers(least, 5)),
        tasks=least + draw(st.integers(1, 7)),
        cpus_per_task=draw(st.integers(1, 2)),
        memory_per_cpu_mb=draw(st.sampled_from([100, 1000])),
        gres_per_job=(Gres("gpu", None, gpus),) if gpus else (),
        features=(FeatureChoice((), ((("ib",), ib),) if ib else ()),),
        required_nodes=draw(st.sampled_from([(), (), ("n1",)])),
        contiguous=draw(st.sampled_from([False, False, True])),
    )


def holds(nodes, request):
    free = [min(node.cpus - node.used_cpus, node.memory_mb // request.memory_per_cpu_mb) for node in nodes]
    tasks, gpus = [cpus // request.cpus_per_task for cpus in free], [node.gres[0].count for node in nodes]
    numbers = sorted(int(node.name[1:]) for node in nodes)
    return (
        request.min_nodes <= len(nodes) <= min(request.max_nodes or 9, request.tasks)
        and min(tasks) > 0
        and sum(tasks) >= request.tasks
        and all(min(gpus) > 0 and gres.count <= sum(gpus) for gres in request.gres_per_job)
        and all(sum("ib" in node.features for node in nodes) >= count for _, count in request.features[0].counts)
        and {node.name for node in nodes}.issuperset(request.required_nodes)
        and (not request.contiguous or numbers[-1] - numbers[0] == len(nodes) - 1)
    )


@THOROUGH
@given(clusters(), jobs())
def test_job_gets_nodes_whenever_some_would_hold_it_and_wakes_the_fewest(nodes, job):
    sets = (chosen for size in range(1, len(nodes) + 1) for chosen in combinations(nodes, size))
    fewest = min((sum(node.closed for node in chosen) for chosen in sets if holds(chosen, job.request)), default=None)
    decided = plan(nodes, [job])
    fate = decided.jobs[job.id]
    assert (fate.reason in (JobReason.WAKES, JobReason.FITS)) is (fewest is not None)
    if fewest is not None:
        assert holds([node for node in nodes if node.name in fate.nodes], job.request)
        # More nodes than GPUs is a last resort, which may cost a node.
        assert len(decided.wake) == fewest or any(gres.count < len(nodes) for gres in job.request.gres_per_job)

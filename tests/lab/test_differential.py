"""What we wake for random jobs, against what the lab's Slurm does with them.

CLUES_DIFFERENTIAL_SEED and CLUES_DIFFERENTIAL_JOBS make a longer campaign; run it with -s for the tally.
"""

import json
import os
import random
import re
from collections import Counter

from clues_engine.model.nodeset import expand
from tests.lab.differential import generator
from tests.lab.rig.spec import CHECKOUT

SEED = int(os.environ.get("CLUES_DIFFERENTIAL_SEED", "0"))
JOBS = int(os.environ.get("CLUES_DIFFERENTIAL_JOBS", "30"))

# With these, Slurm's answer depends on its release or on what it does not print, so we may wake a node too many,
# or the right one only after a stall.
IN_DOUBT = re.compile(r"socket|--gpus=|[sk]-per-gpu|--overcommit|--contiguous|-p \w+,|-n \d+ -c|\*")


def is_consecutive(nodes):
    places = sorted(map(generator.NAMES.index, expand(nodes)))
    return places[-1] - places[0] == len(places) - 1


def verdict(trial):
    woken = {name for names in trial["rounds"] for name in names}
    if len(trial["all_open"]) > len(trial["started"]):
        # Slurm sometimes takes the last node of a --contiguous job from elsewhere.
        broken = trial["alone"] and "--contiguous" in trial["jobs"][0] and not is_consecutive(trial["all_open"][0])
        if broken:
            return "started against its own request"
        return "left waiting" if len(trial["all_open"]) > len(trial["after_stalls"]) else "started after a stall"
    if not trial["alone"]:
        return "agreed"
    if woken and not trial["started"]:
        return "woke in vain"
    used = {name for nodes in trial["own_choice"] for name in expand(nodes)}.intersection(trial["asleep"])
    return "woke more than Slurm used" if trial["own_choice"] and len(woken) > len(used) else "agreed"


def test_whatever_slurm_starts_with_all_nodes_open_starts_on_those_that_we_wake(start_lab):
    cluster = generator.cluster(random.Random(SEED), SEED)
    lab = start_lab(**cluster)
    run = lab.run("python", "-m", "tests.lab.differential.trials", SEED, JOBS, cwd=CHECKOUT, timeout=120 + 10 * JOBS)
    trials = [(verdict(trial), trial) for trial in map(json.loads, run.stdout.splitlines())]

    tally = Counter(word for word, _ in trials)
    waking = sum(bool(trial["rounds"]) for _, trial in trials)
    print(f"seed {SEED}: {JOBS} jobs in {len(trials)} trials, of which {waking} woke nodes: {dict(tally)}")
    for word, trial in trials:
        if word != "agreed":
            print(word, trial)

    def is_wrong(word, trial):
        excused = any(map(IN_DOUBT.search, trial["jobs"]))
        return word == "left waiting" or (word.startswith(("woke", "started after")) and not excused)

    assert not [(word, trial["jobs"]) for word, trial in trials if is_wrong(word, trial)], cluster["nodes"]
    assert waking > 0

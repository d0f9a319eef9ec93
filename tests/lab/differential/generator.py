"""The cluster, its load and the jobs, all drawn from a seed."""

from tests.lab.rig import NodeSpec

# CPUs, sockets, threads per core, memory, features, GRES.
SHAPES = [
    (4, 1, 1, 4000, "intel,rack1", ""),
    (4, 1, 1, 4000, "intel,rack1", ""),
    (8, 2, 2, 8000, "intel,ib,rack1", "fpga:2"),
    (8, 2, 1, 32000, "amd,ib,rack1", ""),
    (16, 2, 2, 16000, "amd,ib,rack2", "gpu:a100:4"),
    (8, 1, 1, 16000, "intel,rack2", "gpu:v100:2,fpga:1"),
    (12, 2, 1, 24000, "amd,ib,rack2", "gpu:a100:2,gpu:v100:2"),
    (6, 1, 2, 6000, "amd,rack2", "gpu:v100:1"),
    (16, 2, 2, 16000, "amd,ib,rack1", "gpu:a100:4"),
    (2, 1, 1, 2000, "intel,rack2", ""),
]
NAMES = [f"n{number}" for number in range(len(SHAPES))]
FEATURES = ["intel", "amd", "ib", "rack1", "rack2"]
PARTITIONS = {
    "batch": "Nodes=n[0-9] Default=YES",
    "short": "Nodes=n[0-5] MaxTime=60 MaxNodes=2 PriorityTier=2",
    "whole": "Nodes=n[3-8] OverSubscribe=EXCLUSIVE",
    "capped": "Nodes=n[2-7] MaxCPUsPerNode=6",
    "wide": "Nodes=n[1-9] MinNodes=2",
}
PACER = "pacer"  # a node and partition outside the trials, whose jobs end to make the scheduler run
SHARING = ["CR_Core_Memory", "CR_CPU_Memory", "CR_Core_Memory", "CR_Core"]


def cluster(rng, seed):
    """The arguments of a Lab. Slurm's choices depend on the order of its nodes, so that is drawn too."""
    nodes = [
        NodeSpec(name, cpus, memory_mb, threads, sockets, features, gres, power="none")
        for name, (cpus, sockets, threads, memory_mb, features, gres) in zip(
            NAMES, rng.sample(SHAPES, len(SHAPES)), strict=True
        )
    ]
    settings = {"SelectTypeParameters": SHARING[seed % len(SHARING)], "Licenses": "cad:2,fem:5", "MinJobAge": 2}
    return {
        "nodes": [*nodes, NodeSpec(PACER, power="none")],
        "partitions": PARTITIONS | {PACER: f"Nodes={PACER} PriorityTier=9"},
        "slurm_conf": settings | {"Epilog": "/bin/true"},
    }


def some_nodes(rng, least, most):
    return ",".join(sorted(rng.sample(NAMES, rng.randint(least, most))))


def load(rng, name):
    """A long job that takes part of one node, or all of it."""
    extra = rng.choice(["", "", "", "--gres=gpu:1", "--gres=gpu:1", "--gres=fpga:1", "--exclusive", "-L cad:1"])
    partition, memory_mb = rng.choice(["batch", "batch", "capped"]), rng.choice([100, 500, 1500, 3500])
    return f"-w {name} -p {partition} -c {rng.randint(1, 4)} --mem={memory_mb} -t 600 {extra}"


def reservations(rng):
    """Some of: one for the user, one for someone else, one that starts later, and one of licences."""
    mine, theirs, *later = rng.sample(NAMES, 4)
    every = {
        "mine": f"users=alice starttime=now nodes={mine}",
        "theirs": f"users=clues starttime=now nodes={theirs}",
        "later": f"users=clues starttime=now+2hours nodes={','.join(later)}",
        "seats": "users=clues starttime=now licenses=fem:3 flags=license_only",
    }
    return {name: f"{words} duration=600" for name, words in every.items() if rng.random() < 0.35}


def job(rng, reserved):
    """Options of sbatch. Slurm refuses some mixtures, and the caller then draws again."""

    def maybe(chance, *choices):
        return [rng.choice(choices)] if rng.random() < chance else []

    def up_to(most):
        return rng.randint(1, most)

    least = up_to(3)
    options = [
        *maybe(0.4, f"-N {up_to(4)}", f"-N {up_to(2)}", f"-N {least}-{least + up_to(3)}"),
        *maybe(0.55, f"-n {up_to(4)}", f"-n {up_to(12)}", f"-n {up_to(32)}"),
        *maybe(0.3, f"-c {up_to(3)}", f"-c {up_to(8)}"),
        *maybe(0.15, f"--ntasks-per-node={up_to(6)}"),
        *maybe(0.07, f"--ntasks-per-socket={up_to(4)}"),
        *maybe(0.14, f"--ntasks-per-core={up_to(2)}", "--hint=nomultithread", f"--threads-per-core={up_to(2)}"),
        *maybe(0.05, "--sockets-per-node=2", f"--cores-per-socket={up_to(5)}"),
        *maybe(0.08, f"--mincpus={up_to(10)}"),
        *maybe(0.4, f"--mem={up_to(20)}G", f"--mem={up_to(6)}G", "--mem=0", f"--mem-per-cpu={500 * up_to(6)}"),
        *maybe(0.35, _gpus(rng)),
        *maybe(0.06, f"--gres=fpga:{up_to(2)}"),
        *maybe(0.22, f"-C {_constraint(rng)}"),
        *maybe(0.1, f"-w {some_nodes(rng, 1, 2)}"),
        *maybe(0.1, f"-x {some_nodes(rng, 1, 4)}"),
        *maybe(0.35, f"-p {rng.choice(list(PARTITIONS))}", f"-p {','.join(rng.sample(list(PARTITIONS), 2))}"),
        *maybe(0.1, "--exclusive"),
        *maybe(0.06, "--contiguous"),
        *maybe(0.06, "--overcommit"),
        *maybe(0.08, f"--array=1-{1 + up_to(4)}", f"--array=1-9%{up_to(3)}"),
        *maybe(0.1, f"-L cad:{up_to(2)}", f"-L fem:{up_to(4)}", "-L cad,fem:2"),
        *maybe(0.7, "-t 30", "-t 30", "-t 90", "-t 300", "-t 300 --time-min=30"),
        *maybe(0.15 if "mine" in reserved else 0, "--reservation=mine"),
    ]
    return " ".join(options)


def _gpus(rng):
    kind = rng.choice(["", "", "a100:", "v100:"])
    few = rng.choice([1, 1, 2, 2, 3])
    asked = [
        f"--gres=gpu:{kind}{few}",
        f"--gpus={kind}{few}",
        f"--gpus={kind}{rng.randint(1, 9)}",
        f"--gpus-per-node={kind}{few}",
        f"--gpus-per-task={kind}{few}",
        f"--gpus-per-socket={kind}{few} --sockets-per-node={rng.randint(1, 2)}",
        f"--gpus={kind}{few} --ntasks-per-gpu={rng.randint(1, 4)}",
        f"--ntasks-per-gpu={rng.randint(1, 4)}",
    ]
    each = ["", "", "", f"--cpus-per-gpu={rng.randint(1, 5)}", f"--mem-per-gpu={rng.randint(1, 9)}G"]
    return f"{rng.choice(asked)} {rng.choice(each)}".strip()


def _constraint(rng):
    a, b, c = rng.sample(FEATURES, 3)
    forms = [a, a, f"{a}&{b}", f"{a}|{b}", f"{a}|{b}&{c}", f"({a}|{b})&{c}", f"{a}|({b}&{c})", f"[{a}|{b}]"]
    return rng.choice([*forms, f"{c}&[{a}|{b}]", f"{a}*{rng.randint(1, 2)}", f"[{a}*1&{b}*{rng.randint(1, 2)}]"])

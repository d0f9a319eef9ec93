"""Fuzz the parsers with atheris: `python -m tests.fuzz.run SECONDS [TARGET...]`.

The shortest input for each fault is left in tests/fuzz/found, where test_found.py fails on it until it is mended.
"""

import io
import os
import random
import re
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import atheris

# It names each module on standard error.
with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["clues_engine"], enable_loader_override=False):
    from clues_engine.lrms.connect import package_of
    from clues_engine.model.scheduler import SLURM, TITLES
    from tests.fuzz.targets import TARGETS

    for manager in TITLES.keys() - {SLURM}:
        package_of(manager)

FOUND = Path(__file__).with_name("found")
WORD = re.compile(rb"\d+|[\w.:-]+|\"[^\"\n]*\"")
# Changing bytes at random would take hours to come upon these.
ODD_WORDS = [
    *b'0 -1 nan inf -inf 1e999 1e308 1e-320 null true [] {} "" [[]] 0000 9999-12-31 0001-01-01 99 24:00 1.5 %s'.split(),
    *(b"", b"\0", b"\xff", "²".encode(), "٣".encode(), b'"\\ud800"', b"9" * 19, b"9" * 400, b"9" * 5000, b"(" * 2000),
]


def mutate(target, data, most, seed):
    chance = random.Random(seed)
    # Most of the corpus soon consists of what is refused at the first byte.
    if chance.random() < 0.3 or (target.names_a_file and b"\n" not in data):
        data = chance.choice(target.examples)
    start = data.index(b"\n") + 1 if target.names_a_file else 0
    return data[:start] + spoil(data[start:], max(1, most - start), chance)


def spoil(data, most, chance):
    if chance.random() < 0.4 or not (words := list(WORD.finditer(data))):
        return atheris.Mutate(data, most)
    word = chance.choice(words)
    other = chance.choice(ODD_WORDS) if chance.random() < 0.8 else chance.choice(words)[0]
    return (data[: word.start()] + other + data[word.end() :])[:most]


def fuzz(name, seconds, folder):
    """Never returns. The time is CPU time, so that a busy machine fuzzes as much."""
    (corpus := folder / "corpus").mkdir()
    (files := folder / "files").mkdir()
    target, shortest, runs = TARGETS[name](files), {}, 0
    for number, example in enumerate(target.examples):
        (corpus / str(number)).write_bytes(example)
    ends_at = time.process_time() + seconds

    def one(data):
        nonlocal runs
        runs += 1
        try:
            target.parse(data)
        except Exception as error:  # noqa: BLE001
            frames = traceback.extract_tb(error.__traceback__)
            frame = next((each for each in reversed(frames) if "clues_engine" in each.filename), frames[-1])
            fault = f"{name}.{Path(frame.filename).stem}-{frame.name.strip('<>_')}-{type(error).__name__}"
            if len(data) < shortest.get(fault, sys.maxsize):
                shortest[fault] = len(data)
                (FOUND / fault).write_bytes(data)
        if time.process_time() > ends_at:
            print(f"{name}: {runs:,} inputs, {len(shortest)} faults", *shortest, sep="\n  ", flush=True)
            os._exit(bool(shortest))

    limits = ["-max_len=16384", "-timeout=20", "-rss_limit_mb=1024", f"-artifact_prefix={FOUND}/{name}."]
    seed = f"-seed={1 + int(os.environ.get('CLUES_CAMPAIGN_SEED', 0))}"
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT), 2)
    atheris.Setup([name, str(corpus), *limits, seed], one, custom_mutator=partial(mutate, target))
    atheris.Fuzz()


def main(seconds, *names):
    failed = []
    FOUND.mkdir(exist_ok=True)
    for name in names or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            if not (pid := os.fork()):
                try:
                    fuzz(name, float(seconds), Path(folder))
                finally:
                    traceback.print_exc()
                    os._exit(1)
            if os.waitpid(pid, 0)[1]:
                if (log := Path(folder, "log")).exists():
                    print(*[line for line in log.read_text(errors="replace").splitlines() if "ERROR" in line], end="")
                failed.append(name)
    return f"faults in {', '.join(failed)}; their inputs are in tests/fuzz/found" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

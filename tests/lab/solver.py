"""A job for tests. Each line of its output depends on its memory and on every step before."""

import argparse
import hashlib
import os
import random
import signal
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("memory_mb", type=float)
parser.add_argument("steps", type=int)
parser.add_argument("--step-s", type=float, default=0)
parser.add_argument("--busy", type=float, default=0)
parser.add_argument("--gate", type=Path, help="wait half way until this exists")
parser.add_argument("--state", type=Path, help="checkpoint here on SIGUSR1")
parser.add_argument("--exits", action="store_true", help="exit after a checkpoint")
options = parser.parse_args()
asked = []


def checkpoint_if_asked():
    if asked:
        asked.clear()
        options.state.write_bytes(step.to_bytes(4, "big") + memory)
        marker = Path(f"{options.state}.done")
        marker.touch()
        if options.exits:
            sys.exit(0)
        while marker.exists():
            time.sleep(0.01)


if options.state:
    signal.signal(signal.SIGUSR1, lambda *_: asked.append(True))
if options.state and "CLUES_CONTINUED" in os.environ:
    saved = options.state.read_bytes()
    step, memory = int.from_bytes(saved[:4], "big"), bytearray(saved[4:])
    del saved
else:
    step, memory, source = 0, bytearray(), random.Random(1)
    for _ in range(max(1, int(options.memory_mb * 16))):
        memory += source.randbytes(1 << 16)
    print("started", flush=True)

while step < options.steps:
    checkpoint_if_asked()
    if options.gate and step == options.steps // 2 and not options.gate.exists():
        time.sleep(0.02)
        continue
    place = step * 65521 % (len(memory) - 32)
    memory[:32] = hashlib.sha256(memory[:32] + memory[place : place + 32]).digest()
    step += 1
    print(step, memory[:8].hex(), flush=True)
    until = time.process_time() + options.step_s * options.busy
    while time.process_time() < until:
        pass
    time.sleep(options.step_s * (1 - options.busy))
print("result", hashlib.sha256(memory).hexdigest())

import os
import signal

import pytest
from hypothesis import settings

# The same examples here as under CI, and no deadline for a busy machine to miss.
settings.load_profile("ci")

# A shell starts a background job with interrupts ignored, and every program that a test interrupts would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("CLUES_SLOW"):
        pytest.skip("slow; `make campaign` runs it")

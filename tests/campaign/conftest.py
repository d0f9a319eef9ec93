from tests.lab.conftest import pytest_runtest_makereport, start_lab  # noqa: F401

import pytest

from tests.lab.rig import PROGRAMS, Lab, LabUnavailableError
from tests.support import need_programs, need_root, unavailable

LABS = pytest.StashKey[list]()


@pytest.fixture
def start_lab(request):
    """Start labs, with the arguments of `Lab`, that last until the test ends."""
    need_root()
    need_programs(*PROGRAMS)

    def start(*args, **options):
        try:
            lab = Lab(*args, **options).__enter__()
        except LabUnavailableError as error:
            unavailable(str(error))
        request.addfinalizer(lab.close)
        request.node.stash.setdefault(LABS, []).append(lab)
        return lab

    return start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        report.sections += [("lab", lab.report()) for lab in item.stash.get(LABS, []) if lab.dir.exists()]
    return report

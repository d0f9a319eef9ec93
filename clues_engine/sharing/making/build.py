"""Getting make ready to start."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files

import msgspec

from clues_engine.model.errors import InputError
from clues_engine.model.sharing import Claim, Member
from clues_engine.placement.choice import NO_BOOKINGS, Ask, choose
from clues_engine.sharing.launch import Launch, find_program, private_folder
from clues_engine.sharing.making.arguments import runs_no_recipes
from clues_engine.sharing.making.recipe import Plan
from clues_engine.sharing.placer import Placer
from clues_engine.sharing.surroundings import Surroundings
from clues_engine.sharing.view import View

_LONGEST_LAG_S = 600


@contextmanager
def prepared(
    around: Surroundings,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    tell: Callable[[str], None],
    *,
    requirement: str,
    hosts: str | Iterable[str] | None,
    lag_s: float,
    timeout_s: float | None,
    verbose: bool = False,
) -> Iterator[Launch]:
    if isinstance(arguments, str):
        raise InputError("give make's arguments as a list of words")
    if not 0 <= lag_s <= _LONGEST_LAG_S:
        raise InputError(f"the file system's lag cannot be {lag_s:g} s: it is from 0 to {_LONGEST_LAG_S}")
    view = View(around)
    ask, members = view.ask(requirement), view.members(hosts)
    argv = [find_program(("make", "gmake"), "GNU make", environment), *arguments]
    if runs_no_recipes(arguments):
        yield Launch(argv, environment)
        return
    _check(view, ask, members, tell, timeout_s)
    names = None if hosts is None else tuple(each.name for each in members)
    plan = Plan(requirement=requirement, hosts=names, timeout_s=timeout_s, verbose=verbose)
    with private_folder(around) as folder:
        ours, hook = files(__package__), folder.path / "hook.mk"
        hook.write_bytes((ours / hook.name).read_bytes())
        folder.add_program("wrapper", (ours / "wrapper.py").read_text(encoding="utf-8"))
        (folder.path / "plan").write_bytes(msgspec.json.encode(plan))
        (folder.path / "lag").write_text(str(lag_s), encoding="ascii")
        (folder.path / "made").touch()
        (folder.path / "hosts").mkdir()
        # An outer build's hook would wrap our wrapper.
        theirs = [each for each in environment.get("MAKEFILES", "").split() if not _is_hook(each)]
        yield Launch(argv, {**environment, "MAKEFILES": " ".join([*theirs, str(hook)])}, (folder.keeper,))


def _is_hook(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return name == "hook.mk" and folder.rpartition("/")[2].startswith("clues-")


def _check(view: View, ask: Ask, members: list[Member], tell: Callable[[str], None], timeout_s: float | None) -> None:
    """That some host qualifies. One that sleeps is left asleep, as there may be nothing to make."""
    view.refresh()
    hosts = [view.seen(each, may_wake=True) for each in members]
    if not isinstance(choose(ask, hosts, view.licences, NO_BOOKINGS), Claim):
        Placer(view, ask, members, tell).place(None, waits=False, timeout_s=timeout_s).holding.close()

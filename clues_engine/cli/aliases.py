"""aliases, and the command that they call."""

import os
import shlex
import sys
from pathlib import Path

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, warn
from clues_engine.model.errors import InputError

_MARK = "# Made by `clues aliases`, which may replace or remove it."
_LONGEST_SHEBANG_BYTES = 127


@click.command()
@click.argument("folder", type=options.FOLDER)
@click.option("-i", "--inventory", "inventories", metavar="PATH", multiple=True, help="Build this inventory in.")
@click.option("--public-dir", type=click.Path(path_type=Path), help="Build the site's clues_public_dir in.")
@click.option("--remove", is_flag=True, help="Take them away again.")
def aliases(folder: Path, inventories: tuple[str, ...], public_dir: Path | None, remove: bool) -> None:
    """Create lshosts, lsload, lsrun, lsgrun, lsmake and lstcsh in a folder."""
    import shutil

    from clues_engine.sharing.lsf_flags import NAMES

    paths = [folder / name for name in NAMES]
    foreign = [path for path in paths if os.path.lexists(path) and not _is_ours(path)]
    if remove:
        ours = list(filter(_is_ours, paths))
        for path in ours:
            path.unlink()
        warn(f"{path} was not made by CLUES, and stays" for path in foreign)
        return say([f"removed {path}" for path in ours] or [f"{folder} holds no aliases"])
    if foreign:
        names = ", ".join(path.name for path in foreign)
        raise InputError(f"{folder} holds {names}, which CLUES did not make; nothing was written; name another folder")
    site = _site_options(inventories, public_dir)
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        _write(path, _script(path.name, site))
        say([f"created {path}"])
    others = (Path(found) for name in NAMES for each in os.get_exec_path() if (found := shutil.which(name, path=each)))
    if other := next((each for each in others if not _is_ours(each.resolve())), None):
        warn([f"your PATH also leads to {other}; the first folder on it wins"])
    return None


def _is_ours(path: Path) -> bool:
    try:
        if path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(512).split(b"\n")[1:2] == [_MARK.encode()]
    except OSError:
        return False


def _site_options(inventories: tuple[str, ...], public_dir: Path | None) -> list[str]:
    if inventories and public_dir:
        raise InputError("give -i or --public-dir, and not both")
    words = []
    for option, name in (
        [("--public-dir", str(public_dir))] if public_dir else [("--inventory", i) for i in inventories]
    ):
        path = Path(name).expanduser().absolute()
        if not path.exists() and (public_dir or "," not in name):
            raise InputError(f"there is no {path}")
        words.append(f"{option}={path if path.exists() else name}")
    return words


def _script(name: str, site: list[str]) -> bytes:
    """In Python where it can be, as /bin/sh may drop variables such as bash's exported functions."""
    arguments, first = ["as-lsf", name, *site, "--"], f"#!{sys.executable} -P"
    if len(first.split()) == 2 and len(os.fsencode(first)) <= _LONGEST_SHEBANG_BYTES and first.isascii():
        body = f"import sys\nfrom clues_engine.cli import main\nsys.exit(main({arguments!a} + sys.argv[1:]))"
    else:
        first, body = "#!/bin/sh", f'exec {shlex.join([sys.executable, "-P", "-m", "clues_engine", *arguments])} "$@"'
    return os.fsencode(f"{first}\n{_MARK}\n{body}\n")


def _write(path: Path, content: bytes) -> None:
    """A file that has appeared since we looked is not written over."""
    if _is_ours(path):
        path.unlink()
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777), "wb") as file:
        file.write(content)


@click.command("as-lsf", hidden=True, context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED)
@click.pass_context
def as_lsf(context: click.Context, words: tuple[str, ...]) -> object:
    """NAME [SITE'S OPTIONS] -- [LSF'S ARGUMENTS]. Aliases that earlier releases made call it so."""
    from clues_engine.sharing.lsf_flags import NAMES, translated

    if words[0] not in NAMES or "--" not in words:
        raise InputError("this command is for the aliases; make them again with `clues aliases`")
    split = words.index("--")
    name, *arguments = translated(words[0], words[split + 1 :])
    group = context.find_root().command
    assert isinstance(group, click.Group)
    command, line = group.commands[name], [*words[1:split], *arguments]
    return command.main(line, prog_name=words[0], standalone_mode=False, **group.context_settings)


COMMANDS = (aliases, as_lsf)

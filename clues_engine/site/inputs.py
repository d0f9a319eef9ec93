"""The files behind an inventory: which they are, whether they can be read, and whether they tell the whole story."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from clues_engine.model.errors import InputError
from clues_engine.site.fingerprint import walk

_VARIABLES = ("group_vars", "host_vars")
_PLUGIN = re.compile(rb"""(^|^\xef\xbb\xbf|[{,])\s*["']?plugin["']?\s*:""", re.MULTILINE)


def inventory_paths(sources: Sequence[str]) -> list[Path]:
    """The sources that are files or folders, and not lists of hosts."""
    paths = [Path(each) for each in sources if "," not in each or os.path.exists(each)]  # noqa: PTH110
    for path in paths:
        try:
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"there is no inventory at {path}; name one with -i, or draft one with `clues init`"
            ) from None
        except OSError as error:
            raise InputError(f"the inventory {path} cannot be read: {error.strerror}; mend its permissions") from None
        if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
            raise InputError(f"the inventory {path} is a pipe or a device, but is read many times; save it to a file")
    return paths


def roots(paths: Sequence[Path]) -> list[str]:
    """The sources and the folders of variables beside them, whether or not those exist yet."""
    beside = [path.parent / folder for path in paths if path.is_file() for folder in _VARIABLES]
    return list(dict.fromkeys(map(str, [*paths, *beside])))


def refuse_unreadable(paths: Sequence[Path]) -> None:
    """Ansible passes over variables that it cannot reach without a word, and clues_dry_run may be among them."""
    folders = [(path if path.is_dir() else path.parent) / folder for path in paths for folder in _VARIABLES]
    for folder in filter(os.path.lexists, folders):
        for path, status in walk(str(folder)):
            if not status:
                raise InputError(f"{path} is a broken link, or this user may not read it; mend or remove it")


def any_dynamic(paths: Sequence[Path]) -> bool:
    """Whether a source is a script or a plugin's settings. An encrypted one might be."""
    for file in _source_files(paths):
        content = file.read_bytes()
        if os.access(file, os.X_OK) or content.startswith(b"$ANSIBLE_VAULT") or _PLUGIN.search(content):
            return True
    return False


def _source_files(paths: Sequence[Path]) -> Iterator[Path]:
    for source in paths:
        for path, status in walk(str(source)):
            holds_variables = any(f"/{folder}/" in path[len(str(source)) :] for folder in _VARIABLES)
            if status and stat.S_ISREG(status.st_mode) and not holds_variables and os.access(path, os.R_OK):
                yield Path(path)


def config_files() -> list[str]:
    """Everywhere that Ansible looks for ansible.cfg."""
    places = ["ansible.cfg", "~/.ansible.cfg", "/etc/ansible/ansible.cfg"]
    if chosen := os.environ.get("ANSIBLE_CONFIG"):
        chosen = _expanded(chosen)
        places.append(f"{chosen}/ansible.cfg" if os.path.isdir(chosen) else chosen)  # noqa: PTH112
    return [_expanded(place) for place in places]


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))  # noqa: PTH111  (pathlib raises where there is no home)


def environment_names(config_file: str | None) -> tuple[str, ...]:
    """The variables that Ansible expands in its settings, as in ``inventory = $SITE/hosts``."""
    texts = [value for name, value in os.environ.items() if name.startswith("ANSIBLE_")]
    texts += [Path(config_file).read_text(errors="replace")] if config_file else []
    return tuple(sorted(set(re.findall(r"\$\{?(\w+)", "\n".join(texts)))))

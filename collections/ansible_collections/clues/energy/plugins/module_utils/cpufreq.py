"""Capping the CPUs' frequency through cpufreq, and lifting the cap. It runs in the prolog, without Ansible."""

from __future__ import annotations

import fcntl
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PROGRAM = "/usr/local/sbin/clues-frequency"
STATE_DIR = "/run/clues-frequency"
NO_CPUFREQ = "this node has no cpufreq, so it runs at full speed"

_MIN, _MAX = "scaling_min_freq", "scaling_max_freq"
_LOCK_WAIT_S = 8
# ACPI marks its turbo state as 1 MHz above the nominal one.
_TOLERANCE_KHZ = 1000


class FrequencyError(Exception):
    pass


class Cpus:
    """What was there before is saved under ``state_dir`` first. A boot loses both that and the cap."""

    def __init__(self, sysfs_root: str, state_dir: str) -> None:
        self._root = Path(sysfs_root, "devices/system/cpu/cpufreq")
        self._state_dir = Path(state_dir)
        # A policy whose CPUs are all offline can be neither read nor written.
        self.policies = sorted(path for path in self._root.glob("policy[0-9]*") if _khz(path / _MAX))

    def limit_mhz(self) -> int | None:
        return max((_khz(policy / _MAX) // 1000 for policy in self.policies), default=None)

    def full_speed_mhz(self) -> int | None:
        """The limit, but for any cap of ours."""
        saved = self._saved()
        limits = (saved[each.name][1] if each.name in saved else _khz(each / _MAX) for each in self.policies)
        return max((khz // 1000 for khz in limits), default=None)

    def check(self, frequencies: Iterable[int]) -> None:
        for mhz in frequencies:
            for policy in self.policies:
                _offered(policy, mhz)

    def changes(self, mhz: int | None) -> dict[Path, tuple[int, int]]:
        """Each policy's least and greatest kHz, where they must change. None is full speed."""
        saved, found = self._saved(), {}
        for policy in self.policies:
            now = _bounds(policy)
            least, most = saved.get(policy.name, now)
            if mhz is not None:
                # A site's own cap is never raised.
                most = min(most, _offered(policy, mhz))
            if (wanted := (min(least, most), most)) != now:
                found[policy] = wanted
        return found

    def cap(self, mhz: int) -> None:
        """All CPUs or none. The caller holds the lock."""
        changes = self.changes(mhz)
        self._save({policy.name: _bounds(policy) for policy in changes} | self._saved())
        try:
            for policy, bounds in changes.items():
                _set(policy, *bounds)
        except OSError as error:
            self.restore()
            raise FrequencyError(f"cannot set {mhz} MHz: {error}") from None

    def restore(self) -> None:
        """What cannot be restored stays saved, for the next time. The caller holds the lock."""
        left, problem = {}, None
        for name, bounds in (saved := self._saved()).items():
            try:
                _set(self._root / name, *bounds)
            except OSError as error:
                left[name], problem = bounds, error
        if saved:
            self._save(left)
        if problem:
            raise FrequencyError(f"cannot restore the frequency: {problem}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._check_owner()
        give_up_at = time.monotonic() + _LOCK_WAIT_S
        with (self._state_dir / "lock").open("w") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > give_up_at:
                        raise FrequencyError(f"another process holds {lock.name}") from None
                    time.sleep(0.05)
            yield

    def _check_owner(self) -> None:
        status = self._state_dir.lstat()
        if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o022:
            raise FrequencyError(f"{self._state_dir} must be a folder that only this account can write")

    def _saved(self) -> dict[str, tuple[int, int]]:
        try:
            self._check_owner()
            found = json.loads((self._state_dir / "saved.json").read_text())
            return {Path(name).name: (int(least), int(most)) for name, (least, most) in found.items()}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, AttributeError):
            # With the record damaged, the hardware's own range is the best that is known.
            return {policy.name: _bounds(policy, "cpuinfo") for policy in self.policies}

    def _save(self, saved: dict[str, tuple[int, int]]) -> None:
        draft = self._state_dir / "saved.new"
        draft.write_text(json.dumps(saved))
        draft.replace(draft.with_suffix(".json"))


def _words(path: Path) -> list[int]:
    try:
        return [int(word) for word in path.read_text().split()]
    except (OSError, ValueError):
        return []


def _khz(path: Path) -> int:
    return next(iter(_words(path)), 0)


def _bounds(policy: Path, kind: str = "scaling") -> tuple[int, int]:
    return _khz(policy / f"{kind}_min_freq"), _khz(policy / f"{kind}_max_freq")


def _offered(policy: Path, mhz: int) -> int:
    """In kHz. Drivers with no table, such as intel_pstate, take any value in their range."""
    least, most = _bounds(policy, "cpuinfo")
    if table := _words(policy / "scaling_available_frequencies"):
        nearest = min([*table, most], key=lambda khz: abs(khz - 1000 * mhz))
        if abs(nearest - 1000 * mhz) <= _TOLERANCE_KHZ:
            return nearest
        has = ", ".join(str(khz // 1000) for khz in sorted({*table, most} - {0}, reverse=True))
    elif least <= 1000 * mhz <= most:
        return 1000 * mhz
    else:
        has = f"{least // 1000} to {most // 1000}"
    raise FrequencyError(f"this node has no frequency of {mhz} MHz; it has {has}")


def _set(policy: Path, least: int, most: int) -> None:
    # Older kernels refuse a minimum above the maximum.
    order = ((_MAX, most), (_MIN, least)) if most >= _khz(policy / _MIN) else ((_MIN, least), (_MAX, most))
    for name, khz in order:
        (policy / name).write_text(f"{khz}\n")

"""The cell's configuration, from any of qconf's replies, one after another."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clues_engine.lrms.output import Output
from clues_engine.lrms.sge.values import number

# The key that starts each kind of record. We write the one that starts with `release`.
_STARTS = {"qname": "queue", "pe_name": "pe", "group_name": "group", "name": "userset"}
_STARTS |= {"release": "cell", "#global:": "cell", "algorithm": "cell"}
START = re.compile(r"\s*(#global:|#name\s+shortcut|\{\s+name\s|(qname|pe_name|group_name|name|release|algorithm) )")
_OVERRIDE = re.compile(r"\[([^=\[\]]+)=([^\]]*)\]")
_COMPLEX_COLUMNS = 7
_SWEEP_S = 15  # how often qmaster looks for hosts that it has not heard from


class Complex(NamedTuple):
    """The definition of a resource."""

    type: str
    relation: str
    is_forced: bool = False
    consumed: str = "NO"  # or for each slot (YES), JOB or HOST
    default: str = "0"


def words(value: str) -> list[str]:
    return [] if value.upper() == "NONE" else value.replace(",", " ").split()


class Config:
    def __init__(self, outputs: Iterable[Output] = ()) -> None:
        self.complexes: dict[str, Complex] = {}
        self.quotas: list[list[str]] = []  # the rules of each enabled resource quota set
        self._records: dict[str, dict[str, dict[str, str]]] = {kind: {} for kind in _STARTS.values()}
        self.queues, self.environments = self._records["queue"], self._records["pe"]
        self.cell = self._records["cell"][""] = {}
        self._members: dict[str, frozenset[str]] = {}
        self._settings: dict[tuple[str, str], tuple[str, dict[str, str], list[tuple[str, str]]]] = {}
        for output in outputs:
            self._read(output)
        self._usersets = {name: words(each.get("entries", "")) for name, each in self._records["userset"].items()}

    def _read(self, output: Output) -> None:
        if not (text := output.text()).endswith("\n"):
            raise output.garbled("its last line is cut short")
        record: dict[str, str] = {}
        rules: list[str] | None = None
        in_table = False
        for line in re.sub(r"\\\n\s*", "", text).split("\n"):
            key, _, value = line.strip().replace("\t", " ").partition(" ")
            value = value.strip()
            if key == "{":
                rules = []
            elif rules is not None:
                if key == "}":
                    self.quotas += [rules] if record.pop("enabled", "").upper() in ("TRUE", "1") else []
                    rules = None
                elif key == "limit":
                    rules.append(value)
                elif key == "enabled":
                    record = {key: value}
            elif key == "#name":
                in_table = True
            elif in_table and len(columns := line.split()) >= _COMPLEX_COLUMNS and not key.startswith("#"):
                self.complexes[key] = Complex(columns[2], columns[3], columns[4] == "FORCED", *columns[5:7])
            elif key in _STARTS:
                kind, in_table = _STARTS[key], False
                record = self._records[kind].setdefault("" if kind == "cell" else value, {})
                record[key] = value
            elif key:
                record[key] = value
        if cut := [name for name, queue in self.queues.items() if "h_vmem" not in queue]:
            raise output.garbled(f"the queue {cut[0]} is cut short")

    def limit(self, key: str) -> int:
        """One of the cell's counts or times. 0 is none."""
        return int(min(number(self.cell.get(key, "")) or 0, 1 << 40))

    def notice_s(self) -> float:
        return max(self.limit("max_unheard") or 300, 3 * (self.limit("load_report_time") or 40)) + _SWEEP_S

    @property
    def groups(self) -> Iterable[str]:
        return self._records["group"]

    def hosts_in(self, hostlist: str) -> frozenset[str]:
        """Of a list of hosts and host groups, in lower case."""
        if hostlist not in self._members:
            seen, left = set(), words(hostlist)
            while left:
                if (name := left.pop()) not in seen:
                    seen.add(name)
                    left += words(self._records["group"].get(name, {}).get("hostlist", ""))
            self._members[hostlist] = frozenset(name.lower() for name in seen if not name.startswith("@"))
        return self._members[hostlist]

    def setting(self, queue: str, key: str, host: str) -> str:
        """A host's own value comes before its group's, and that before the queue's."""
        if (queue, key) not in self._settings:
            value = self.queues[queue].get(key, "NONE")
            overrides = _OVERRIDE.findall(value)
            by_host = {name.lower(): each for name, each in overrides}
            by_group = [each for each in overrides if each[0].startswith("@")]
            self._settings[queue, key] = value.partition("[")[0].rstrip(", "), by_host, by_group
        usual, by_host, by_group = self._settings[queue, key]
        if (host := host.lower()) in by_host:
            return by_host[host]
        return next((each for group, each in by_group if host in self.hosts_in(group)), usual)

    def mentioned(self, *keys: str) -> set[str]:
        """All names that these settings of the queues hold, on any host."""
        values = (queue.get(key, "") for queue in self.queues.values() for key in keys)
        parts = (
            part for value in values for part in (value.partition("[")[0], *dict(_OVERRIDE.findall(value)).values())
        )
        return {name for part in parts for name in words(part.strip(", "))}

    def is_member(self, user: str, userset: str) -> bool | None:
        """None if we cannot tell: the set is unknown, or holds Unix groups."""
        if (entries := self._usersets.get(userset)) is None:
            return None
        return user in entries or (None if any(entry.startswith("@") for entry in entries) else False)

"""`scontrol show config`: the few settings that change how a snapshot is read."""

import re

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm.values import number, word, words

_SETTING = re.compile(r"^[ \t]*(\w[\w\[\]]*)[ \t]*=[ \t]*([^\r\n]*)", re.MULTILINE)
_HEAD_KEY = re.compile(
    r"(?:SlurmctldHost|SlurmctldAddr|ControlMachine|ControlAddr|BackupController|BackupAddr)\d*(?:\[\d+\])?"
)
_SECRET_NAME = r"\w*(?:pass|pwd|secret|token|credential|(?<!wc)key)\w*"
_SECRETS = (
    rf"(?im)^([ \t]*{_SECRET_NAME}[ \t]*= )(?!\(null\)).+",
    rf"(?i)(\b{_SECRET_NAME}=)[^,&\s]+",
    r"(://)[^/\s]+(?=@)",
)


class Config:
    """With no text, Slurm's defaults."""

    def __init__(self, text: str | None = None) -> None:
        # The plugins' sections follow slurm.conf's, and must not override it.
        self._settings = {key: word(value.strip()) for key, value in reversed(_SETTING.findall(text or ""))}
        for key in ("PrivateData", "SelectType", "SlurmdTimeout"):
            if text is not None and key not in self._settings:
                raise Garbled(f"the configuration is cut short: it has no {key}")

    def get(self, key: str) -> str:
        return self._settings.get(key, "")

    def has_script(self, key: str) -> bool:
        """Newer releases number their prologs and epilogs."""
        return bool(self.get(key) or self.get(f"{key}[0]"))

    @property
    def version(self) -> str:
        return self.get("SLURM_VERSION")

    @property
    def release(self) -> tuple[int, ...]:
        """(22, 5) for 22.05.8; empty if not known."""
        return tuple(int(part) for part in re.findall(r"\d{1,9}", self.version)[:2])

    @property
    def head_nodes(self) -> tuple[str, ...]:
        values = [value for key, value in reversed(self._settings.items()) if _HEAD_KEY.fullmatch(key)]
        return tuple(dict.fromkeys(name for value in values for name in re.findall(r"[^\s(),]+", value)))

    @property
    def notice_s(self) -> float | None:
        return number((self.get("SlurmdTimeout") or "300").split()[0]) or None

    @property
    def whole_nodes(self) -> bool:
        return self.get("SelectType") == "select/linear"

    @property
    def counts_memory(self) -> bool:
        return "SelectType" not in self._settings or "MEMORY" in self.get("SelectTypeParameters").upper()

    @property
    def whole_cores(self) -> bool:
        return not {"CR_CPU", "CR_CPU_MEMORY"} & set(words(self.get("SelectTypeParameters").upper()))

    @property
    def private(self) -> list[str]:
        """What PrivateData hides from ordinary accounts, of the things that we read."""
        hidden = words(self.get("PrivateData").lower())
        return [kind for kind in ("jobs", "nodes", "partitions", "reservations") if kind in hidden]

    @property
    def slurm_uid(self) -> int | None:
        match = re.search(r"\((\d{1,10})\)", self.get("SlurmUser"))
        return int(match[1]) if match else None


def mask_secrets(text: str) -> str:
    for pattern in _SECRETS:
        text = re.sub(pattern, r"\1********", text)
    return text

"""The settings for task graphs."""

import re

from clues_engine.site import values
from clues_engine.site.amounts import rate
from clues_engine.site.setting import Scope, Setting


def brief_duration(value: object) -> float:
    if found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(ms|us)", str(value).strip()):
        return float(found[1]) / (1e3 if found[2] == "ms" else 1e6)
    # YAML reads 0.00005 as a number, which Python writes with an exponent.
    return values.duration(f"{value:f}" if isinstance(value, float) else value)


GRAPHS = {
    "clues_cluster_bandwidth": Setting(
        Scope.SITE, rate, "125MB/s", "How fast a [task's](graphs.md) data reaches another host of its `clues_cluster`."
    ),
    "clues_cluster_latency": Setting(Scope.SITE, brief_duration, "0.1ms", "What each such transfer takes besides."),
    "clues_intercluster_bandwidth": Setting(Scope.SITE, rate, "12.5MB/s", "How fast it reaches another cluster."),
    "clues_intercluster_latency": Setting(Scope.SITE, brief_duration, "5ms", "What each such transfer takes besides."),
}

"""A cpufreq tree of plain files, in place of /sys."""

_POLICIES = "devices/system/cpu/cpufreq"


def make_cpus(root, table=(2300, 1900, 1500), least=1500, most=2300):
    """With no table, it is laid out as intel_pstate does."""
    for number in range(2):
        policy = root / _POLICIES / f"policy{number}"
        policy.mkdir(parents=True)
        files = {"cpuinfo_min_freq": [1500], "cpuinfo_max_freq": [2300], "scaling_available_frequencies": table}
        for name, values in (files | {"scaling_min_freq": [least], "scaling_max_freq": [most]}).items():
            if values:
                (policy / name).write_text(" ".join(str(1000 * mhz) for mhz in values) + "\n")
    return root


def limits(root, bound="max"):
    return {int(path.read_text()) // 1000 for path in root.glob(f"{_POLICIES}/*/scaling_{bound}_freq")}

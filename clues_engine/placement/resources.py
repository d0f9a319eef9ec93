"""The resources that LSF's requirement strings know by name. Sizes are in MB."""

# For these a higher value is a busier host.
BUSYNESS = ("r15s", "r1m", "r15m", "ut", "pg", "io", "ls")
LOAD_INDICES = (*BUSYNESS, "it", "tmp", "swp", "mem")
TEXTS = ("type", "model", "hname")
STATIC = (*TEXTS, "cpuf", "server", "ncpus", "ndisks", "maxmem", "maxswp", "maxtmp")
ALIASES = {"swap": "swp", "idle": "it", "login": "ls", "logins": "ls", "cpu": "r1m"}

MEGABYTES = {"K": 1 / 1024, "M": 1.0, "G": 1024.0, "T": 1024.0**2, "P": 1024.0**3, "E": 1024.0**4}

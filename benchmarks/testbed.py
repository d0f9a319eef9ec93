"""The testbed of the Lévy search paper, simulated: 450 desktops in clusters of 5, 10 and 20, and 10 servers.

The paper gives no costs and no share of idle hosts, so these are ours.
"""

from clues_engine.placement.search import Search

SIZES = [5] * 18 + [10] * 16 + [20] * 10 + [10]
PROBE_S, JUMP_S = 10, 20
IDLE_SHARE, IDLE_IN_A_CLUMP = 0.3, 0.9


def testbed(chance, *, clumped):
    """Each host's cluster, and the hosts that are idle. Clumped, three clusters in ten are nearly all idle."""
    sizes, clusters, idle = chance.sample(SIZES, len(SIZES)), [], set()
    elsewhere = IDLE_SHARE * (1 - IDLE_IN_A_CLUMP) / (1 - IDLE_SHARE)
    for number, size in enumerate(sizes):
        share = (IDLE_IN_A_CLUMP if chance.random() < IDLE_SHARE else elsewhere) if clumped else IDLE_SHARE
        idle |= {len(clusters) + host for host in range(size) if chance.random() < share}
        clusters += [f"c{number}"] * size
    return clusters, idle


def finds(clusters, idle, strategy, start, chance, *, exponent, jump_s=JUMP_S):
    """Every host as one agent probes it: when, which, and whether it is idle."""
    search, clock_s, cluster = Search(clusters, strategy, exponent, start, chance.random), 0, clusters[start]
    for host in iter(search.next, None):
        clock_s += PROBE_S + (jump_s if clusters[host] != cluster else 0)
        cluster = clusters[host]
        if host in idle:
            search.found_idle(host)
        yield clock_s, host, host in idle

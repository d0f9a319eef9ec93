"""Good input, for the fuzzer to spoil. That of the connectors comes from their doubles."""

REQUIREMENTS = [
    "select[maxmem>64G && (gpu || type==local) && !defined(x) && 2*ut/3<1] order[r1m:-mem] same[model]",
    "rusage[mem=8G:duration=10:decay=1,tmp=5 || mem=1] span[ptile=4] affinity[core(1)]",
    "r15m=1.5:mem=20:-x",
    "2*{select[mem>1] span[hosts=1]} + 4*{select[hname=='n1']}",
]
NODE_SETS = ["n[001-016,20],gpu1", "r[1-2]n[01-03]", "n1,n2,n03,m1x2,m1x3,7,08"]
SETTINGS = [
    *("1h30m", "1-02:03:04", "2.5", "12G", "95W", "16Mbit/s", "230g", "30%", "2.4GHz", "true", "ES-VC", "EUR"),
    *("Europe/Madrid", "10.9.0.1:623", "https://bmc1:443/redfish/v1/Systems/1", "02:c1:0e:50:00:01", "store:/images"),
    *("postgresql://clues:pw@db:5432/clues?sslmode=require", "sqlite:////var/lib/clues/state.db", "ssh -p 22 'a b'"),
    *("{Mon-Fri 08:00-20:00: 0.25, Sat-Sun: 0.1}", "{scratch: 500G, model: epyc}", "{2400: 190, 1200: 130}"),
    *("[10, 18, 24]", "[[10, 0.5], [100, 1]]", "a=1,b=2", "[2027-03-13 09:00-14:00]", "[slurm, sge]"),
]
# clues_lend, clues_lend_also, clues_lend_except and clues_timezone, one to a line.
CALENDARS = [
    "19:00-07:00, Sat-Sun\n2027-01-20 13:00 .. 2027-01-22 07:00\n2027-01-16 09:00-14:00\nEurope/Madrid",
    "Mon-Fri 22:00-24:00\n2027-01-18; 2027-02-01 to 2027-02-03\n\nUTC",
]
CLASS_ADS = [
    'TARGET.Memory >= 2 * 1024 && (Name =?= "n1" || isUndefined(X)) ? 7 % 2 : -1.5e3 / 4',
    'ifThenElse(regexp("^n", Name, "i"), substr(Name, 1, 2), strcat("a", 1)) == toLower("B")',
    'member(1, {1, 2}[0]) || [a = 1; b = a << 2].b > int("3") || stringListMember("a", "a,b") || pow(2, 3)',
    "floor(2.5) + ceiling(1.5) + round(0.5) + real(3) + quantize(5, 2) + size(Name) + max({1, 2}) + time()",
    'MyType = "Machine"\nMachine = "n1"\nCpus = 4\nStart = Cpus > 1\n',
]
OPENNEBULA = ['!(ID = 3 | HYPERVISOR = "kv*") & FREE_CPU > 1.5 & CURRENT_VMS != 7 & NAME @> "a"']
SWF = [
    "; MaxNodes: 4\n; MaxProcs: 16\n; UnixStartTime: 1700000000\n; TimeZoneString: Europe/Madrid\n; TimeZone: 3600\n"
    "1 0 5 60 4 -1 -1 4 900 -1 1 1 1 -1 1 -1 -1 -1\n2 100 0 30.5 8 -1 -1 8 60 -1 0 1 1 -1 2 1 -1 -1\n"
]
SACCT = [
    "JobID|Submit|Start|End|NNodes|NCPUS|Timelimit|Partition|State\n"
    "7_1|2026-01-05T10:00:00|2026-01-05T10:01:00|2026-01-05T11:00:00|2|1K|1-00:00:00|batch|COMPLETED\n",
    'JobIDRaw,Submit,ElapsedRaw,AllocCPUS,TimelimitRaw,JobName\n8,1767607200,60,4,30,"a,b"\n',
]
POWER_MODELS = [
    "busy_watts: 190 W\nidle_watts: 95\noff_watts: 9.75\nboot_watts: 125\nstop_watts: 100\n"
    "boot_time: 2m30s\nstop_time: 6s\n"
]
GRAPHS = [
    "defaults: &d {time: 2m}\ntasks:\n  - {id: a, command: split x, outputs: {part: 200M}}\n"
    "  - {<<: *d, id: b, command: [sort, 1], inputs: part}\n  - {id: c, times: {p1: 13}, needs: {a: 18, b: 1G}}\n",
    '{"workflow": {"specification": {"tasks": [{"id": "a", "children": ["b"], "outputFiles": ["f"]}, '
    '{"id": "b", "parents": ["a"], "inputFiles": ["f"]}], "files": [{"id": "f", "sizeInBytes": 5}]}, "execution": '
    '{"tasks": [{"id": "a", "runtimeInSeconds": 1.5, "coreCount": 2, "command": {"program": "x", "arguments": [1]}}, '
    '{"id": "b", "runtimeInSeconds": 2}]}}}',
]
PROBLEMS = [
    '{"deadline_s": 300, "aggregate_mb_s": [10, 18], "size_factors": [[10, 0.5]], "link_mb_s": {"w1": 5}, '
    '"jobs": [{"id": 1, "size_mb": 100, "unsaved_cpu_s": 3600, "host": "w1"}]}'
]
REQUEST = {"id": "a", "seconds": 600, "cpus": 2, "memory_mb": 100, "nodes": 2, "requirement": "maxmem>1 span[ptile=2]"}
CLAIM = {"aim": "wake", "hosts": ["n2"], "holds": [{"resource": "mem", "amount": 5, "host": "n1", "duration_s": 60}]}

"""Small cells, written as Grid Engine prints them, and what a pass makes of them."""

import json

from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.merge import merge
from clues_engine.lrms.output import Output
from clues_engine.lrms.sge import understand
from clues_engine.model.plan import Moment, Orders
from clues_engine.model.state import State
from clues_engine.power.decide import decide
from tests import builders

NOW = builders.NOW
COMPLEXES = """\
#name  shortcut type relop requestable consumable default urgency
arch a RESTRING == YES NO NONE 0
gpu gpu INT <= YES YES 0 0
scratch scratch INT <= YES JOB 0 0
cad cad INT <= YES JOB 0 0
h_vmem h_vmem MEMORY <= YES YES 0 0
h_rt h_rt TIME <= YES NO 0:0:0 0
alone alone BOOL EXCL YES YES 0 0
special special BOOL == FORCED NO 0 0
"""
RULES = {"smp": "$pe_slots", "mpi": "$fill_up", "pairs": "2"}
ENVIRONMENTS = "".join(f"pe_name {name}\nslots 999\nallocation_rule {rule}\n" for name, rule in RULES.items())


def queue(name="all.q", **settings):
    usual = {"qtype": "BATCH", "pe_list": "smp mpi pairs", "h_rt": "INFINITY", "h_vmem": "INFINITY"}
    return f"qname {name}\n" + "".join(f"{key} {value}\n" for key, value in (usual | settings).items())


def host(name, queues=None, used=0, slots=4, processors=4, **resources):
    """`queues` maps each to its letters; by default the host is off. A resource is written as "hc:2"."""
    body = f"<hostvalue name='num_proc'>{processors}</hostvalue>"
    for key, value in resources.items():
        body += f"<resourcevalue name='{key}' dominance='{value[:2]}'>{value[3:]}</resourcevalue>"
    for each, letters in ({"all.q": "du"} if queues is None else queues).items():
        values = {"slots": slots, "slots_used": used, "state_string": letters}
        cells = "".join(f"<queuevalue name='{key}'>{value}</queuevalue>" for key, value in values.items())
        body += f"<queue name='{each}'>{cells}</queue>"
    return f"<host name='{name}'>{body}</host>"


def job(number=1, state="qw", on="", pe=None, q=(), masterq=(), tasks="", user="alice", slots=1, more="", **asked):
    fields = {"JB_job_number": number, "JB_owner": user, "state": state, "queue_name": on, "slots": slots}
    body = "".join(f"<{tag}>{value}</{tag}>" for tag, value in (fields | {"tasks": tasks}).items()) + more
    body += f'<requested_pe name="{pe[0]}">{pe[1]}</requested_pe>' if pe else ""
    body += "".join(f'<hard_request name="{name}">{value}</hard_request>' for name, value in asked.items())
    body += "".join(f"<hard_req_queue>{each}</hard_req_queue>" for each in q)
    body += "".join(f"<master_hard_req_queue>{each}</master_hard_req_queue>" for each in masterq)
    return f"<job_list>{body}</job_list>"


def details(number, **fields):
    body = "".join(f"<JB_{tag}>{value}</JB_{tag}>" for tag, value in ({"job_number": number} | fields).items())
    return f"<detailed_job_info><djob_info><element>{body}</element></djob_info></detailed_job_info>"


def ours(*names, queues=("all.q",), **memo):
    return Scratch(dict.fromkeys(names, json.dumps({"disabled": queues, "reason": "clues: idle", **memo})))


def read_texts(*texts, memory=None):
    outputs = [Output(f"file {place}", text.encode()) for place, text in enumerate(texts, 1)]
    return understand(outputs, memory or Scratch(), NOW)


def read(hosts, jobs=(), *others, config=None, memory=None):
    listings = f"<qhost>{''.join(hosts)}</qhost>", f"<job_info><job_info>{''.join(jobs)}</job_info></job_info>"
    return read_texts((config or queue()) + ENVIRONMENTS + COMPLEXES, *listings, *others, memory=memory)


def plan(hosts, jobs, *others, config=None):
    """Whatever is disabled on n1 to n4, we disabled."""
    memory = ours("n1", "n2", "n3", "n4", queues=["all.q", "short.q"])
    view = read(hosts, jobs, *others, config=config, memory=memory)
    site = builders.site([node.name for node in view.nodes], managers=("sge",))
    return decide(site, merge(site.hosts, {"sge": view}, {}), State(), Moment(NOW), Orders())


def woken(*arguments, **options):
    return sorted(plan(*arguments, **options).wake)

"""Son of Grid Engine 8.1.9, with one queue and the parallel environment smp."""

from xml.sax.saxutils import escape

from tests.contract.cluster import BaseDouble, Refused

PROLOG = "<?xml version='1.0'?>\n"
CONFIG = """\
#global:
load_report_time             00:00:40
max_unheard                  00:05:00
max_aj_instances             2000

algorithm                         default
maxujobs                          0
qname                 all.q
hostlist              @allhosts
seq_no                0
qtype                 BATCH INTERACTIVE
pe_list               smp
user_lists            NONE
complex_values        NONE
initial_state         default
h_rt                  INFINITY
h_vmem                INFINITY
#name               shortcut   type      relop requestable consumable default  urgency
#--------------------------------------------------------------------------------------
h_rt                h_rt       TIME      <=    YES         NO         0:0:0    0
hostname            h          HOST      ==    YES         NO         NONE     0
mem_free            mf         MEMORY    <=    YES         NO         0        0
slots               s          INT       <=    YES         YES        1        1000
# >#< starts a comment but comments are not saved across edits --------
"""
ENVIRONMENT = "pe_name            smp\nslots              9999999\nallocation_rule    $pe_slots\n"
QCONF = {"-sss": "head\n", "-help": "SGE 8.1.9\n", "-sconf": CONFIG, "-shgrpl": "@allhosts\n", "-sm": "root\n"}
UNDEFINED = {"-srqs": "No resource quota set found", "-so": "no operator defined"}


def _escaped(text):
    return escape(text, {'"': "&quot;", "'": "&apos;"}).replace("&lt;", "%lt;")


def _letters(machine):
    return "X" * machine.odd + "d" * machine.closed + "u" * (not machine.up)


def _host(machine, tasks):
    load = "0.01" if machine.up else "-"
    figures = {"arch_string": "lx-amd64", "num_proc": machine.cpus, "load_avg": load}
    figures["mem_total"] = f"{machine.memory_mb / 1024:.1f}G"
    loads = {"arch": "lx-amd64", "num_proc": f"{machine.cpus:f}", "mem_total": f"{machine.memory_mb / 1024:.3f}G"}
    loads |= {"mem_free": loads["mem_total"], "load_avg": "0.010000"} if machine.up else {}
    queue = {"qtype_string": "BIP", "slots_used": sum(task.cpus for task in tasks), "slots": machine.cpus}
    queue |= {"slots_resv": 0, "state_string": _letters(machine)}
    return "".join(
        [
            f" <host name='{machine.name}'>\n",
            *(f"   <hostvalue name='{key}'>{value}</hostvalue>\n" for key, value in figures.items()),
            *(f"   <resourcevalue name='{key}' dominance='hl'>{each}</resourcevalue>\n" for key, each in loads.items()),
            " <queue name='all.q'>\n",
            *(f"   <queuevalue qname='all.q' name='{key}'>{value}</queuevalue>\n" for key, value in queue.items()),
            " </queue>\n </host>\n",
        ]
    )


def _job(task):
    time = "JAT_start_time" if task.node else "JB_submission_time"
    environment = f'      <requested_pe name="smp">{task.cpus}</requested_pe>\n' if task.cpus > 1 else ""
    return f"""\
    <job_list state="{"running" if task.node else "pending"}">
      <JB_job_number>{task.id}</JB_job_number>
      <JAT_prio>0.55500</JAT_prio>
      <JB_name>{_escaped(task.name)}</JB_name>
      <JB_owner>alice</JB_owner>
      <state>{"r" if task.node else "hqw" if task.held else "qw"}</state>
      <{time}>2026-01-05T10:00:00</{time}>
      <slots>{task.cpus}</slots>
      <full_job_name>{_escaped(task.name)}</full_job_name>
{environment}\
      <hard_request name="mem_free" resource_contribution="0.000000">{task.memory_mb}M</hard_request>
      <binding>NONE</binding>
    </job_list>
"""


def _instance(machine, tasks):
    state = f"      <state>{letters}</state>\n" if (letters := _letters(machine)) else ""
    return f"""\
    <Queue-List>
      <name>all.q@{machine.name}</name>
      <qtype>BIP</qtype>
      <slots_used>{sum(task.cpus for task in tasks)}</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>{machine.cpus}</slots_total>
      <arch>lx-amd64</arch>
{state}{"".join(map(_job, tasks))}\
    </Queue-List>
"""


def _detail(task):
    return f"""\
    <element>
      <JB_job_number>{task.id}</JB_job_number>
      <JB_ar>0</JB_ar>
      <JB_submission_time>1767607200</JB_submission_time>
      <JB_job_name>{_escaped(task.name)}</JB_job_name>
      <JB_env_list>
        <job_sublist>
          <VA_variable>TOKEN</VA_variable>
          <VA_value>s3cret</VA_value>
        </job_sublist>
      </JB_env_list>
      <JB_execution_time>0</JB_execution_time>
      <JB_ja_task_concurrency>0</JB_ja_task_concurrency>
    </element>
"""


class Double(BaseDouble):
    manager = "sge"
    programs = ("qconf", "qhost", "qmod", "qrstat", "qstat")

    def answer(self, argv, stdin):
        match argv:
            case ["qconf", option] if option in UNDEFINED:
                raise Refused(UNDEFINED[option])
            case ["qconf", "-sp", "smp", "-shgrp", "@allhosts"]:
                hosts = " \\\n         ".join(self.cluster.machines)
                return f"{ENVIRONMENT}group_name @allhosts\nhostlist {hosts}\n".encode()
            case ["qconf", option, *_]:
                return QCONF[option].encode()
            case ["qmod", "-d" | "-e" as option, *instances]:
                for instance in instances:
                    self.change(instance.removeprefix("all.q@"), closed=option == "-d")
                return b""
            case ["qrstat", "-u", "*", "-xml"]:
                return f"{PROLOG}<qrstat>\n</qrstat>\n".encode()
            case ["qhost", "-F", "-q", "-xml"]:
                return self.listing(f"{PROLOG}<qhost>\n <host name='global'>\n </host>\n{self._each(_host)}</qhost>\n")
            case ["qstat", "-u", "*", "-s", "prs", "-f", "-r", "-xml"]:
                waiting = "".join(_job(task) for task in self.cluster.tasks if not task.node)
                queues = f"  <queue_info>\n{self._each(_instance)}  </queue_info>\n"
                return self.listing(f"{PROLOG}<job_info>\n{queues}  <job_info>\n{waiting}  </job_info>\n</job_info>\n")
            case ["qstat", "-j", numbers, "-xml"]:
                wanted = set(map(int, numbers.split(",")))
                jobs = "".join(_detail(task) for task in self.cluster.tasks if task.id in wanted)
                body = f"  <djob_info>\n{jobs}  </djob_info>\n"
                return self.listing(f"{PROLOG}<detailed_job_info>\n{body}</detailed_job_info>\n")
        raise AssertionError(argv)

    def _each(self, render):
        return "".join(render(self.cluster.machines[name], tasks) for name, tasks in self.cluster.running().items())

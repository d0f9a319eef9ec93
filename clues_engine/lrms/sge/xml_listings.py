"""The XML of qhost, qstat and qrstat."""

import re
from xml.etree.ElementTree import Element, tostring

from clues_engine.lrms.output import Output
from clues_engine.lrms.sge.records import Booking, Detail, Entry, Host, Instance, Listing
from clues_engine.lrms.sge.values import number
from clues_engine.model.text import encoding_of

# qrstat prints these as their owner typed them, with no escapes.
_RAW_LINE = re.compile(rb"^[ \t]*<(name|account|message|resource|mail|checkpoint_name)[ >].*", re.MULTILINE)
# Older releases print tags that XML does not allow.
_BAD_TAG = re.compile(rb"<(/?)(?:JATASK:[^<>\n]*)?>")
_DETAIL_TAGS = {
    *("JB_job_number", "JB_ar", "JB_submission_time", "JB_execution_time", "JB_owner", "JB_project", "JB_account"),
    *("JB_ja_task_concurrency", "JB_ja_structure", "JB_pe", "JB_pe_range", "JB_hard_resource_list"),
    *("JB_hard_queue_list", "JB_master_hard_queue_list"),
}
_HELD, _FAILED = 0x10, 0x8000  # bits of a task's status and state
_TOO_EARLY = "execution time not reached"
_LATEST_S = 1e11  # Univa's times are in milliseconds


def read_xml(output: Output) -> Listing:
    root, listing = _root(output), Listing(output)
    match root.tag:
        case "qhost":
            _read_hosts(root, listing)
        case "job_info":
            _read_queues(root, listing)
        case "detailed_job_info" | "unknown_jobs":
            _read_details(root, listing)
        case "qrstat":
            listing.bookings = {_text(each, "id"): _booking(each, listing) for each in root.iter("ar_summary")}
        case other:
            raise output.garbled(f"<{other[:40]}> is not the root of anything that qhost, qstat or qrstat prints")
    return listing


def without_secrets(output: Output) -> bytes:
    """`qstat -j` less each job's variables, arguments and all else that we do not need."""
    root = _root(output)
    root[:] = root.findall("djob_info")
    for job in root.iterfind("djob_info/*"):
        job[:] = [field for field in job if field.tag in _DETAIL_TAGS]
    return tostring(root, encoding="unicode").encode() + b"\n"


def _root(output: Output) -> Element:
    data = output.text().encode() if encoding_of(output.data) == "utf-16" else output.data
    first = re.search(rb"<(\w+)", re.sub(rb"(?s)<!--.*?-->", b"", data[:8192]))
    if first and first[1] == b"qrstat":
        data = _RAW_LINE.sub(b"", data)
    elif first and first[1] in (b"detailed_job_info", b"unknown_jobs"):
        data = _BAD_TAG.sub(rb"<\1element>", data)
    return Output(output.source, data).xml()


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _named(element: Element, tag: str) -> dict[str, str]:
    return {each.get("name", ""): (each.text or "").strip() for each in element.findall(tag)}


def _all(element: Element, path: str) -> tuple[str, ...]:
    return tuple([(each.text or "").strip() for each in element.findall(path)])


def _read_hosts(root: Element, listing: Listing) -> None:
    listing.hosts = {}
    for element in root.findall("host"):
        if not (name := element.get("name")) or name in listing.hosts:
            raise listing.output.garbled(f"it lists the host {name!r} twice" if name else "a host has no name")
        figures = {key: value for key, value in _named(element, "hostvalue").items() if value not in ("-", "")}
        if "arch_string" in figures:
            figures["arch"] = figures.pop("arch_string")
        host = listing.hosts[name] = Host(figures, has_jobs=element.find(".//job") is not None)
        host.has_load = "load_avg" in figures or "np_load_avg" in figures
        for each in element.findall("resourcevalue"):
            host.resources[each.get("name", "")] = (each.get("dominance", "hf"), (each.text or "").strip())
        for queue in element.findall("queue"):
            values, place = _named(queue, "queuevalue"), f"{queue.get('name')}@{name}"
            if "state_string" not in values:
                raise listing.output.garbled(f"state_string of {place} is missing")
            slots, used = (listing.count(values.get(key), f"{key} of {place}") for key in ("slots", "slots_used"))
            host.instances[queue.get("name", "")] = Instance(slots, used, values["state_string"])


def _read_queues(root: Element, listing: Listing) -> None:
    if root.find("cluster_queue_summary") is not None:
        return
    if root.find("queue_info") is None and root.find("job_info") is None:
        raise listing.output.garbled("it has neither <queue_info> nor <job_info>")
    listing.entries = []
    for element in root.iterfind("queue_info/Queue-List"):
        name = _text(element, "name")
        queue, host = listing.host_of(name)
        if queue in host.instances:
            raise listing.output.garbled(f"it lists the queue instance {name} twice")
        slots, used = (
            listing.count(element.findtext(key), f"{key} of {name}") for key in ("slots_total", "slots_used")
        )
        instance = host.instances[queue] = Instance(slots, used, _text(element, "state"))
        if arch := _text(element, "arch"):
            host.figures["arch"] = arch
        for each in element.findall("resource"):
            origin = each.get("type", "qf")
            owner = instance if origin.startswith("q") else host
            owner.resources[each.get("name", "")] = (origin, (each.text or "").strip())
        listing.entries += [_entry(job, name, listing) for job in element.findall("job_list")]
    listing.entries += [_entry(job, _text(job, "queue_name"), listing) for job in root.iterfind("*/job_list")]
    has_requests = any(root.find(f".//{tag}") is not None for tag in ("full_job_name", "hard_request"))
    listing.rank = 2 + 2 * (listing.hosts is not None) + has_requests


def _entry(job: Element, instance: str, listing: Listing) -> Entry:
    fields = {field.tag: (field.text or "").strip() for field in job}
    job_number = str(listing.count(fields.get("JB_job_number"), f"the number of a job in {instance or 'the queue'}"))
    if not fields.get("state"):
        raise listing.output.garbled(f"job {job_number} has no state")
    environment = job.find("requested_pe")
    return Entry(
        number=job_number,
        letters=fields["state"],
        slots=listing.count(fields.get("slots", "1"), f"slots of job {job_number}"),
        tasks=fields.get("tasks", ""),
        instance=instance,
        priority=number(fields.get("JAT_prio", "")) or 0,
        user=fields.get("JB_owner", ""),
        project=fields.get("JB_project", ""),
        time=fields.get("JAT_start_time") or fields.get("JB_submission_time", ""),
        has_predecessors="predecessor_jobs" in fields or "ad_predecessor_jobs" in fields,
        environment=None if environment is None else (environment.get("name", ""), fields["requested_pe"]),
        resources=tuple(_named(job, "hard_request").items()),
        queues=_all(job, "hard_req_queue"),
        master_queues=_all(job, "master_hard_req_queue"),
    )


def _read_details(root: Element, listing: Listing) -> None:
    listing.entries = []
    notes = (each for each in root.iterfind(".//SME_message_list/*") if _text(each, "MES_message") == _TOO_EARLY)
    early = {job_number for each in notes for job_number in _all(each, ".//ULNG_value")}
    for job in root.iterfind("djob_info/*"):
        job_number = str(listing.count(job.findtext("JB_job_number"), "the number of a job"))
        listing.details[job_number] = Detail(
            submit_at=_moment(_text(job, "JB_submission_time")),
            begin_at=_moment(_text(job, "JB_execution_time")),
            was_early=job_number in early,
            task_limit=_whole(job, "JB_ja_task_concurrency"),
            reservation=str(_whole(job, "JB_ar") or ""),
            project=_text(job, "JB_project"),
        )
        listing.entries.append(_detailed_entry(job, job_number))


def _detailed_entry(job: Element, job_number: str) -> Entry:
    """For when there is no other listing. This one shows neither a user's hold nor where a job runs."""
    tasks = job.findall("JB_ja_tasks/*")
    waits_for_jobs = job.find("JB_jid_predecessor_list/*") is not None
    letters = "hqw" if waits_for_jobs else "qw"
    if any(_whole(task, "JAT_status") & ~_HELD for task in tasks):
        letters = "r"
    elif any(_whole(task, "JAT_state") & _FAILED or task.find("JAT_message_list") is not None for task in tasks):
        letters = "Eqw"
    environment, array = _text(job, "JB_pe"), _ranges(job, "JB_ja_structure")
    return Entry(
        number=job_number,
        letters=letters,
        tasks="" if letters == "r" or array == "1-1:1" else array,
        user=_text(job, "JB_owner"),
        has_predecessors=waits_for_jobs,
        environment=(environment, _ranges(job, "JB_pe_range")) if environment else None,
        resources=tuple(
            (_text(each, "CE_name"), _text(each, "CE_stringval")) for each in job.iterfind("JB_hard_resource_list/*")
        ),
        queues=_all(job, "JB_hard_queue_list/*/QR_name"),
        master_queues=_all(job, "JB_master_hard_queue_list/*/QR_name"),
    )


def _ranges(job: Element, tag: str) -> str:
    spans = job.iterfind(f"{tag}/*")
    return ",".join(f"{_whole(each, 'RN_min')}-{_whole(each, 'RN_max')}:{_whole(each, 'RN_step')}" for each in spans)


def _whole(element: Element, tag: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text := _text(element, tag)) else 0


def _moment(text: str) -> float | None:
    if not (value := number(text)):
        return None
    if value < 0:  # a time after January 2038 is printed as a signed number of 32 bits
        return value % (1 << 32)
    return value / 1000 if value > _LATEST_S else value


def _booking(element: Element, listing: Listing) -> Booking:
    granted = {
        each.get("queue_instance", ""): listing.count(each.get("slots"), f"slots of reservation {_text(element, 'id')}")
        for each in element.iter("granted_slots")
    }
    return Booking(_text(element, "state"), _text(element, "start_time"), _text(element, "end_time"), granted)

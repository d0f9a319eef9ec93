"""Any output of Torque, as a listing."""

import re
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from clues_engine.lrms.output import Output
from clues_engine.lrms.pbs.listing import JOBS, NODES, PRIVATE, Listing, Record, checked
from clues_engine.lrms.pbs.text import read_text

_NAMES = {"Node": "name", "Job": "Job_Id"}
# qstat prints one document for each queue or job that it is given.
_SEAM = re.compile(rb"</Data>\s*(?:<\?xml[^>]{0,80}>\s*)?<Data>")


def read(output: Output) -> Listing:
    if not output.start().lstrip().startswith("<"):
        return read_text(output)
    root = output._replace(data=_SEAM.sub(b"", output.data)).xml()
    tags = {each.tag for each in root}
    if root.tag != "Data" or len(tags) > 1 or not tags <= _NAMES.keys():
        raise output.garbled(f"<{root.tag}> holds neither nodes nor jobs")
    records = {}
    for place, element in enumerate(root, 1):
        record = _flat(element)
        # Early releases give a job's id no element.
        if not (name := record.pop(_NAMES[element.tag], "") or (element.text or "").strip()):
            raise output.garbled(f"<{element.tag}> number {place} has no name")
        records[name] = record
    return checked(Listing(output, NODES if "Node" in tags else JOBS, records))


def written(jobs: Listing) -> bytes:
    def element(record: Record) -> str:
        return "".join(f"<{key}>{escape(value)}</{key}>" for key, value in record.items())

    lines = (f"<Job>{element({'Job_Id': name} | record)}</Job>\n" for name, record in jobs.records.items())
    return f"<Data>\n{''.join(lines)}</Data>\n".encode()


def _flat(element: Element) -> Record:
    record = {}
    for child in element:
        if child.tag in PRIVATE:
            continue
        if len(child):
            for each in child:
                record[f"{child.tag}.{each.tag}"] = (each.text or "").strip()
        else:
            record[child.tag] = (child.text or "").strip()
    return record

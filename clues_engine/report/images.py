"""Checkpoint plans, images and the store's speed, as JSON and as text. The JSON keys are public."""

from collections.abc import Sequence
from typing import Any

from clues_engine.checkpoint.problem import Image, Step, worth
from clues_engine.model.units import format_duration
from clues_engine.report.status import moment


def plan_json(jobs: Sequence[Image], steps: Sequence[Step], bound_cpu_s: float) -> dict[str, Any]:
    saved = {step.image.id for step in steps}
    unsaved = [job for job in jobs if job.id not in saved]
    return {
        "saved": [{"id": step.image.id, "start_s": step.start_s, "end_s": step.end_s} for step in steps],
        "unsaved": [job.id for job in unsaved],
        "saved_cpu_s": worth(steps),
        "lost_cpu_s": sum(job.unsaved_cpu_s for job in unsaved),
        "bound_cpu_s": bound_cpu_s,
    }


def plan_rows(steps: Sequence[Step]) -> list[tuple[str, ...]]:
    return [
        (
            each.image.id,
            f"{each.start_s:.1f}s",
            f"{each.end_s:.1f}s",
            f"{each.image.size_mb:,.0f}",
            format_duration(each.image.unsaved_cpu_s),
        )
        for each in steps
    ]


def plan_headline(plan: dict[str, Any]) -> str:
    saved, lost, bound = (format_duration(plan[f"{key}_cpu_s"]) for key in ("saved", "lost", "bound"))
    jobs = f"{len(plan['saved']):,} of {len(plan['saved']) + len(plan['unsaved']):,} jobs"
    return f"saves {jobs}: {saved} of CPU time, and loses {lost}; no plan could save more than {bound}"


def listing_rows(images: Sequence[dict[str, Any]]) -> list[tuple[str, ...]]:
    return [
        (
            str(each["job"]),
            str(each["user"]),
            str(each["kind"] if each["state"] == "ok" else each["state"]),
            f"{each.get('size_mb') or 0:,.0f}",
            format_duration(each.get("cpu_s") or 0),
            moment(each.get("created_at")) or "-",
            str(each.get("host") or "-"),
        )
        for each in images
    ]


def inventory_lines(measured: dict[str, Any]) -> list[str]:
    lines = [f"clues_checkpoint_bandwidth: [{', '.join(f'{rate:g}' for rate in measured['aggregate_mb_s'])}]"]
    if factors := ", ".join(f"{mb:.0f}M = {share:g}" for mb, share in measured["size_factors"]):
        lines.append(f"clues_checkpoint_size_factors: [{factors}]")
    return lines

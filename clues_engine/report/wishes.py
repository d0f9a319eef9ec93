"""Requests and their answers, as JSON and as rows of text. The JSON keys are public."""

from collections.abc import Iterable
from typing import Any

from clues_engine.model.nodeset import fold
from clues_engine.model.wish import Answer, Wish
from clues_engine.report.status import moment

HEADERS = ("ID", "USER", "ASKS FOR", "STATE", "NODES", "EXPIRES", "WHY")


def as_json(wish: Wish, answer: Answer) -> dict[str, Any]:
    need = wish.need
    return {
        "id": need.id,
        "user": wish.user,
        "asks_for": {key: getattr(need, key) for key in ("cpus", "memory_mb", "nodes", "tasks", "requirement")},
        "made_at": moment(wish.made_at),
        "expires_at": moment(wish.expires_at),
        "state": answer.state.value,
        "nodes": sorted(answer.nodes),
        "explanation": answer.explanation,
    }


def rows(answered: Iterable[tuple[Wish, Answer]]) -> list[tuple[str, ...]]:
    found = (as_json(*each) for each in answered)
    return [
        (
            *(each["id"], each["user"], _asks_for(each["asks_for"]), each["state"]),
            *(fold(each["nodes"]), each["expires_at"], each["explanation"]),
        )
        for each in found
    ]


def line(wish: Wish, answer: Answer) -> str:
    nodes = f" ({fold(answer.nodes)})" if answer.nodes else ""
    return f"request {wish.need.id} is {answer.state}: {answer.explanation}{nodes}"


def _asks_for(need: dict[str, Any]) -> str:
    return " ".join(str(value) if key == "requirement" else f"{key}={value}" for key, value in need.items() if value)

"""Times in ISO 8601, as several managers print them."""

from datetime import datetime, tzinfo


def iso_time(text: str | None, zone: tzinfo | None = None) -> float | None:
    """Seconds since the epoch, if it is a time. One with no offset is in ``zone``, or else in this machine's."""
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        return None

"""An incident in a few sentences, for a message or a terminal."""

from datetime import timedelta
from typing import Any

from upriver.app.alerts.schemas import IncidentDetails, IncidentLine

_LONGEST_NAME = 200
_WORTH_NAMING = 0.05
_CLOCK_SKEW = timedelta(minutes=1)


def summary_lines(incident: IncidentDetails) -> list[str]:
    lines = [f"{incident.title}: {incident.state}."]
    if incident.diagnosis:
        lines = _diagnosis_lines(incident.title, incident.diagnosis)
    if starts_in_future(incident):
        lines.append("The alert starts later than it was received: check its clock and time zone.")
    version = f" version {incident.version}" if incident.version else ""
    return [*map(printable, lines), f"Incident {incident.id}, of {incident.model}{version}"]


def starts_in_future(incident: IncidentLine) -> bool:
    return incident.started_at - incident.received_at > _CLOCK_SKEW


def printable(text: str) -> str:
    """So that a name can neither add a line nor steer a terminal.

    >>> printable("web\\n\\x1b[2J")
    'web  [2J'
    """
    return "".join(character if character.isprintable() else " " for character in text)


def with_chance(source: dict[str, Any]) -> str:
    return f"{source['node'][:_LONGEST_NAME]} ({source['probability']:.0%})"


def _diagnosis_lines(title: str, diagnosis: dict[str, Any]) -> list[str]:
    top, *others = diagnosis["sources"]
    lines = [f"{title}: the likely cause is {with_chance(top)}."]
    if "before" in top and "began" in top:
        after = f"{top['after']:,.6g}" if "after" in top else "no readings"
        change = f"went from {top['before']:,.6g} to {after}"
        if "noise_ratio" in top:
            change = f"grew {top['noise_ratio']:g} times noisier around {top['before']:,.6g}"
        began = top["began"][:19].replace("T", " ")
        lines.append(f"Its {top['measurement']} {change} at {began} UTC.")
    if len(path := diagnosis["paths"].get(top["node"], ())) > 1:
        lines.append(f"Path: {' → '.join(path)}")
    if likely := [with_chance(one) for one in others if one["probability"] >= _WORTH_NAMING]:
        lines.append(f"Also possible: {', '.join(likely)}")
    if diagnosis.get("unusual") is False:
        lines.append("Nothing in the readings stands out, so this is a guess.")
    return lines

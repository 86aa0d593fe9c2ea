"""The YAML file that says where Prometheus is, and what to ask it. See docs/alerts.md."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from upriver.models.errors import InputError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
_DURATION_PART = re.compile(rf"(\d{{1,6}})({'|'.join(_SECONDS)})")
_LONGEST = timedelta(days=3650)
_MOST_HISTORY_STEPS = 200_000
_MOST_INCIDENT_STEPS = 2_000


def _duration(text: Any) -> timedelta:
    """As Prometheus writes it.

    >>> _duration("1h30m").seconds
    5400
    """
    if not isinstance(text, str) or not text or _DURATION_PART.sub("", text):
        raise ValueError("write a duration with its unit, as 30s, 5m, 1h30m or 2d")
    parts = _DURATION_PART.findall(text)
    return timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in parts))


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path)


Duration = Annotated[timedelta, BeforeValidator(_duration), Field(le=_LONGEST)]
File = Annotated[Path, AfterValidator(_beside_the_file)]
Text = Annotated[str, Field(min_length=1)]
Moment = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class BasicAuth(_Section):
    username: str
    password: SecretStr = SecretStr("")
    password_file: File | None = None


class Authorization(_Section):
    type: str = "Bearer"
    credentials: SecretStr = SecretStr("")
    credentials_file: File | None = None


class TlsConfig(_Section):
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None


class GraphQuery(_Section):
    query: Text
    caller: Text
    callee: Text


class PrometheusConfig(_Section):
    url: HttpUrl = Field(repr=False)
    node_label: Text
    measurements: dict[Text, Text] = Field(min_length=1)
    graph: GraphQuery | None = None

    step: Duration = Field(timedelta(minutes=1), gt=timedelta())
    history: Duration = timedelta(days=2)
    until: Moment | None = None
    before_alert: Duration = timedelta(minutes=10)
    after_alert: Duration = timedelta(minutes=5)
    baseline: Duration = timedelta(minutes=30)

    timeout: Duration = Field(timedelta(seconds=30), gt=timedelta())
    basic_auth: BasicAuth | None = None
    authorization: Authorization | None = None
    tls_config: TlsConfig = TlsConfig()
    headers: dict[str, SecretStr] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.basic_auth and self.authorization:
            raise ValueError("give basic_auth or authorization, and not both")
        if self.history / self.step > _MOST_HISTORY_STEPS:
            raise ValueError(f"history may hold {_MOST_HISTORY_STEPS:,} steps: raise step")
        if self.baseline < self.step:
            raise ValueError("baseline must be at least one step")
        if self.baseline + self.before_alert + self.after_alert > _MOST_INCIDENT_STEPS * self.step:
            raise ValueError(
                f"baseline, before_alert and after_alert may hold {_MOST_INCIDENT_STEPS:,} "
                "steps together: shorten them, or raise step"
            )
        return self

    def lead(self, pending_seconds: float) -> timedelta:
        """From the start of an incident's window to its alert, in whole steps.

        An alert fires only after its rule's `for`, and the fault must not land in the baseline.
        """
        longest = _MOST_INCIDENT_STEPS * self.step - self.baseline - self.after_alert
        pending = timedelta(seconds=min(pending_seconds, longest.total_seconds()))
        lead = max(self.before_alert, pending + self.before_alert / 2)
        return min(lead, longest) // self.step * self.step


def read_config(path: Path) -> PrometheusConfig:
    """Errors quote nothing from the file, since it may hold a password."""
    try:
        fields = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{path} is not valid YAML{where}. Put a query that holds ': ' or starts with '{{' "
            "in single quotes"
        ) from None
    if not isinstance(fields, dict):
        raise InputError(f"{path} needs the keys url, node_label and measurements")
    try:
        return PrometheusConfig.model_validate(fields, context=path.parent.absolute())
    except ValidationError as error:
        # A misspelt key also shows as a missing one, which would hide the cause.
        first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = "there is no such key"
        key = ".".join(map(str, first["loc"]))
        raise InputError(": ".join(filter(None, [str(path), key, cause]))) from None

"""Load from wrk on loopback, and what a server's processes spend on it."""

import json
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

_SCRIPT = """
wrk.method, wrk.body = "POST", io.open([[{body}]], "rb"):read("*a")
{headers}
outcomes = {{}}
function setup(thread) worker = thread end
function response(status, headers, body)
  local outcome = {outcome}
  outcomes[outcome] = (outcomes[outcome] or 0) + 1
end
function done(summary)
  local errors = summary.errors
  print("outcome", "broken", errors.connect + errors.read + errors.write + errors.timeout)
  for outcome, count in pairs(worker:get("outcomes")) do print("outcome", outcome, count) end
end
"""


@dataclass(frozen=True)
class Request:
    url: str
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_json(cls, url, content, headers=None):
        body = json.dumps(content, separators=(",", ":")).encode()
        return cls(url, body, {"content-type": "application/json", **(headers or {})})


@contextmanager
def load(request, *, connections, seconds, outcome="status"):
    """Repeat `request` in the background, and yield a count of outcomes that is filled at the end.

    `outcome` is a Lua expression of `status` and `body`. Socket errors count as "broken".
    The load lasts for `seconds`, and the block waits for it.
    """
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        body, script = Path(folder, "body"), Path(folder, "load.lua")
        body.write_bytes(request.body)
        headers = "\n".join(f'wrk.headers["{k}"] = "{v}"' for k, v in request.headers.items())
        script.write_text(_SCRIPT.format(body=body, headers=headers, outcome=outcome))
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", script]
        with subprocess.Popen(["wrk", *options, request.url], stdout=subprocess.PIPE) as wrk:
            yield outcomes, wrk
            lines = [line.split() for line in wrk.communicate()[0].decode().splitlines()]
    outcomes.update({line[1]: int(line[2]) for line in lines if line[:1] == ["outcome"]})


def cpu_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in _tree(process))


def resident_mb(process):
    return sum(member.memory_info().rss for member in _tree(process)) / 1e6


def _tree(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]

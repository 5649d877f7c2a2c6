"""A scheduler's writes, as the API server's audit log records them.

A watch would make the server encode every pod once more, on cores that the scheduler needs. The
log costs one short line per write, the same for every scheduler, and carries the server's times.
"""

from collections import defaultdict
from datetime import datetime

import msgspec
import yaml

from gangline.testing import ControlPlane

BINDS = "binds"
STATUSES = "statuses"

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "users": [ControlPlane.ADMIN_USER, ControlPlane.SCHEDULER_USER],
            "verbs": ["create", "update", "patch", "delete"],
        }
    ],
}


class Target(msgspec.Struct):
    resource: str = ""
    subresource: str = ""
    name: str = ""


class Status(msgspec.Struct):
    code: int


class Entry(msgspec.Struct, rename="camel"):
    uri: str = msgspec.field(name="requestURI")
    verb: str
    object_ref: Target
    response_status: Status
    stage_timestamp: datetime

    @property
    def category(self):
        target = self.object_ref
        if self.response_status.code >= 400:
            return "refused"
        if "dryRun=" in self.uri:
            return "dry runs"
        if target.subresource == "binding":
            return BINDS
        if target.subresource == "status":
            return STATUSES
        if self.verb == "delete":
            return "deletes"
        return "events" if target.resource == "events" else "other"


class AuditLog:
    """`times` holds when each write was answered, by category, as of the last `read`."""

    def __init__(self, folder):
        self.times = defaultdict(list)
        self._path = folder / "audit.log"
        self._offset = 0
        self._decoder = msgspec.json.Decoder(Entry)
        self._path.touch()
        policy = folder / "audit-policy.yaml"
        policy.write_text(yaml.safe_dump(POLICY))
        self.api_server_flags = [
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self._path}",
            # In megabytes: never rotate.
            "--audit-log-maxsize=1000000",
        ]

    def read(self):
        """Take in the entries written since the last call, and return them."""
        with self._path.open("rb") as log:
            log.seek(self._offset)
            whole_lines, newline, _ = log.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        entries = self._decoder.decode_lines(whole_lines)
        for entry in entries:
            self.times[entry.category].append(entry.stage_timestamp.timestamp())
        return entries

    def last(self, *categories):
        return max((max(self.times[name]) for name in categories if self.times[name]), default=0)

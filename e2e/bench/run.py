"""One scheduler working through one backlog, and the figures that it leaves."""

import re
import time
from pathlib import Path

import psutil

from e2e.bench.audit import BINDS, STATUSES
from gangline.model.kinds import POD

POLL_SECONDS = 0.25
# Statuses and Events trail the binds, and nothing announces the last one.
QUIET_SECONDS = 2
STALL_SECONDS = 120

RATE = "pods/s, first to last bind"
FIRST_BIND = "first bind, s"
LAST_WRITE = "last write of any kind, s"
CPU = "CPU, s"
MEMORY = "peak RSS, MiB"


class Run:
    """Times are counted from the start of the scheduler's process."""

    def __init__(self, stage, start, progress):
        self._stage, self._audit, self._progress = stage, stage.audit, progress
        self._started = time.time()
        self._scheduler = start(stage)

    def until(self, condition, poll_seconds=POLL_SECONDS, on_write=lambda entry: None):
        began, audit = time.time(), self._audit
        while True:
            time.sleep(poll_seconds)
            self._scheduler.check_running()
            for entry in audit.read():
                on_write(entry)
            self._progress(f"{self.bound:,} pods bound")
            if condition():
                return
            if time.time() - max(began, audit.last(BINDS, STATUSES)) > STALL_SECONDS:
                raise TimeoutError(
                    f"{self._scheduler.name} has made no progress for {STALL_SECONDS} s, "
                    f"with {self.bound:,} pods bound\n{self._scheduler.log_tail()}"
                )

    @property
    def pid(self):
        return self._scheduler.pid

    @property
    def bound(self):
        return len(self._audit.times[BINDS])

    def is_quiet(self):
        return time.time() - self._audit.last(*self._audit.times) > QUIET_SECONDS

    def has_answered(self, pods):
        """Whether every pod is bound or refused. Nothing frees room, so a refusal is final."""
        # Listing pods takes time from the scheduler, so it waits until the writes have ended.
        if self.bound + len(self._audit.times[STATUSES]) < pods or not self.is_quiet():
            return False
        return all(map(_refused, self._stage.api.list(POD, fields="spec.nodeName=")))

    def rate(self):
        binds = self._audit.times[BINDS]
        return len(binds) / (max(binds) - min(binds))

    def figures(self):
        audit, binds = self._audit, self._audit.times[BINDS]
        cpu = psutil.Process(self._scheduler.pid).cpu_times()
        return {
            RATE: self.rate(),
            "pods/s, from process start": len(binds) / (max(binds) - self._started),
            FIRST_BIND: min(binds) - self._started,
            "last bind, s": max(binds) - self._started,
            LAST_WRITE: audit.last(*audit.times) - self._started,
            CPU: cpu.user + cpu.system,
            MEMORY: peak_mib(self._scheduler.pid),
            **{f"writes: {name}": len(times) for name, times in audit.times.items() if times},
        }


def _refused(pod):
    conditions = pod["status"].get("conditions", ())
    return any(each.get("reason") == "Unschedulable" for each in conditions)


def peak_mib(pid):
    # Not getrusage: a child's peak there starts from its parent's, and ours holds the manifests.
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1024

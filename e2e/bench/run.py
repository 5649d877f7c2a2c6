"""One scheduler draining one workload on a new control plane."""

import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from e2e.bench.audit import BINDS, AuditLog
from gangline.testing import ControlPlane

POLL_SECONDS = 0.5
# Statuses and Events trail the binds, and nothing announces the last one.
QUIET_SECONDS = 3
STALL_SECONDS = 120


@dataclass(frozen=True)
class Result:
    """The times are counted from the start of the scheduler's process."""

    pods_per_second: float
    pods_per_second_from_start: float
    first_bind_seconds: float
    last_bind_seconds: float
    last_write_seconds: float
    cpu_seconds: float
    peak_mib: float
    writes: dict[str, int]


def run(build, contender, scale, progress):
    manifests = list(build(scale, contender.scheduler_name))
    pods = sum(each["kind"] == "Pod" and "nodeName" not in each["spec"] for each in manifests)
    with tempfile.TemporaryDirectory() as folder:
        audit = AuditLog(Path(folder))
        progress("starting a control plane")
        with ControlPlane(api_server_flags=audit.api_server_flags) as control_plane:
            control_plane.install_crds()
            progress(f"creating {len(manifests):,} objects")
            control_plane.api.bulk_create(manifests)

            started = time.time()
            scheduler = contender.start(control_plane)
            follow(audit, scheduler, pods, progress)
            return measure(audit, scheduler, started)


def follow(audit, scheduler, pods, progress):
    """Return once every pod is bound and the scheduler has gone quiet."""
    began = time.time()
    while True:
        time.sleep(POLL_SECONDS)
        scheduler.check_running()
        audit.read()
        bound = len(audit.times[BINDS])
        progress(f"{bound:,} of {pods:,} pods bound")
        if bound >= pods and time.time() - audit.last(*audit.times) > QUIET_SECONDS:
            return
        if time.time() - max(began, audit.last(BINDS)) > STALL_SECONDS:
            raise TimeoutError(
                f"{scheduler.name} has not settled {STALL_SECONDS} s after its last bind, "
                f"with {bound:,} of {pods:,} pods bound\n{scheduler.log_tail()}"
            )


def measure(audit, scheduler, started):
    binds = audit.times[BINDS]
    first, last = min(binds), max(binds)
    cpu = psutil.Process(scheduler.pid).cpu_times()
    return Result(
        pods_per_second=len(binds) / (last - first),
        pods_per_second_from_start=len(binds) / (last - started),
        first_bind_seconds=first - started,
        last_bind_seconds=last - started,
        last_write_seconds=audit.last(*audit.times) - started,
        cpu_seconds=cpu.user + cpu.system,
        peak_mib=peak_mib(scheduler.pid),
        writes={category: len(times) for category, times in audit.times.items()},
    )


def peak_mib(pid):
    # Not getrusage: a child's peak there starts from its parent's, and ours holds the manifests.
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1024

"""Put many pods through `gangline run` under churn, and say whether its memory stays flat."""

import argparse
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import psutil

from e2e.interrupts import exit_cleanly_on_signals
from e2e.soak.load import NODES, WAVE_PODS, Wave, soak_node
from e2e.soak.trend import Sample, trend
from gangline.testing import ControlPlane
from gangline.testing.tools import missing_tools

_WAVES_AT_ONCE = 2
_MIN_PODS = 8 * WAVE_PODS
_MIB = 2**20
# The servers cost far more than the scheduler does, so they are spared what a soak does not need.
_SERVER_FLAGS = (
    "--enable-priority-and-fairness=false",
    "--disable-admission-plugins=DefaultTolerationSeconds,LimitRanger,PodSecurity,ResourceQuota",
    "--delete-collection-workers=4",
    "--etcd-compaction-interval=30s",
)
_SERVER_ENVIRONMENT = {"GOGC": "400"}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./task soak", description=__doc__)
    parser.add_argument("--pods", type=int, default=100_000, help="how many (default: 100000)")
    arguments = parser.parse_args()
    if arguments.pods < _MIN_PODS:
        parser.error(f"--pods must be at least {_MIN_PODS}.")
    return arguments


def soak(control_plane, waves):
    """Yields the scheduler's resident memory after each wave."""
    api, idle = control_plane.api, SimpleQueue()
    api.bulk_create(map(soak_node, range(NODES)))
    for lane in range(_WAVES_AT_ONCE):
        idle.put(api.create_namespace(f"lane-{lane}")["metadata"]["name"])
    scheduler = control_plane.start_gangline()
    scheduler.wait_for_log('"Scheduling"')

    def run(serial):
        namespace = idle.get()
        try:
            Wave(serial, namespace).run(api, scheduler)
        finally:
            idle.put(namespace)

    pool = ThreadPoolExecutor(_WAVES_AT_ONCE)
    try:
        for done, _ in enumerate(pool.map(run, range(waves)), 1):
            yield Sample(done * WAVE_PODS, psutil.Process(scheduler.pid).memory_info().rss)
    finally:
        # This ends the waves that are waiting for it.
        scheduler.kill()
        pool.shutdown(cancel_futures=True)


def main():
    waves = math.ceil(parse_arguments().pods / WAVE_PODS)
    if missing := missing_tools():
        sys.exit(f"The soak needs {', '.join(missing)}.")
    os.environ.update(_SERVER_ENVIRONMENT)
    samples = []
    with ControlPlane(api_server_flags=_SERVER_FLAGS) as control_plane:
        control_plane.install_crds()
        began = time.monotonic()
        print(f"{'pods':>8}{'seconds':>9}{'RSS MiB':>9}")
        for sample in soak(control_plane, waves):
            samples.append(sample)
            if len(samples) % math.ceil(waves / 20) == 0 or len(samples) == waves:
                seconds = time.monotonic() - began
                print(f"{sample.pods:8,}{seconds:9.0f}{sample.rss / _MIB:9.1f}", flush=True)
    found = trend(samples)
    print(
        f"{'Flat' if found.flat else 'NOT flat'}: {found.growth / _MIB:+.2f} MiB from the third "
        f"quarter to the fourth ({found.pods:,.0f} pods), of {found.limit / _MIB:.2f} MiB allowed."
    )
    sys.exit(not found.flat)


if __name__ == "__main__":
    exit_cleanly_on_signals()
    try:
        main()
    except (ChildProcessError, TimeoutError) as error:
        sys.exit(str(error))

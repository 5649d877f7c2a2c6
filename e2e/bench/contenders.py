"""The schedulers that are compared. Each is a function that starts one on a stage.

All take the pods of `default-scheduler`, so that they can be given the same stored cluster. All
connect as the same user, so that the server spends the same on each request.
"""

import sys

from gangline.testing import GPU

SCHEDULER_NAME = "default-scheduler"

GANGLINE = "gangline"
TRACED = "traced"
SAMPLED = "traced-1%"
KUBE_SCHEDULER = "kube-scheduler"
MOST_ALLOCATED = "most-allocated"
CEILING = "ceiling"


def _gangline(stage, env=None):
    flag = f"--scheduler-name={SCHEDULER_NAME}"
    return stage.start_gangline(flag, kubeconfig=stage.kubeconfig, env=env)


def _traced(stage, **env):
    return _gangline(stage, {"OTEL_EXPORTER_OTLP_ENDPOINT": stage.span_sink(), **env})


def _sampled(stage):
    sampler = "parentbased_traceidratio"
    return _traced(stage, OTEL_TRACES_SAMPLER=sampler, OTEL_TRACES_SAMPLER_ARG="0.01")


def _most_allocated(stage):
    resources = [{"name": name, "weight": 1} for name in ("cpu", "memory", GPU)]
    strategy = {"type": "MostAllocated", "resources": resources}
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}
    return stage.start_kube_scheduler(profiles=[{"pluginConfig": [fit]}])


def _ceiling(stage):
    return stage.spawn([sys.executable, "-m", "e2e.bench.ceiling", str(stage.kubeconfig)])


CONTENDERS = {
    GANGLINE: _gangline,
    TRACED: _traced,
    SAMPLED: _sampled,
    KUBE_SCHEDULER: lambda stage: stage.start_kube_scheduler(),
    MOST_ALLOCATED: _most_allocated,
    CEILING: _ceiling,
}

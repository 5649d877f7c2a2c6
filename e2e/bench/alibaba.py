"""Alibaba's `cluster-trace-gpu-v2023`, which is not part of this repository."""

import csv
from functools import partial
from typing import NamedTuple

from e2e.bench.clusters import pod, scaled
from e2e.bench.contenders import GANGLINE, KUBE_SCHEDULER, MOST_ALLOCATED
from e2e.bench.planting import Size
from e2e.bench.rounds import on_cluster
from e2e.bench.run import Run
from gangline.testing import node

GPUS = "GPUs allocated"


class Trace(NamedTuple):
    nodes: list[Size]
    pods: list[Size]


def read_trace(nodes_path, pods_path):
    return Trace(_sizes(nodes_path, "gpu"), _sizes(pods_path, "num_gpu"))


def _sizes(path, gpu_column):
    columns = ("cpu_milli", "memory_mib", gpu_column)
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file, restval="")
        if missing := [name for name in columns if name not in (rows.fieldnames or ())]:
            raise ValueError(f"{path} lacks the columns {', '.join(missing)}")
        try:
            return [Size(*(int(row[name]) for name in columns)) for row in rows]
        except ValueError as error:
            raise ValueError(f"{path}, line {rows.line_num}: {error}") from None


def alibaba(arguments):
    """All the pods of the Alibaba trace at once, on its nodes; needs --alibaba"""
    nodes, pods = (each[: scaled(len(each), arguments.scale)] for each in arguments.alibaba)
    sizes = {f"pod-{number:05}": size for number, size in enumerate(pods)}
    manifests = [node(f"node-{number:05}", **size.keywords) for number, size in enumerate(nodes)]
    manifests += (pod(name, **size.keywords) for name, size in sizes.items())
    contenders = [GANGLINE, KUBE_SCHEDULER, MOST_ALLOCATED]
    return on_cluster(manifests, contenders, partial(_play, sizes), arguments)


def _play(sizes, stage, start, progress):
    run = Run(stage, start, progress)
    run.until(lambda: run.has_answered(len(sizes)))
    return run.figures() | {GPUS: sum(sizes[name].gpus for name in stage.api.bindings())}

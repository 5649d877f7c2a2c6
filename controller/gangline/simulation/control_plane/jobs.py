"""The pods that the Job controller would make."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

from gangline.dialects.suspensions import JOB_CONTROLLER
from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.model.pods import COMPLETION_INDEX
from gangline.simulation.control_plane.objects import JOB, POD, Identity, Objects, controller_of
from gangline.simulation.control_plane.owners import (
    ENDED_PHASES,
    Offspring,
    count_or_one,
    has_condition,
    is_terminating,
    phase_of,
)

# Kubernetes has the same limit for Indexed Jobs.
MAX_PARALLELISM = 100_000
# This limit is for all Jobs together. Kubernetes supports clusters of up to 150,000 pods.
MAX_JOB_PODS = 200_000

_NAME_LABELS = ("batch.kubernetes.io/job-name", "job-name")
_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
_ENDING_CONDITIONS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
_INDEX_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


def make_job_pods(offspring: Offspring) -> None:
    objects = offspring.objects
    existing = _pods_by_job(objects)
    jobs = [_Job(job, existing[Identity.of(job)]) for job in objects.of_kind(JOB)]
    # Count first, so that too large an input is refused before any work is spent on it.
    total = 0
    for job in jobs:
        total += job.missing
        if total > MAX_JOB_PODS:
            cause = f"the Jobs up to this one make more than the limit of {MAX_JOB_PODS:,} pods"
            raise job.spec.error("parallelism", cause)
    for job in jobs:
        offspring.pods_of_jobs[job.identity] = existing[job.identity]
        if job.missing:
            job.make_pods(offspring)


def _pods_by_job(objects: Objects) -> defaultdict[Identity, list[Document]]:
    pods: defaultdict[Identity, list[Document]] = defaultdict(list)
    if objects.of_kind(JOB):
        for pod in objects.of_kind(POD):
            if job := _job_of(pod, objects):
                pods[Identity.of(job)].append(pod)
    return pods


def _job_of(pod: Document, objects: Objects) -> Document | None:
    metadata = Fields(pod).mapping("metadata")
    namespace = metadata.text("namespace")
    if (owner := controller_of(pod)) is None:
        labels = metadata.mapping("labels")
        return objects.get(JOB, namespace, next(filter(None, map(labels.text, _NAME_LABELS)), ""))
    if owner.text("kind") != "Job" or owner.text("apiVersion") not in ("", "batch/v1"):
        return None
    job = objects.get(JOB, namespace, owner.text("name"))
    if job and objects.is_from_cluster(job):
        # Another uid means an earlier Job of the same name.
        return job if owner.text("uid") in ("", job.body["metadata"]["uid"]) else None
    return job


class _Job:
    def __init__(self, document: Document, pods: list[Document]) -> None:
        self.identity = Identity.of(document)
        self.spec = Fields(document).mapping("spec")
        self._document = document
        self._status = Fields(document).mapping("status")
        self._indexed = self.spec.choice("completionMode", "Indexed", "NonIndexed") == "Indexed"
        self._active = [pod for pod in pods if self._holds_a_place(pod)]
        self._succeeded = [pod for pod in pods if phase_of(pod) == "Succeeded"]
        self.missing = max(0, self._wanted() - len(self._active)) if self._is_running() else 0

    def make_pods(self, offspring: Offspring) -> None:
        template = self.spec.mapping("template")
        spec = template.required_mapping("spec").values
        labels = template.mapping("metadata").texts("labels")
        annotations = template.mapping("metadata").texts("annotations")
        if not self.spec.flag("manualSelector"):
            labels |= dict.fromkeys(_NAME_LABELS, self.identity.name)
            labels |= dict.fromkeys(_UID_LABELS, self._document.body["metadata"]["uid"])
        for index, name in islice(self._free_names(offspring.objects), self.missing):
            rank = {COMPLETION_INDEX: str(index)} if self._indexed else {}
            metadata = {"labels": labels | rank, "annotations": annotations | rank}
            body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            offspring.pods_of_jobs[self.identity].append(offspring.make(self._document, name, body))

    def _is_running(self) -> bool:
        return not (
            self.spec.flag("suspend")
            or self.spec.text("managedBy") not in ("", JOB_CONTROLLER)
            or is_terminating(self._document)
            or has_condition(self._document, *_ENDING_CONDITIONS)
        )

    def _holds_a_place(self, pod: Document) -> bool:
        if phase_of(pod) in ENDED_PHASES:
            return False
        policy = self.spec.text("podReplacementPolicy")
        waits_for_exit = policy == "Failed" or (not policy and self.spec.has("podFailurePolicy"))
        return waits_for_exit or not is_terminating(pod)

    def _wanted(self) -> int:
        """How many pods should be active now."""
        parallelism = count_or_one(self.spec, "parallelism")
        if parallelism > MAX_PARALLELISM:
            cause = f"{parallelism:,} is more than the limit of {MAX_PARALLELISM:,}"
            raise self.spec.error("parallelism", cause)
        if self._indexed:
            return min(parallelism, sum(map(len, self._indexes_except(self._finished_indexes()))))
        succeeded = max(self._status.count("succeeded") or 0, len(self._succeeded))
        if (completions := self._completions()) is None:
            # The Job is a work queue, so the first success means that the work has run out.
            return 0 if succeeded else parallelism
        return min(parallelism, completions - succeeded)

    def _completions(self) -> int | None:
        completions = self.spec.count("completions")
        if completions is None and not self.spec.has("parallelism"):
            return 1
        return completions

    def _free_names(self, objects: Objects) -> Iterator[tuple[int, str]]:
        _, namespace, job_name = self.identity
        if not self._indexed:
            names = ((number, f"{job_name}-{number}") for number in count())
            yield from (each for each in names if objects.get(POD, namespace, each[1]) is None)
            return
        for indexes in self._indexes_except(self._finished_indexes() + _indexes_of(self._active)):
            for index in indexes:
                # A failed pod may still have the name.
                yield index, objects.free_name(POD, namespace, f"{job_name}-{index}")

    def _finished_indexes(self) -> list[range]:
        return [
            *_parse_indexes(self._status, "completedIndexes"),
            *_parse_indexes(self._status, "failedIndexes"),
            *_indexes_of(self._succeeded),
        ]

    def _indexes_except(self, taken: list[range]) -> Iterator[range]:
        """The indexes come as ranges, because a Job may have two billion completions."""
        if (completions := self._completions()) is None:
            raise self.spec.error("completions", "is required when completionMode is Indexed")
        start = 0
        for indexes in sorted(taken, key=lambda indexes: indexes.start):
            yield range(start, min(indexes.start, completions))
            start = max(start, indexes.stop)
        yield range(start, completions)


def _parse_indexes(status: Fields, key: str) -> Iterator[range]:
    for part in filter(None, status.text(key).split(",")):
        found = _INDEX_RANGE.fullmatch(part)
        indexes = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
        if not indexes:
            raise status.error(key, f"expected indexes such as '1,3-5', got {part[:60]!r}")
        yield indexes


def _indexes_of(pods: list[Document]) -> list[range]:
    indexes = []
    for pod in pods:
        metadata = Fields(pod).mapping("metadata")
        text = metadata.mapping("annotations").text(COMPLETION_INDEX)
        text = text or metadata.mapping("labels").text(COMPLETION_INDEX)
        if text.isascii() and text.isdigit() and len(text) <= 10:
            indexes.append(range(int(text), int(text) + 1))
    return indexes

"""The Jobs that the JobSet controller would make."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gangline.dialects.suspensions import JOB_SET_CONTROLLER
from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.simulation.control_plane.objects import JOB, JOB_SET, Identity
from gangline.simulation.control_plane.owners import (
    Offspring,
    Wait,
    alone_in_domain,
    has_condition,
    is_terminating,
    marked,
    name_hash,
)
from gangline.text import suggestion

_PREFIX = "jobset.sigs.k8s.io/"
_JOB_KEY = f"{_PREFIX}job-key"
_EXCLUSIVE = f"alpha.{_PREFIX}exclusive-topology"
_BY_NODE_SELECTOR = f"alpha.{_PREFIX}node-selector"
_COUNTED_AS = {"Ready": ("ready", "succeeded", "failed"), "Complete": ("succeeded",)}


def make_child_jobs(offspring: Offspring) -> None:
    for document in offspring.objects.of_kind(JOB_SET):
        manager = Fields(document).mapping("spec").text("managedBy")
        ended = is_terminating(document) or has_condition(document, "Completed", "Failed")
        if manager in ("", JOB_SET_CONTROLLER) and not ended:
            _JobSet(document, offspring).make_jobs()


class _JobSet:
    def __init__(self, document: Document, offspring: Offspring) -> None:
        self._document = document
        self._offspring = offspring
        _, self._namespace, self._name = Identity.of(document)
        self._spec = Fields(document).mapping("spec")
        self._status = Fields(document).mapping("status")
        self._entries = self._spec.mappings("replicatedJobs")
        self._replicas: dict[str, int] = {}
        for entry in self._entries:
            if (name := entry.required_text("name")) in self._replicas:
                raise entry.error("name", f"{name!r} is used twice")
            self._replicas[name] = offspring.replicas(entry)
        statuses = self._status.mappings("replicatedJobsStatus")
        self._progress = {status.text("name"): status for status in statuses}

    def make_jobs(self) -> None:
        due, objects = set(self._due()), self._offspring.objects
        later = self._offspring.looks_ahead(self._document) and not self._spec.flag("suspend")
        jobs: dict[str, list[Document]] = {role: [] for role in self._replicas}
        for entry, name, marks in self._children():
            role, job = entry.text("name"), objects.get(JOB, self._namespace, name)
            if job is None and (role in due or later):
                job = self._offspring.make(self._document, name, self._job(entry, name, marks))
                if role not in due:
                    self._offspring.waits[Identity.of(job)] = self._wait_of(entry, jobs)
            if job:
                jobs[role].append(job)

    def _wait_of(self, entry: Fields, jobs: dict[str, list[Document]]) -> Wait:
        if not (dependencies := entry.mappings("dependsOn")):
            roles = list(jobs)
            return Wait(
                [x for role in roles[: roles.index(entry.text("name"))] for x in jobs[role]]
            )
        started: list[Document] = []
        complete: list[Document] = []
        for each in dependencies:
            awaited = complete if each.text("status") == "Complete" else started
            awaited.extend(jobs.get(each.text("name"), ()))
        return Wait(started, complete)

    def _due(self) -> Iterator[str]:
        """The names of the replicated Jobs that do not have to wait for another one."""
        policy = self._spec.mapping("startupPolicy")
        in_order = policy.choice("startupPolicyOrder", "AnyOrder", "InOrder") == "InOrder"
        for entry in self._entries:
            if not all(map(self._is_met, entry.mappings("dependsOn"))):
                continue
            yield (name := entry.text("name"))
            # A suspended set gets all its Jobs at once, and resumes them in order.
            if in_order and not self._spec.flag("suspend") and not self._has_reached(name, "Ready"):
                return

    def _is_met(self, dependency: Fields) -> bool:
        if (name := dependency.required_text("name")) not in self._replicas:
            cause = f"there is no replicated Job {name!r}. {suggestion(name, self._replicas)}"
            raise dependency.error("name", cause)
        return self._has_reached(name, dependency.choice("status", "Ready", "Complete") or "Ready")

    def _has_reached(self, name: str, state: str) -> bool:
        progress = self._progress.get(name)
        jobs = sum(progress.count(key) or 0 for key in _COUNTED_AS[state]) if progress else 0
        return jobs >= self._replicas[name]

    def _children(self) -> Iterator[tuple[Fields, str, dict[str, str]]]:
        """Each Job's entry, its name, and what it gets both as labels and as annotations."""
        groups = {each.text("name"): each.text("groupName") or "default" for each in self._entries}
        group_sizes: Counter[str] = Counter()
        for role, replicas in self._replicas.items():
            group_sizes[groups[role]] += replicas
        earlier: Counter[str] = Counter()
        for entry in self._entries:
            role = entry.text("name")
            for index in range(self._replicas[role]):
                name = f"{self._name}-{role}-{index}"
                marks = {
                    "jobset-name": self._name,
                    "jobset-uid": self._document.body["metadata"]["uid"],
                    "restart-attempt": self._status.count("restarts") or 0,
                    "replicatedjob-name": role,
                    "replicatedjob-replicas": self._replicas[role],
                    "job-index": index,
                    "job-key": name_hash(self._namespace, name),
                    "global-replicas": group_sizes.total(),
                    "job-global-index": earlier.total(),
                    "group-name": groups[role],
                    "group-replicas": group_sizes[groups[role]],
                    "job-group-index": earlier[groups[role]],
                }
                yield entry, name, {_PREFIX + key: str(value) for key, value in marks.items()}
                earlier[groups[role]] += 1

    def _job(self, entry: Fields, name: str, marks: dict[str, str]) -> dict[str, Any]:
        template = entry.mapping("template")
        spec = template.mapping("spec")
        pod = spec.mapping("template")
        pod_spec = pod.required_mapping("spec")
        placement = _exclusive_placement(Fields(self._document)) | _exclusive_placement(template)
        pod_template = {
            "metadata": marked(pod, marks, marks | placement),
            "spec": self._placed(pod_spec, name, placement),
        }
        changes = {
            "completionMode": spec.text("completionMode") or "Indexed",
            "suspend": self._spec.flag("suspend"),
            "template": pod_template,
        }
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": marked(template, marks, marks | placement),
            "spec": spec.values | changes,
        }

    def _placed(self, spec: Fields, job_name: str, placement: dict[str, str]) -> dict[str, Any]:
        if _EXCLUSIVE not in placement:
            return spec.values
        if _BY_NODE_SELECTOR not in placement:
            # The real webhook does this to a Job's first pod, and pins the others to its domain.
            job_key = name_hash(self._namespace, job_name)
            return alone_in_domain(spec, placement[_EXCLUSIVE], _JOB_KEY, job_key)
        selector = {f"alpha.{_PREFIX}namespaced-job": f"{self._namespace}_{job_name}"}
        taint = {"key": f"alpha.{_PREFIX}no-schedule", "operator": "Exists", "effect": "NoSchedule"}
        return spec.values | {
            "nodeSelector": spec.texts("nodeSelector") | selector,
            "tolerations": [*(each.values for each in spec.mappings("tolerations")), taint],
        }


def _exclusive_placement(holder: Fields) -> dict[str, str]:
    annotations = holder.mapping("metadata").mapping("annotations")
    keys = (_EXCLUSIVE, _BY_NODE_SELECTOR) if annotations.has(_EXCLUSIVE) else ()
    return {key: annotations.text(key) for key in keys if annotations.has(key)}

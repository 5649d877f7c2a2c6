"""A driver whose binds can fail, and which carries out releases."""

from gangline.dialects.attempts import write_attempt
from gangline.engine.decisions import Plan, Release
from gangline.model.attempts import ATTEMPT, COMPLETED, HALF_STARTED
from gangline.testing import gang, node
from tests.evicting_driver import EvictingDriver

START = 1000


def owned(manifests, kind="ReplicaSet", name="owner"):
    """The pods among these get a controller."""
    for each in manifests:
        if each["kind"] == "Pod":
            owner = {"kind": kind, "name": name, "uid": f"{name}-uid", "controller": True}
            each["metadata"]["ownerReferences"] = [owner]
    return manifests


def owned_gang(name, size, **options):
    return owned(gang(name, size, **options))


class RecoveringDriver(EvictingDriver):
    def __init__(self, *manifests, **options):
        self.plans, self.releases = [], []
        super().__init__(node("n"), *manifests, **options)
        self.now = START

    @property
    def deleted(self):
        return sorted(name for name in self.terminating if self._pod(name).released)

    def run(self, after=0, *, slow_watch=False):
        """Time passes in one leap, as it does in an outage. A slow watch shows no binds."""
        self.now += after
        self._hide_binds = slow_watch
        for outcome in self.decisions():
            self.plans += [outcome] if isinstance(outcome, Plan) else []
            self.releases += [outcome] if isinstance(outcome, Release) else []
        self._write_excuses()

    def wait(self, seconds):
        """Time passes, and the scheduler wakes only when it has asked to."""
        end = self.now + seconds
        self.run()
        while (due := self.scheduler.next_due()) <= end:
            assert due > self.now, "it would spin"
            self.run(due - self.now)
        self.now = end

    def restart(self):
        super().restart()
        self.run()

    def show_binds(self):
        while self.unseen:
            self._show_bind(self.unseen.pop())

    def annotate(self, kind, name, annotations, **sections):
        old = self.objects[kind, name]["metadata"].get("annotations", {})
        self.change(kind, name, metadata={"annotations": old | annotations}, **sections)

    def reject(self, name):
        self.change("Pod", name, status={"phase": "Failed", "reason": "OutOfcpu"})

    def mark(self, name, reason=HALF_STARTED):
        super().mark(name, reason)

    def attempt(self, name):
        return self._pod(name).attempt._replace(peers=())

    def degraded(self, name):
        """The reason and message of the condition, or "" while it is not true."""
        root = self.scheduler.view.groups.lineage(self._group(name).key).root
        for each in self.scheduler.view.status(root).groups:
            if each.group.key.name == name and each.degraded and each.degraded.status == "True":
                return f"{each.degraded.reason}: {each.degraded.message}"
        return ""

    def warnings(self, name):
        group = self._group(name)
        return dict(self.scheduler.view.warnings(group))

    def _group(self, name):
        return next(each for each in self.scheduler.view.groups.all() if each.key.name == name)

    def _pod(self, name):
        return self.scheduler.view.pods[f"default/{name}"]

    def _show_bind(self, bound):
        annotation = {ATTEMPT: write_attempt(bound.attempt)}
        self.annotate("Pod", bound.pod.name, annotation, spec={"nodeName": bound.node})

    def _write_excuses(self):
        view = self.scheduler.view
        for group in list(view.groups.all()):
            for pod, ids in list(view.misleading(group.key)):
                self.annotate("Pod", pod.name, {COMPLETED: ids})

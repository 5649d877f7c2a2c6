"""A driver whose binds can fail, and which carries out releases."""

from gangline.dialects.attempts import write_attempt
from gangline.dialects.wire import timestamp
from gangline.engine.decisions import Plan, Release
from gangline.model.attempts import ATTEMPT, COMPLETED, HALF_STARTED, Attempt
from gangline.testing import gang, node
from tests.evicting_driver import EvictingDriver

START = 1000
_MAX_STEPS = 1000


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
        self.refused = set()
        """Pods whose binds fail."""
        self.undeletable = set()
        self.plans, self.releases, self.unseen = [], [], []
        super().__init__(node("n"), *manifests, **options)
        self.now = START

    @property
    def deleted(self):
        return sorted(name for name in self.terminating if self._pod(name).released)

    def run(self, after=0, *, slow_watch=False):
        """Time passes in one leap, as it does in an outage. A slow watch shows no binds."""
        self.now += after
        self._log.groups = []
        for _ in range(_MAX_STEPS):
            decision = self.scheduler.step(self.now)
            if decision is None:
                self._write_excuses()
                return
            if isinstance(decision.outcome, Plan):
                self._bind_all(decision.outcome, slow_watch)
            elif isinstance(decision.outcome, Release):
                self._release(decision.outcome)
        raise AssertionError(f"still deciding after {_MAX_STEPS} steps")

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
            name, host, annotation = self.unseen.pop()
            self.annotate("Pod", name, {ATTEMPT: annotation}, spec={"nodeName": host})

    def annotate(self, kind, name, annotations, **sections):
        old = self.objects[kind, name]["metadata"].get("annotations", {})
        self.change(kind, name, metadata={"annotations": old | annotations}, **sections)

    def reject(self, name):
        self.change("Pod", name, status={"phase": "Failed", "reason": "OutOfcpu"})

    def mark(self, name, reason=HALF_STARTED):
        mark = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        mark["lastTransitionTime"] = timestamp(self.now)
        self.change("Pod", name, status={"conditions": [mark]})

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

    def _bind_all(self, plan, slow_watch):
        self.plans.append(plan)
        fresh = Attempt(f"try-{len(self.plans)}", self.now, plan.group.uid, plan.required)
        attempt, pods = plan.repairs or fresh, [pod for pod, _ in plan.placements]
        annotation = write_attempt(attempt._replace(peers=tuple(pod.uid for pod in pods)))
        unbound = [pod for pod in pods if pod.name in self.refused]
        unbound = pods if unbound and plan.dry_run_first else unbound
        self.unseen += [
            (x.name, host, annotation) for x, host in plan.placements if x not in unbound
        ]
        if not slow_watch:
            self.show_binds()
        self.scheduler.settle(plan, unbound, "refused" if unbound else "", self.now, attempt)

    def _release(self, release):
        self.releases.append(release)
        for pod in release.pods:
            if not pod.released:
                self.mark(pod.name, release.reason)
        deleted = [pod for pod in release.pods if pod.name not in self.undeletable]
        for pod in deleted:
            self.change("Pod", pod.name, metadata={"deletionTimestamp": timestamp(self.now + 30)})
        self.scheduler.settle_release(release, len(deleted), self.now)

    def _write_excuses(self):
        view = self.scheduler.view
        for group in list(view.groups.all()):
            for pod, ids in list(view.misleading(group.key)):
                self.annotate("Pod", pod.name, {COMPLETED: ids})

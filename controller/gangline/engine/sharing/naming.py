"""Which queue a tree of groups is in. Only the Queues say who may be in them; a label chooses."""

from collections.abc import Collection, Iterator

from gangline.engine.cache.cache import Cache
from gangline.engine.sharing.tree import QueueNode, QueueTree
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import JOB, QUEUE
from gangline.model.pods import Pod
from gangline.model.queues import (
    BORROW_LABEL,
    KAI_QUEUE_LABEL,
    QUEUE_LABEL,
    VOLCANO_QUEUE_ANNOTATION,
)
from gangline.model.selectors import Labels, selects
from gangline.text import some_of

# Volcano and KAI write these names on work that has named no queue.
_DEFAULT_NAMES = ("default", "default-queue")
_MAX_NAMESPACES = 4096


class Naming:
    """It holds for one tree of queues, and one state of the namespaces' labels."""

    def __init__(self, tree: QueueTree, cache: Cache) -> None:
        self._tree = tree
        self._cache = cache
        self._listing: dict[str, list[QueueNode]] = {}

    def listing(self, namespace: str) -> list[QueueNode]:
        """The leaves that list a namespace. A catch-all comes after the others."""
        if (found := self._listing.get(namespace)) is None:
            if len(self._listing) > _MAX_NAMESPACES:
                self._listing.clear()
            labels = self._cache.cluster.namespace_labels(namespace)
            leaves = [x for x in self._tree.by_name.values() if not x.children]
            found = [x for x in leaves if _lists(x, namespace, labels)]
            self._listing[namespace] = found = sorted(found, key=lambda x: _catches(x, namespace))
        return found

    def resolve(self, root: GroupKey, pods: Collection[Pod]) -> tuple[QueueNode, str]:
        """The queue to charge, and why no more of its pods may start, if so."""
        listing, names = self.listing(root.namespace), self._names(root, pods)
        fallback = listing[0] if listing else self._tree.unqueued
        if len(names) > 1:
            return fallback, f"its labels name several queues: {some_of(sorted(names))}"
        if names:
            name = names.pop()
            if (named := self._tree.by_name.get(name)) is None:
                return fallback, f"there is no Queue {name}"
            if named.children:
                return fallback, f"Queue {name} has children, so it takes no work itself"
            if named not in listing:
                return fallback, f"Queue {name} does not list the namespace {root.namespace}"
            return named, self.objection(named)
        catching = _catches(fallback, root.namespace)
        if len(meant := [x.name for x in listing if _catches(x, root.namespace) == catching]) > 1:
            choice = f"choose one of {some_of(meant)} with the label {QUEUE_LABEL}"
            return fallback, f"several queues list the namespace {root.namespace}: {choice}"
        return fallback, self.objection(fallback)

    def objection(self, queue: QueueNode) -> str:
        if queue.id and QUEUE.resource in self._cache.doubtful:
            return f"Queue {queue.name} may have changed, and {QUEUE.resource} cannot be read"
        return f"Queue {queue.name} is invalid: {queue.fault[1]}" if queue.fault else ""

    def refuses_to_borrow(self, root: GroupKey, pods: Collection[Pod]) -> bool:
        marked: tuple[Pod | Group, ...] = (*pods, *self._groups(root, pods))
        values = {each.labels.get(BORROW_LABEL) for each in marked}
        return any(value and value.casefold() == "false" for value in values)

    def _names(self, root: GroupKey, pods: Collection[Pod]) -> set[str]:
        groups = list(self._groups(root, pods))
        marked: tuple[Pod | Group, ...] = (*pods, *groups)
        if own := {name for each in marked if (name := each.labels.get(QUEUE_LABEL))}:
            return own
        foreign = {each.labels.get(KAI_QUEUE_LABEL, "") for each in marked}
        foreign |= {each.annotations.get(VOLCANO_QUEUE_ANNOTATION, "") for each in marked}
        foreign |= {each.foreign_queue for each in groups}
        existing = {name for name in foreign if name in self._tree.by_name}
        if chosen := existing.difference(_DEFAULT_NAMES):
            return chosen
        return existing and existing & {each.name for each in self.listing(root.namespace)}

    def _groups(self, root: GroupKey, pods: Collection[Pod]) -> Iterator[Group]:
        """Those of the tree, and the Jobs and sets that own its pods."""
        groups = self._cache.groups
        keys = set() if root.lone else {key for key, _ in groups.tree(root)}
        for links, owner in {(pod.groups, pod.owner) for pod in pods}:
            keys.update(links)
            if owner and owner.kind == JOB.name:
                keys.add(GroupKey(JOB.resource, root.namespace, owner.name, owner.uid))
        return filter(None, map(groups.get, keys))


def _lists(queue: QueueNode, namespace: str, labels: Labels) -> bool:
    selector = queue.spec.namespace_selector
    return namespace in queue.spec.namespaces or (
        selector is not None and selects(selector, labels)
    )


def _catches(queue: QueueNode, namespace: str) -> bool:
    return queue.spec.namespace_selector == () and namespace not in queue.spec.namespaces

"""What is known of a waiting group when the search for changes begins."""

from gangline.documents import Document
from gangline.engine.decisions import Waiting
from gangline.engine.diagnosis import Diagnosis
from gangline.engine.scheduler import Scheduler
from gangline.inspection.obstacles import Obstacles
from gangline.model.groups import GroupKey


class Situation:
    def __init__(
        self,
        documents: list[Document],
        scheduler: Scheduler,
        root: GroupKey,
        obstacles: Obstacles,
        waiting: Waiting | None,
    ) -> None:
        """The scheduler has run on `documents`, and `waiting` is its verdict on the group."""
        self.documents = documents
        self.cache = cache = scheduler.cache
        self.root = root
        self.obstacles = obstacles
        why = waiting.why if waiting else None
        self.closest_domains = set(why.closest_domains() if isinstance(why, Diagnosis) else ())
        self.members = [pod for pod in scheduler.cache.groups.members_under(root) if pod.live]
        self.waiting = [pod for pod in self.members if pod.key not in cache.cluster.placed]
        keys = (key for key, _ in cache.groups.tree(root) if not key.lone)
        self.groups = [group for key in keys if (group := cache.groups.get(key))]

"""What waits in each queue, and which of it the queue's limits would admit."""

from collections import Counter

from gangline.engine.precedence.order import QueuedGroup, precedes
from gangline.engine.precedence.quota_request import QuotaRequest
from gangline.engine.sharing.limits import Headroom
from gangline.engine.sharing.standing import Standings
from gangline.model.groups import GroupKey


class WaitingDemand:
    def __init__(self) -> None:
        self._requests: dict[GroupKey, QuotaRequest] = {}
        self._queues: Counter[int] = Counter()
        self._unschedulable: dict[int, dict[GroupKey, QueuedGroup]] = {}

    def __bool__(self) -> bool:
        return bool(self._requests)

    def has_rivals(self, queue: int) -> bool:
        """Whether work of another queue waits too."""
        return len(self._queues) > (queue in self._queues)

    def set(self, key: GroupKey, request: QuotaRequest | None) -> None:
        if (old := self._requests.get(key)) == request:
            return
        if old:
            self.set_unschedulable(key, None)
            del self._requests[key]
            self._queues[old.queue] -= 1
            if not self._queues[old.queue]:
                del self._queues[old.queue]
        if request:
            self._requests[key] = request
            self._queues[request.queue] += 1

    def set_unschedulable(self, key: GroupKey, queued: QueuedGroup | None) -> None:
        """Node autoscalers buy nodes for such a group, so together they must fit the limits."""
        if request := self._requests.get(key):
            groups = self._unschedulable.setdefault(request.queue, {})
            groups.pop(key, None)
            if queued:
                groups[key] = queued

    def count_unschedulable(
        self, queued: QueuedGroup, headroom: Headroom, standings: Standings
    ) -> None:
        """Take what is asked for ahead of this group off its headroom."""
        assert queued.request
        for queue in standings.account(queued.request).queue.path[0].walk():
            for other in self._unschedulable.get(queue.id, {}).values():
                passes = queue.id == queued.request.queue and precedes(queued, other)
                if other.request and other.key != queued.key and not passes:
                    account, strict = (
                        standings.account(other.request),
                        other.request.must_be_covered,
                    )
                    headroom.extra.update(headroom.forced(other.request.smallest, account, strict))

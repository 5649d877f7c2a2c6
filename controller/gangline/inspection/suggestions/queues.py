"""Changes to the group's Queue, which only an administrator can make."""

from collections.abc import Iterator
from functools import partial

from gangline.inspection.suggestions.changes import Body, Change, Ladder
from gangline.inspection.suggestions.situation import Situation
from gangline.inspection.targets import Target
from gangline.model.queues import QuotaReport, written_quota

_MAX_STEPS = 4096


def larger_quotas(situation: Situation) -> Iterator[Ladder]:
    """A limit of the queue or of an ancestor, or the queue's own guarantee."""
    reports = {each.queue.name: each for each in situation.view.queue_reports(0)}
    own = name = situation.view.queue_of(situation.root)
    while report := reports.pop(name, None):
        for at, quota in enumerate(report.quotas[: len(report.queue.spec.quotas)]):
            if quota.waiting and quota.limit is not None:
                yield _raised(situation, name, at, quota, "limit")
            if quota.waiting and name == own:
                yield _raised(situation, name, at, quota, "guarantee")
        name = report.queue.spec.parent


def _raised(situation: Situation, queue: str, at: int, quota: QuotaReport, field: str) -> Ladder:
    start, resource = getattr(quota, field), quota.key.resource
    lacking = max(0, quota.used + quota.waiting - start)
    step = 1000 * (1 + lacking // (1000 * _MAX_STEPS))

    def raise_by(number: int) -> Change:
        amount = start + (number + 1) * step
        text = f"raise Queue {queue}'s {field} of {quota.key} to {written_quota(resource, amount)}"
        return situation.change(
            text, {Target("Queue", "", queue)}, partial(_set, at, field, amount)
        )

    return Ladder(-(-lacking // step), raise_by)


def _set(at: int, field: str, thousandths: int, queue: Body) -> None:
    queue["spec"]["quotas"][at][field] = f"{thousandths}m"

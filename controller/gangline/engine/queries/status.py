"""What the status of a tree's groups and pods should say, given the state as it is now."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import Membership, assemble, membership_of
from gangline.engine.decisions import Reason, Waiting
from gangline.engine.messages import message_for
from gangline.engine.recovery.notices import DEGRADED, degraded_condition
from gangline.engine.recovery.tracker import GangRecovery
from gangline.engine.scheduling_queue.entry import Entry, State
from gangline.model.groups import Condition, Group, GroupKey, GroupReport, Held
from gangline.model.kinds import POD_GROUP
from gangline.model.pods import Pod
from gangline.text import counted

GROUP_SCHEDULED = "PodGroupScheduled"
POD_SCHEDULED = "PodScheduled"

_NAMED_NODES = 32
_BEYOND_LIMIT = Condition(
    POD_SCHEDULED,
    "False",
    Reason.OVER_QUOTA.value,
    "the members ahead of it would use up the limit of its queue",
)


class Report(NamedTuple):
    groups: list[GroupReport]
    pods: list[tuple[Pod, Condition]]


def report(
    root: GroupKey,
    cache: Cache,
    entry: Entry | None,
    recovery: GangRecovery | None,
    adopted_api_groups: Collection[str],
) -> Report:
    groups, result = cache.groups, Report([], [])
    waiting = entry.waiting if entry else None
    members = groups.members_under(root)
    undecided = entry and (waiting is None or (entry.state is State.READY and entry.changed))
    if undecided or not _is_ours(cache, groups.get(root), members, adopted_api_groups):
        return result
    held = _held(cache, root)
    if waiting and held and root in cache.reservations.holds:
        note = f"room is held for it on {counted(held.nodes, 'node')}"
        waiting = replace(waiting, why=f"{message_for(waiting)}; {note}")
    if waiting:
        condition = _pod_condition(waiting)
        result.pods.extend(
            (
                pod,
                condition
                if waiting.admitted is None or pod.key in waiting.admitted
                else _BEYOND_LIMIT,
            )
            for pod in members
            if pod.unbound and not pod.gated and cache.owns(pod)
            if waiting.reason is Reason.PREPARING or pod.key not in cache.assumed
        )
    elif any(pod.key in cache.assumed for pod in members):
        # The watch is about to show these binds, and the report will be asked for again.
        return result
    elif isinstance(objection := assemble(root, cache), Waiting):
        waiting = objection
    # If the parents form a cycle, the members below a group cannot be counted.
    cyclic = bool(groups.lineage(root).problem)
    for key, _ in groups.tree(root):
        if key.lone or not (group := groups.get(key)) or not (shown := groups.shown_on(key)):
            continue
        membership = Membership(group) if cyclic else membership_of(group, cache.cluster)
        if found := _group_report(membership, shown, waiting):
            degraded = degraded_condition(recovery, shown.made_for or shown.key)
            if degraded is None and shown.status.condition(DEGRADED):
                degraded = Condition(DEGRADED, "False", "NotBelowMinimum", "")
            leaving = any(pod.terminating for pod in groups.members(key))
            own_room = held if key == root else None
            result.groups.append(found._replace(held=own_room, leaving=leaving, degraded=degraded))
    return result


def _is_ours(
    cache: Cache, root: Group | None, members: Collection[Pod], adopted_api_groups: Collection[str]
) -> bool:
    if members or root is None:
        return any(map(cache.owns, members)) or not members
    if root.key in cache.elsewhere:
        return False
    if root.mirror:
        return cache.serves(root.scheduler) and not root.over
    # No pod says whose group it is, and Volcano's operators create none until it has a status.
    adopted = root.kind.group in adopted_api_groups
    return (root.kind.group == POD_GROUP.group and not root.made_for) or adopted


def _held(cache: Cache, root: GroupKey) -> Held | None:
    reservations = cache.reservations
    nominated = reservations.nominations.get(root)
    reason, nodes = "Preemption", nominated.nodes if nominated else set()
    if nominated and nominated.stand_ins:
        reason = "Replacement"
    if hold := reservations.holds.get(root):
        reason, nodes = "Replacement" if hold.owner.broken else "LongWait", hold.nodes
    return Held(reason, len(nodes), tuple(sorted(nodes)[:_NAMED_NODES])) if nodes else None


def _pod_condition(waiting: Waiting) -> Condition:
    # Node autoscalers add nodes for `Unschedulable`, which also helps a search that gave up.
    short_of_room = waiting.reason in (Reason.UNSCHEDULABLE, Reason.BUDGET_EXHAUSTED)
    reason = Reason.UNSCHEDULABLE.value if short_of_room else waiting.shown_reason
    return Condition(POD_SCHEDULED, "False", reason, message_for(waiting))


def _started(membership: Membership) -> bool:
    if membership.group.composite:
        return sum(map(_started, membership.children)) >= membership.minimum
    return membership.need == 0 and all(pod.node for pod in membership.placed)


def _group_report(
    membership: Membership, shown: Group, waiting: Waiting | None
) -> GroupReport | None:
    group, memberships = membership.group, list(membership.walk())
    bound = sum(bool(pod.node) for each in memberships for pod in each.placed)
    present = sum(len(each.placed) + len(each.waiting) + each.gated for each in memberships)
    previous = shown.status.condition(GROUP_SCHEDULED)
    # The condition stays true while any member runs. A gang that restarts from nothing waits anew.
    was_scheduled = previous is not None and previous.status == "True" and (bound or not present)
    if _started(membership) or was_scheduled:
        unit = "group" if group.composite else "pod"
        message = f"started with at least {counted(membership.minimum, unit)}"
        if shown.generation > 1 and not _started(membership):
            # The spec has been edited, so the minimum may have been another then.
            message = "started earlier"
        if waiting and present > bound:
            message += f"; now {message_for(waiting)}"
        condition = Condition(GROUP_SCHEDULED, "True", Reason.SCHEDULED.value, message)
    elif waiting:
        condition = Condition(GROUP_SCHEDULED, "False", waiting.shown_reason, message_for(waiting))
    elif previous and shown.status.condition(DEGRADED):
        condition = previous
    else:
        return None
    running = sum(pod.running for pod in membership.placed)
    ended = (len(membership.succeeded), membership.failed)
    return GroupReport(shown, condition, bound, present, None, running, *ended)

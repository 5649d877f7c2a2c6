"""What the status of a tree's groups and pods should say, given the state as it is now."""

from dataclasses import replace
from typing import NamedTuple

from gangline.engine.cache.membership import Membership, assemble, membership_of
from gangline.engine.decisions import Reason, Waiting
from gangline.engine.messages import message_for
from gangline.engine.recovery.notices import DEGRADED, degraded_condition
from gangline.engine.scheduler import Scheduler
from gangline.engine.scheduling_queue.entry import State
from gangline.model.groups import Condition, Group, GroupKey, GroupReport, Held
from gangline.model.kinds import POD_GROUP
from gangline.model.pods import Pod
from gangline.text import counted

GROUP_SCHEDULED = "PodGroupScheduled"
POD_SCHEDULED = "PodScheduled"

_NAMED_NODES = 32


class Report(NamedTuple):
    groups: list[GroupReport]
    pods: list[tuple[Pod, Condition]]


def report(scheduler: Scheduler, root: GroupKey) -> Report:
    result = _placement_report(scheduler, root)
    recovery = scheduler.recovery.gangs.get(root)
    for index, each in enumerate(result.groups):
        shown = each.group
        degraded = degraded_condition(recovery, shown.made_for or shown.key)
        if degraded is None and shown.status.condition(DEGRADED):
            degraded = Condition(DEGRADED, "False", "NotBelowMinimum", "")
        result.groups[index] = each._replace(degraded=degraded)
    return result


def _placement_report(scheduler: Scheduler, root: GroupKey) -> Report:
    cache, groups = scheduler.cache, scheduler.cache.groups
    result = Report([], [])
    entry = scheduler.queue.entries.get(root)
    waiting = entry.waiting if entry else None
    tree = [key for key, _ in groups.tree(root)]
    members = [pod for key in tree for pod in groups.members(key)]
    undecided = entry and (waiting is None or (entry.state is State.READY and entry.changed))
    if undecided or not _is_ours(scheduler, groups.get(root), members):
        return result
    held = _held(scheduler, root, members)
    if waiting and held and root in cache.reservations.holds:
        note = f"room is held for it on {counted(held.nodes, 'node')}"
        waiting = replace(waiting, why=f"{message_for(waiting)}; {note}")
    if waiting:
        condition = _pod_condition(waiting)
        preparing = waiting.reason is Reason.PREPARING
        result.pods.extend(
            (pod, condition)
            for pod in members
            if pod.unbound and not pod.gated and scheduler.owns(pod)
            if preparing or pod.key not in cache.assumed
        )
    elif any(pod.key in cache.assumed for pod in members):
        # The watch is about to show these binds, and the report will be asked for again.
        return result
    elif isinstance(objection := assemble(root, cache), Waiting):
        waiting = objection
    # A tree with a cycle in it has no roll that could be called.
    cyclic = bool(groups.lineage(root).problem)
    for key in tree:
        if not key.lone and (group := groups.get(key)) and (shown := _shown_on(group, scheduler)):
            membership = (
                Membership(group) if cyclic else membership_of(group, groups, cache.cluster)
            )
            if group_report := _group_report(membership, shown, waiting):
                leaving = any(pod.terminating for pod in groups.members(key))
                result.groups.append(
                    group_report._replace(held=held if key == root else None, leaving=leaving)
                )
    return result


def _is_ours(scheduler: Scheduler, root: Group | None, members: list[Pod]) -> bool:
    if members or root is None:
        return any(map(scheduler.owns, members)) or not members
    if root.key in scheduler.cache.elsewhere:
        return False
    if root.mirror:
        return scheduler.serves(root.scheduler) and not root.over
    # With no pods, nothing says whose it is. Volcano's operators wait for a status to create any.
    adopted = root.kind.group in scheduler.config.adopt_empty_groups_of
    return (root.kind.group == POD_GROUP.group and not root.made_for) or adopted


def _shown_on(group: Group, scheduler: Scheduler) -> Group | None:
    """The object that takes the group's status."""
    if group.mirror is None:
        return group
    mirror = scheduler.cache.groups.get(group.mirror)
    return mirror if mirror and mirror.made_for == group.key else None


def _held(scheduler: Scheduler, root: GroupKey, members: list[Pod]) -> Held | None:
    reservations = scheduler.cache.reservations
    nominated = reservations.nominations.get(root)
    reason, nodes = "Preemption", nominated.nodes if nominated else set()
    if hold := reservations.holds.get(root):
        reason, nodes = "Replacement" if hold.owner.broken else "LongWait", hold.nodes
    return Held(reason, len(nodes), tuple(sorted(nodes)[:_NAMED_NODES])) if nodes else None


def _pod_condition(waiting: Waiting) -> Condition:
    # Node autoscalers add nodes for `Unschedulable`, which also ends a search that ran too long.
    short_of_room = waiting.reason in (Reason.UNSCHEDULABLE, Reason.BUDGET_EXHAUSTED)
    reason = Reason.UNSCHEDULABLE if short_of_room else waiting.reason
    return Condition(POD_SCHEDULED, "False", reason.value, message_for(waiting))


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
        condition = Condition(GROUP_SCHEDULED, "False", waiting.reason.value, message_for(waiting))
    elif previous and shown.status.condition(DEGRADED):
        condition = previous
    else:
        return None
    running = sum(pod.running for pod in membership.placed)
    return GroupReport(
        shown,
        condition,
        bound,
        present,
        None,
        running,
        len(membership.succeeded),
        membership.failed,
    )

"""Asks whether a decision still holds, just before its writes are sent."""

from collections.abc import Collection, Sequence

from gangline.engine.cycle.review import could_spare_one, objection_to_evicting, still_leaving
from gangline.engine.cycle.setting import CycleContext
from gangline.engine.decisions import Eviction, Plan
from gangline.engine.placement.validate import PlanValidator
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.runner import failure_message
from gangline.engine.scheduling_queue.enqueue import queued_group_for
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.model.pods import Pod

# How often in a row an eviction is called off for a cheaper one, before it goes ahead as it is.
_MAX_REPLANS = 3
_FEWER_WILL_DO = "room has come free, so fewer victims will do"
_OVERDUE = "the gang has run out of time to start"


class Rechecks:
    def __init__(
        self,
        context: CycleContext,
        queue: SchedulingQueue,
        recovery: Recovery,
        validator: PlanValidator,
    ) -> None:
        self._context, self._cache, self._sharing = context, context.cache, context.sharing
        self._queue = queue
        self._recovery = recovery
        self._validator = validator

    def plan(self, plan: Plan, absent: Collection[Pod] = ()) -> str:
        """Why the plan no longer holds, or the empty string."""
        if self._recovery.overdue(plan.group.key):
            return _OVERDUE
        objection = self._validator.objection_to(plan, list(absent))
        return objection or self._sharing.objection_to(plan, absent)

    def review_plan(self, plan: Plan) -> str:
        """`plan` in full, even if the plan is heavy. It may run off the loop."""
        return self._validator.objection_in_full(plan, [])

    def review_eviction(self, eviction: Eviction, now: float) -> str:
        """The slow part of `eviction`. It changes nothing, and may run off the loop."""
        assert eviction.plan
        entry = self._queue.entries[eviction.plan.group.key]
        absent = still_leaving(eviction, self._cache)
        objection = self._validator.objection_in_full(eviction.plan, absent)
        objection = objection or self._sharing.objection_to(eviction.plan, absent)
        if objection := objection or self.victims(eviction, eviction.victims, now):
            return objection
        try:
            may_replan = entry.cycles.preemption.replans < _MAX_REPLANS
            spared = may_replan and could_spare_one(self._context, eviction, entry.queued, now)
        except Exception as error:
            return failure_message(error, entry.key)
        return _FEWER_WILL_DO if spared else ""

    def eviction(self, eviction: Eviction, now: float, review: str | None = None) -> str:
        """Why the eviction is no longer allowed, of use or needed in full, or the empty string.

        `review` is what `review_eviction` has just said off the loop.
        """
        if (plan := eviction.plan) is None:
            return self.victims(eviction, eviction.victims, now)
        if self._recovery.overdue(plan.group.key):
            return _OVERDUE
        if review == "":
            objection = self.plan(plan, still_leaving(eviction, self._cache))
            return objection or self.victims(eviction, eviction.victims, now)
        if (objection := review or self.review_eviction(eviction, now)) == _FEWER_WILL_DO:
            entry = self._queue.entries[plan.group.key]
            entry.cycles.preemption.replans += 1
            entry.learned = True
        return objection

    def victims(self, eviction: Eviction, victims: Sequence[Pod], now: float) -> str:
        """Why these of its victims may no longer be evicted, or the empty string."""
        plan = eviction.plan
        self._sharing.advance(now)
        queued = (
            queued_group_for(
                plan.group.key, self._cache, self._context.evaluator.plugins, self._sharing
            )
            if plan
            else None
        )
        if plan and not queued:
            return f"{plan.group} no longer waits"
        try:
            return objection_to_evicting(
                self._context, queued, plan, victims, now, eviction.destinations
            )
        except Exception as error:
            return failure_message(error, plan and plan.group.key)

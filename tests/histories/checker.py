"""Tests the promises against the record of what really happened.

The scheduler sees the cluster late, so a decision is wrong only if it is wrong in every state that
the scheduler could have been looking at. From the engine, the checker learns only what is held.
"""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.histories.dra import prepared_pod
from tests.histories.history import NODE_GPUS, RIVAL
from tests.histories.oracle import Group, free_in, groups_in, waiting_in
from tests.histories.server import DEVICE_CLAIMS, JOBS, NODES, PODS

RELEASE_SECONDS = 6
PATIENCE_SECONDS = 2
IDLE_SECONDS = 5
_PAUSE_SECONDS = 600
# The longest for which a write is tried again, or a group backs off after a failed one.
_RETRY_SECONDS = 12
# After so many failed attempts, later groups no longer wait for a group.
_ERRORS_IN_A_ROW = 4
_BLACKOUTS = ("outage", "restart", "pods")
_FAULTS = (*_BLACKOUTS, "flaky")


class Violation(NamedTuple):
    promise: str
    text: str


class Checker:
    def __init__(self, history, record, server, loop, dra):
        self.violation = None
        self.evictions = 0
        self.evicted_at = -math.inf
        self._history, self._record, self._server, self._loop = history, record, server, loop
        self._dra = dra
        self._attempts = {}
        self._unfinished = {}
        """The attempts that have bound a pod and not reached the minimum, with group and time."""
        self._rounds = defaultdict(list)
        """For each group, the times of its evictions since it last started."""
        self._nominations = defaultdict(set)
        self._victims = set()
        self._bound_at = {}
        self._releases = defaultdict(list)
        self._suspensions = Counter()
        self._moved = Counter()
        self._unanswered = {}
        """By pod, the seat of its last bind, if that got no answer."""

    @property
    def unsure(self):
        """Whether a promise may take longer than usual to fall due."""
        slow = ("flaky", "refusal", "failing solver", "volume")
        return bool(self._unfinished or self._releases) or self._record.had(*slow, since=0)

    def fail(self, promise, text):
        if not self.violation:
            self._record.say(f"VIOLATION of {promise}: {text}")
            self.violation = Violation(promise, text)

    # What the network tells it

    def sent(self, call):
        if call.subresource == "binding":
            self._record.note_bind(call)
            self._unanswered.pop(call.name, None)

    def failed(self, call, error):
        if call.resource == DEVICE_CLAIMS:
            self._record.say(f"{call.method} {call.name} {call.subresource} fails: {error}")
        if pod := self._record.now.pods.get(prepared_pod(call)):
            self._record.note_trouble(("preparation", pod.group))
        if call.method != "GET" and (pod := self._record.now.pods.get(call.name)):
            self._record.say(f"{call.method} {call.name} {call.subresource} fails: {error}")
            if call.subresource == "binding" and not hasattr(error, "status"):
                self._unanswered[pod.name] = call.body["target"]["name"], pod.gpus
            if getattr(error, "status", 0) == 403:
                self._record.note_trouble("refusal")
                self._record.note_trouble(("refusal", pod.group))

    def landed(self, call):
        """It is called just before the write takes effect."""
        if call.resource == JOBS and call.body.get("spec", {}).get("suspend"):
            self._suspended(call.name)
        if call.resource != PODS or not (pod := self._record.now.pods.get(call.name)):
            return
        if call.subresource == "binding":
            self._bound(pod, call.body["target"]["name"])
        elif call.method == "DELETE" and pod.live:
            self._check_job_survives(pod)
            self._deleted(pod)
        elif call.body.get("status", {}).get("nominatedNodeName"):
            self._nominations[pod.group].add(round(self._loop.now, 1))

    # After each write

    def _bound(self, pod, node):
        record, now = self._record, self._loop.now
        attempt = next(x.attempt for x in reversed(record.binds) if x.pod.name == pod.name)
        group = groups_in(record.now)[pod.group]
        self._bound_at[pod.name] = now
        if attempt not in self._attempts:
            self._attempts[attempt] = began = min(
                x.time for x in record.binds if x.attempt == attempt
            )
            repair = any(name == group.name for name, _ in self._unfinished.values())
            self._unfinished[attempt] = (group.name, now)
            if not repair and pod.work.volume_after is None:
                self._loop.call_later(self._sight(), self._check_order, group.name, attempt, began)
        if group.short <= 1:
            self._unfinished = {k: v for k, v in self._unfinished.items() if v[0] != group.name}
            self._rounds.pop(group.name, None)
        self._check_capacity(pod, node)
        self._check_backfill(group, pod, node)
        self._check_room_for_workers(group, pod, node)

    def _suspended(self, name):
        if not self._server.objects[JOBS][name]["spec"].get("suspend"):
            self._suspensions[name] += 1
            pods = [x for x in self._record.now.pods.values() if x.work.name == name]
            # The members that are bound, or are only just starting to be, go with the marked ones.
            marked = [x for x in pods if x.live and self._mark_on(x.name)[0]]
            if not marked and any(x.node and x.live for x in pods) and not self.unsure:
                self.fail("Allowed", f"{name} was suspended without a mark")
            for pod in marked:
                self._deleted(pod)

    def _check_job_survives(self, pod):
        """Its pods may be deleted only after a suspension has been tried in vain."""
        tried = self._suspensions[pod.work.name] or self._record.had(*_FAULTS, since=0)
        if pod.work.dialect == "job" and not tried:
            self.fail("Jobs survive", f"deleting {pod.name} fails its Job")

    def _deleted(self, pod):
        reason, message = self._mark_on(pod.name)
        if reason == "GangDegraded":
            self._check_degraded(pod)
        if reason in ("GangHalfStarted", "GangDegraded"):
            self._releases[pod.group].append(self._loop.now)
            if not pod.work.recreated:
                self.fail("Allowed", f"{pod.name} was released, and has no controller")
            return
        if reason != "PreemptionByScheduler":
            self.fail("Allowed", f"{pod.name} was deleted without a mark")
            return
        self.evictions, self.evicted_at = self.evictions + 1, self._loop.now
        self._record.say(f"{pod.name} is evicted: {message}")
        self._check_budget(pod)
        preemptor = self._preemptor_of(pod.name)
        if preemptor and pod.name not in self._victims:
            pods = self._record.now.pods.values()
            victims = [x for x in pods if x.live and self._preemptor_of(x.name) == preemptor]
            self._victims.update(each.name for each in victims)
            # A group that goes whole is finished even when its preemptor has gone.
            if "Moved from" in message:
                self._check_moves(victims)
                self._check_pays_off(preemptor)
            elif not (pod.work.whole and self._record.had(*_FAULTS, since=0)):
                self._check_allowed(preemptor, victims)
                self._check_needed(preemptor, victims)
                self._check_pays_off(preemptor)

    def _check_degraded(self, pod):
        def is_short(state):
            group = groups_in(state).get(pod.group)
            reachable = [x for x in group.bound if x.node not in state.dead] if group else []
            return len(reachable) < pod.work.minimum

        states = self._record.between(self._loop.now - self._sight())
        if pod.work.release_after is None or not any(map(is_short, states)):
            self.fail(
                "Allowed", f"{pod.name} was released from a gang that is whole, or did not ask"
            )

    def _check_moves(self, movers):
        record = self._record
        for work in {pod.work for pod in movers}:
            if not (work.movable and work.recreated):
                self.fail("Allowed", f"{work.name} is moved without consent or a controller")
            self._moved[work.name] += sum(pod.work is work for pod in movers)
            fresh = not record.had(*_FAULTS, since=0)
            if self._moved[work.name] > len(work.gpus) and fresh:
                self.fail("Allowed", f"{work.name} is moved again within the cooldown")
            if fresh and work.name not in {name for _, name, *_ in record.now.expected}:
                self.fail("Allowed", f"{work.name} is moved without a reserved destination")

    def _check_capacity(self, pod, node):
        seen = self._record.between(self._loop.now - self._sight())[0].pods
        there = [x for x in self._record.now.pods.values() if x.node == node]
        known = [
            x for x in there if x.work.scheduler != RIVAL or seen.get(x.name, pod).node == node
        ]
        if pod.gpus + sum(each.gpus for each in known) > NODE_GPUS:
            self.fail("Capacity", f"{pod.name} overfills {node}")
        if fault := self._dra.fault_in_binding(pod.name, node):
            self.fail("Capacity", fault)

    def _check_room_for_workers(self, group, pod, node):
        """A leader goes only where its workers fit, and only a higher priority takes that room."""
        record = self._record
        states = record.between(self._loop.now - self._sight())

        def workers_fit(leader, state, *taken):
            size = len(leader.work.gpus)
            workers = Group(leader.group, [leader] * (size - 1), [leader])
            free = free_in(state, {leader.name}, [(leader.node, leader.gpus), *taken])
            return size == 1 or workers.fits(free)

        if pod.leads and not any(workers_fit(pod._replace(node=node), x) for x in states):
            self.fail("Whole", f"{pod.name} starts where its workers do not fit")
        for other in () if record.had(*_FAULTS, since=0) else groups_in(record.now).values():
            leader, *others = other.bound + other.waiting
            if leader.leads and leader.node and not others and leader.priority >= group.priority:
                kept = any(name == other.name for _, name, *_ in states[0].expected)
                had = all(workers_fit(leader, x) for x in states)
                if kept and had and not workers_fit(leader, record.now, (node, pod.gpus)):
                    self.fail("Whole", f"{pod.name} takes the room of {other.name}'s workers")

    def _check_order(self, name, attempt, began):
        record, sight = self._record, self._sight(began)
        binds = {x.pod.name: x for x in record.binds if x.attempt == attempt}.values()
        taken = [(each.node, each.pod.gpus) for each in binds]
        states = record.between(began - sight, began)
        for first in waiting_in(states[-1]):
            if first.name == name or self._excused(first, began - sight):
                continue
            if self._search_may_be_slow(began - sight) or self._struggles(first, began - sight):
                continue
            if any(self._bound_at.get(pod.name, math.inf) < math.inf for pod in first.waiting):
                continue
            if first.fits(self._usable(free_in(states[-1], taken=taken))):
                continue
            if all(self._passed_over(first.name, name, taken, x, began) for x in states):
                self.fail("Order", f"{name} took room that {first.name} fits")

    def _passed_over(self, first_name, later_name, taken, state, began):
        groups = groups_in(state)
        first, later = groups.get(first_name), groups.get(later_name)
        if not (first and first.waiting and len(first.waiting) >= first.short):
            return False
        # They got other room first, and the members that wait now did not exist in this state.
        if all(self._bound_at.get(pod.name, math.inf) <= began for pod in first.waiting):
            return False
        free = free_in(state, taken=taken)
        if not (later and later.waiting) or any(free.get(node, -1) < 0 for node, _ in taken):
            # The later group's plan was not made from this state.
            return state.time < self._record.between(began)[0].time
        reserved = any(pod.nominated for pod in later.waiting) and later.priority >= first.priority
        # The seats of pods that were still to come are kept at the priority that they ran at.
        if any(name == later_name for _, name, *_ in state.expected):
            reserved |= max(pod.priority for pod in later.waiting) >= first.priority
        room = self._room(state, {first_name, later_name}, began - self._sight(began))
        return self._precedes(first, later) and not reserved and first.fits(room)

    def _precedes(self, first, later):
        return first.position < later.position

    def _check_allowed(self, preemptor, victims):
        views = [groups_in(x) for x in self._record.between(self._loop.now - self._sight())]
        groups = [view[preemptor] for view in views if preemptor in view]
        for victim in victims:
            own = [x[victim.group] for x in views if victim.group in x and x[victim.group].bound]
            priority = min(each.priority_as_victim(victim) for each in own)
            if not any(x.work.preempts and self._may_evict(x, victim, priority) for x in groups):
                self.fail("Allowed", f"{preemptor} may not evict {victim.name}")
            if victim.work.scheduler == RIVAL and self._history.own_victims:
                self.fail("Allowed", f"{victim.name} is another scheduler's")
            spared = set.intersection(*({x.name for x in each.bound} for each in own))
            if victim.work.whole and spared - {each.name for each in victims}:
                self.fail("Allowed", f"{victim.group} goes whole, and only part was evicted")

    def _may_evict(self, group, victim, priority):
        return group.priority > priority

    def _check_budget(self, victim):
        since, desired = self._record.budgets.get(victim.work.name, (math.inf, 0))
        start = self._loop.now - self._sight()
        strict = self._history.strict or "Moved from" in self._mark_on(victim.name)[1]
        if not (strict and victim.ready) or since > max(0.001, start):
            return
        # A pod that something else has only just taken away may still be counted.
        ready = {
            pod.name
            for state in self._record.between(start)
            for pod in state.pods.values()
            if pod.work is victim.work and pod.ready and pod.live
        }
        evicted = {name for name in ready & self._victims if not self._is_live(name)}
        if len(ready - evicted) <= desired:
            self.fail("Allowed", f"evicting {victim.name} overdraws its budget")

    def _check_needed(self, preemptor, victims):
        record, start = self._record, self._loop.now - self._sight()
        if self._history.overruns:
            # The last check of a heavy group runs off the loop, and sees the state at its start.
            start = min([start, *(x for x, end in record.trouble["slow solver"] if end >= start)])
        if not (group := groups_in(record.now).get(preemptor)):
            return
        count = max(group.short, sum(bool(pod.nominated) for pod in group.waiting))
        units = defaultdict(set)
        for each in victims:
            units[each.group if each.work.whole else each.name].add(each.name)

        def fits_with(spared, state):
            # Its own members that were bound since then had their room already.
            own = [(x.node, x.gpus) for x in group.bound if not state.pods.get(x.name, x).node]
            # Just after an outage it cannot know yet that a bind never arrived.
            doubts = self._unanswered.items() if record.had("outage", since=start) else ()
            own += [seat for x, seat in doubts if x in state.pods and not state.pods[x].node]
            leaving = {
                x.name for x in state.pods.values() if self._loop.now < x.leaves_by < math.inf
            }
            gone = ({each.name for each in victims} - spared) | leaving
            then = groups_in(state).get(preemptor)
            return then and then.fits(self._room(state, {preemptor}, start, gone, own), count)

        for name, spared in () if self._excused(group, start) else units.items():
            if all(fits_with(spared, state) for state in record.between(start)):
                self.fail("Needed", f"{preemptor} would fit without evicting {name}")

    def _check_pays_off(self, preemptor):
        rounds, now = self._rounds[preemptor], self._loop.now
        # The count is on the pods, so it goes when a user deletes the last of them.
        emptied = self._record.trouble[("emptied", preemptor)]
        rounds[:] = [each for each in rounds if not emptied or each > emptied[-1][0]]
        if len(rounds) >= 2 and not self._record.had("cause gone", since=rounds[-1]):
            pause = _PAUSE_SECONDS * 2 ** (len(rounds) - 2)
            if now < rounds[-1] + pause - _RETRY_SECONDS:
                self.fail("Pays off", f"{preemptor} evicts for time {len(rounds) + 1} in a row")
        rounds.append(now)
        group = groups_in(self._record.now).get(preemptor)
        if group and (group.work.volume_after or 0) > _PAUSE_SECONDS:
            self.fail("Pays off", f"{preemptor} evicts although its volume is not ready")

    def _check_backfill(self, group, pod, node):
        """A pod that the holder could not evict again must keep off its room."""
        states = self._record.between(self._loop.now - self._sight())
        since, _ = self._record.budgets.get(pod.work.name, (math.inf, 0))
        if not self._history.strict or since > states[0].time or pod.nominated:
            return
        groups = groups_in(self._record.now)
        for name, seats in states[0].held.items():
            holder = groups.get(name)
            lasted = all(each.held.get(name) == seats for each in states)
            if lasted and holder and holder.priority > group.priority and not group.bound:
                held = sum(each.gpus for each in holder.waiting if seats.get(each.name) == node)
                if held + pod.gpus > NODE_GPUS:
                    self.fail("No idle room", f"{pod.name} has a budget, and blocks {name}'s hold")

    # As time passes

    def tick(self):
        record, now = self._record, self._loop.now
        if record.had(*_BLACKOUTS, since=now - IDLE_SECONDS):
            return
        for group in waiting_in(record.now):
            self._check_idle(group)
        for attempt, (name, began) in self._unfinished.items():
            self._check_half_start(attempt, name, began)

    def _check_idle(self, group):
        record, now = self._record, self._loop.now
        backs_off = record.had("flaky", "refusal", since=now - 2 * _RETRY_SECONDS)
        start = now - (_RETRY_SECONDS if backs_off else IDLE_SECONDS) - self._history.lag
        if record.had(*_FAULTS, since=start + 1) or self._excused(group, start):
            return
        # The pause after a failed search doubles, up to a minute.
        pause = min(60, max(20, 2 ** (len(record.trouble["failing solver"]) - 1)))
        if record.had("slow solver", since=start) or record.had(
            "failing solver", since=start - pause
        ):
            return
        states = record.between(start)[::-1]

        def could_start(state, without=()):
            then = groups_in(state).get(group.name)
            same = then and then.waiting and then.bound == group.bound
            return same and then.fits(self._room(state, {group.name}, start, without))

        if all(map(could_start, states)):
            self.fail("No idle room", f"{group.name} has fitted for {now - start:.0f} s")
        elif (victims := self._sure_victims(group, states)) and could_start(record.now, victims):
            self.fail("No idle room", f"{group.name} could have evicted its way in")

    def _sure_victims(self, group, states):
        """The pods that the group could have evicted at any time in these states."""
        record, history, start = self._record, self._history, states[-1].time
        needy = group.short or not group.work.minimum
        if not (needy and group.work.preempts) or len(self._nominations[group.name]) >= 2:
            return set()
        if record.had(("rejection", group.work.name), since=0):
            return set()
        if len(states) > 1 or any(not pod.live for pod in record.now.pods.values()):
            return set()
        if record.had("budgets", "ours", "native", "composites", since=start):
            return set()
        return {
            pod.name
            for other in groups_in(record.now).values()
            if other.name != group.name and other.work.name not in self._server.protected
            if not (history.strict and other.work.name in record.budgets)
            if not (history.own_victims and other.work.scheduler == RIVAL)
            for pod in other.bound
            if self._surely_yields(other, pod, group)
        }

    def _surely_yields(self, owner, pod, group):
        return owner.priority_as_victim(pod) < group.priority

    def _check_half_start(self, attempt, name, began):
        record, start = self._record, self._loop.now - RELEASE_SECONDS - _RETRY_SECONDS
        if began > start or record.had(*_FAULTS, "ours", "native", since=start):
            return
        pods = [x.pod for x in record.binds if x.attempt == attempt]
        work = pods[0].work
        # A successor cannot know of a member that was deleted before it was bound.
        traceless = record.had("restart", since=began) and not all(
            self._is_live(x.name) for x in pods
        )
        holding = any(self._is_live(x.name) and x.name in self._bound_at for x in pods)
        # Its workers are never made, and only they could show that the start has failed.
        holding = holding and not all(x.leads and self._is_on_a_dead_node(x.name) for x in pods)
        if holding and work.recreated and work.name not in self._server.protected and not traceless:
            self.fail("Whole", f"{name} is still half-started")

    def finish(self):
        """The history has settled."""
        record, pods = self._record, self._server.objects[PODS]
        for group in waiting_in(record.now):
            rounds = self._rounds.get(group.name)
            if (
                rounds
                and not record.had(*_FAULTS, since=0)
                and self._waited_since(group, rounds[0])
            ):
                conditions = pods[group.waiting[0].name]["status"].get("conditions", ())
                if not any(re.search("evict|bind|bound", x["message"]) for x in conditions):
                    self.fail("Pays off", f"{group.name} does not say why it evicted in vain")
        for name, job in self._server.objects[JOBS].items():
            staying = any(pod.work.name == name for pod in record.now.pods.values())
            if job["spec"].get("suspend") and not staying:
                self.fail("Jobs survive", f"{name} is still suspended")
        for name in () if record.provisioning else self._dra.leaked():
            self.fail("No idle room", f"the claim {name} is still allocated")
        nominated = {pod.nominated for pod in record.now.pods.values()}
        for name, node in self._server.objects[NODES].items():
            if name in record.now.usable - nominated and node["spec"].get("taints"):
                self.fail("No idle room", f"{name} is still tainted")

    # What they share

    def _sight(self, at=None):
        """How old the state that a write rests on can be."""
        at = self._loop.now if at is None else at
        delayed = self._record.had(*_FAULTS, since=at - _RETRY_SECONDS)
        return self._history.lag + (_RETRY_SECONDS if delayed else 0.5)

    def _room(self, state, owners, since, without=(), also_taken=()):
        """What is free, less all that may have been set aside for other groups since that time."""
        record = self._record
        seats = {(x.pod.name, x.node) for x in record.binds if x.time >= since}
        claimed = {seat for seat, until in record.allocations.values() if until > max(0, since)}
        seats |= claimed
        # The claim of a pod that has gone is in the way of its own group too.
        lingering = {name for name, _ in claimed} - record.now.pods.keys()
        for each in record.between(since):
            seats.update((pod.name, pod.nominated) for pod in each.pods.values() if pod.nominated)
            seats.update(seat for held in each.held.values() for seat in held.items())
        known = record.seen | record.now.pods | state.pods
        taken = [
            (node, pod.gpus)
            for name, node in seats
            if (pod := known.get(name.partition("+")[0]))
            and (pod.group not in owners or name in lingering)
            if name not in state.pods or not pod.node
        ]
        expected = {seat for each in record.between(since) for seat in each.expected}
        taken += [(node, gpus) for _, name, node, gpus in expected if name not in owners]
        return self._usable(free_in(state, without, [*taken, *also_taken]))

    def _usable(self, free):
        return {x: room for x, room in free.items() if x not in self._server.refused_nodes}

    def _excused(self, group, since):
        """Whether something that the promises allow for may have kept the group waiting."""
        record, releases = self._record, self._releases.get(group.name, ())
        if releases and since < releases[-1] + 5 * 2 ** len(releases):
            return True
        # The room of a gang that waits for its volume is taken, and nothing shows where it is.
        if record.provisioning or record.had("volume", since=since):
            return True
        kinds = () if group.work.minimum is None else (group.work.dialect,)
        return record.had(*kinds, since=since - IDLE_SECONDS)

    def _struggles(self, group, since):
        """Whether its own writes were failing, so that it could not use the room that it fits."""
        if len(self._record.trouble.get(("preparation", group.name), ())) >= _ERRORS_IN_A_ROW:
            return self._record.had(("preparation", group.name), since=since)
        tries = sum(x.time >= since and x.pod.group == group.name for x in self._record.binds)
        return tries > 6 or self._record.had(("refusal", group.name), since=since)

    def _search_may_be_slow(self, since):
        return self._record.had("slow solver", "failing solver", since=since - _RETRY_SECONDS)

    def _waited_since(self, group, time):
        names = {pod.name for pod in group.waiting}
        complete = len(names) >= group.short and (group.short or not group.work.minimum)
        return complete and names <= self._record.between(time)[0].pods.keys()

    def _is_live(self, name):
        return name in self._record.now.pods and self._record.now.pods[name].live

    def _is_on_a_dead_node(self, name):
        pod = self._record.now.pods.get(name)
        return bool(pod) and pod.node in self._record.now.dead and not pod.ready

    def _mark_on(self, name):
        conditions = self._server.objects[PODS][name]["status"].get("conditions", ())
        marks = (x for x in conditions if x["type"] == "DisruptionTarget")
        return next(((x["reason"], x["message"]) for x in marks), ("", ""))

    def _preemptor_of(self, name):
        found = re.search(r"(?:Preempted by|to make room for) \w+ (\S+)", self._mark_on(name)[1])
        return found and found[1].removeprefix("default/")

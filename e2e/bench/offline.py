"""The engine with no API server, fed as the watches would feed it."""

import asyncio
import time

import msgspec

from e2e.bench.contenders import SCHEDULER_NAME
from gangline.config import Config, convert_strictly
from gangline.engine.decisions import Eviction, Pause, Plan, SolveRequest
from gangline.engine.scheduler import Scheduler
from gangline.inputs.feeds import feeds
from gangline.live.apply.solvers import Solvers
from gangline.live.loop import CYCLE_SECONDS
from gangline.live.notifier import Notifier
from gangline.model.kinds import POD
from gangline.telemetry.tracing import NO_TRACING


class Engine:
    def __init__(self, settings=None):
        config = convert_strictly(settings or {}, Config, "settings")
        self.scheduler = Scheduler(config, [SCHEDULER_NAME])
        self.searched = False
        self._feeds = {
            (feed.reader.kind.api_version, feed.reader.kind.name): feed
            for feed in feeds(self.scheduler)
        }

    def load(self, manifests):
        for manifest in manifests:
            feed = self._feeds[manifest["apiVersion"], manifest["kind"]]
            record = feed.reader.read(msgspec.json.encode(manifest))
            feed.deliver(record.key, record.value)

    def decide(self, now=0):
        """Run cycles until none is due. Returns their outcomes, and the seconds that they took."""
        scheduler, outcomes = self.scheduler, []
        started = time.perf_counter()
        while decision := scheduler.step(now):
            if isinstance(decision.outcome, SolveRequest):
                self.searched = True
                scheduler.answer(decision.key, decision.outcome.solve())
            elif not isinstance(decision.outcome, Pause):
                outcomes.append(decision.outcome)
                if isinstance(decision.outcome, Plan):
                    scheduler.settle(decision.outcome, (), "", now)
        return outcomes, time.perf_counter() - started

    def decide_as_live(self, memory):
        """As `decide`, in slices and with searches in processes. Victims leave at once.

        Also returns the longest that the loop was kept, and the highest reading of `memory`.
        """
        self.scheduler.limit_slices(CYCLE_SECONDS, time.perf_counter)
        return asyncio.run(self._decide_as_live(memory))

    async def _decide_as_live(self, memory):
        scheduler, outcomes, longest, peak = self.scheduler, [], 0, 0
        solvers = Solvers(scheduler, Notifier(), NO_TRACING)
        started = began = time.perf_counter()
        while decision := scheduler.step(0):
            outcome = decision.outcome
            if isinstance(outcome, Plan):
                scheduler.settle(outcome, (), scheduler.recheck(outcome), 0)
            longest = max(longest, time.perf_counter() - began)
            if isinstance(outcome, SolveRequest):
                search = asyncio.create_task(solvers.solve(decision, outcome))
                while not (await asyncio.wait([search], timeout=0.05))[0]:
                    peak = max(peak, memory())
                search.result()
            elif isinstance(outcome, Eviction):
                scheduler.settle_eviction(outcome, (), "", 0)
                for victim in outcome.victims:
                    scheduler.observe(POD, victim.key, None)
            elif not isinstance(outcome, Pause):
                outcomes.append(outcome)
            began = time.perf_counter()
        return outcomes, began - started, longest, max(peak, memory())


def placed(outcomes):
    return sum(len(each.placements) for each in outcomes if isinstance(each, Plan))

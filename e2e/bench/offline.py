"""The engine with no API server, fed as the watches would feed it."""

import time

import msgspec

from e2e.bench.contenders import SCHEDULER_NAME
from gangline.config import Config
from gangline.engine.decisions import Pause, Plan, SolveRequest
from gangline.engine.scheduler import Scheduler
from gangline.inputs.feeds import feeds


class Engine:
    def __init__(self):
        self.scheduler = Scheduler(Config(), [SCHEDULER_NAME])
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

    def decide(self):
        """Run cycles until none is due. Returns their outcomes, and the seconds that they took."""
        scheduler, outcomes = self.scheduler, []
        started = time.perf_counter()
        while decision := scheduler.step(0):
            if isinstance(decision.outcome, SolveRequest):
                self.searched = True
                scheduler.answer(decision.key, decision.outcome.solve())
            elif not isinstance(decision.outcome, Pause):
                outcomes.append(decision.outcome)
                if isinstance(decision.outcome, Plan):
                    scheduler.settle(decision.outcome, (), "", 0)
        return outcomes, time.perf_counter() - started


def placed(outcomes):
    return sum(len(each.placements) for each in outcomes if isinstance(each, Plan))

"""Names the plugins that slow the scheduler down, in the log and in a metric."""

import math
import time
from collections.abc import Sequence

from gangline.engine.framework.calls import HookCall
from gangline.live.monitoring.metrics import Metrics
from gangline.telemetry.logs import get_logger

# A hook is slow if its calls take this long on average. That is judged each time that they have
# added up to a slice of the loop.
_SECONDS_PER_CALL = 0.005
_SECONDS_IN_ALL = 0.1
_LOG_SECONDS = 60

_log = get_logger(__name__)


class SlowPlugins:
    def __init__(self, calls: Sequence[HookCall], metrics: Metrics) -> None:
        self._calls = calls
        self._metrics = metrics
        self._seen = dict.fromkeys(calls, (0, 0.0))
        self._logged_at = dict.fromkeys(calls, -math.inf)

    def check(self) -> None:
        """Look at what the hooks have taken since the last check."""
        for call in self._calls:
            count, seconds = call.count - self._seen[call][0], call.seconds - self._seen[call][1]
            if seconds >= _SECONDS_IN_ALL:
                self._seen[call] = call.count, call.seconds
                if seconds >= count * _SECONDS_PER_CALL:
                    self._report(call, count, seconds)

    def _report(self, call: HookCall, count: int, seconds: float) -> None:
        self._metrics.plugin_was_slow(call.plugin, call.hook, count)
        if time.monotonic() - self._logged_at[call] >= _LOG_SECONDS:
            self._logged_at[call] = time.monotonic()
            each = round(seconds / count, 3)
            _log.warning(
                "A plugin is slow", plugin=call.plugin, hook=call.hook, seconds_per_call=each
            )

"""How many deleted pods a Job can bear."""

import math

from gangline.dialects.wire import Wire
from gangline.model.attempts import FailureBudget

_DEFAULT_BACKOFF_LIMIT = 6


class _Pattern(Wire):
    type: str = ""
    status: str = "True"


class _Rule(Wire):
    action: str = ""
    on_pod_conditions: tuple[_Pattern, ...] = ()


class _Policy(Wire):
    rules: tuple[_Rule, ...] = ()


class FailureRules(Wire, kw_only=True):
    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    pod_failure_policy: _Policy | None = None

    def budget(self, failed: int) -> FailureBudget:
        limit, per_index = self.backoff_limit, self.backoff_limit_per_index
        default = _DEFAULT_BACKOFF_LIMIT if per_index is None else math.inf
        counted = FailureBudget(
            (default if limit is None else limit) - failed,
            math.inf if per_index is None else per_index,
        )
        # The first rule that matches decides, and we cannot know how a killed pod will end.
        may_count = False
        for rule in self.pod_failure_policy.rules if self.pod_failure_policy else ():
            certain = _Pattern("DisruptionTarget") in rule.on_pod_conditions
            if rule.action in ("FailJob", "FailIndex"):
                return FailureBudget(0, 0)
            may_count |= rule.action == "Count"
            if certain:
                return counted if may_count else FailureBudget(math.inf, math.inf)
        return counted

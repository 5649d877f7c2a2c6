"""The shipped ClusterRole grants what the code asks for, and nothing else."""

from itertools import product

import yaml

from gangline.config import Config
from gangline.dialects.foreign import FOREIGN_READERS
from gangline.engine.scheduler import Scheduler
from gangline.install import rbac
from gangline.kube.discovery import Permission
from gangline.live.loop import Loop
from gangline.live.monitoring.metrics import Metrics
from gangline.live.watching.preflight import _WRITES, DELETING_CLAIMS, SUSPENDING, permissions_for
from gangline.telemetry.tracing import NO_TRACING

# The reporter falls back to these where an older CRD has no status subresource.
FALLBACKS = [Permission("patch", reader.kind) for reader in FOREIGN_READERS]


async def test_the_role_matches_the_code():
    scheduler = Scheduler(Config(), None)
    feeds = Loop(None, scheduler, NO_TRACING, Metrics()).feeds
    asked = {
        (each.verb, each.kind.group, f"{each.kind.plural}/{each.subresource}".rstrip("/"))
        for each in (
            *_WRITES,
            *SUSPENDING,
            DELETING_CLAIMS,
            *FALLBACKS,
            *(x for feed in feeds for x in permissions_for(feed)),
        )
    }
    role = next(yaml.safe_load_all(rbac("any")))
    granted = {
        each
        for rule in role["rules"]
        for each in product(rule["verbs"], rule["apiGroups"], rule["resources"])
    }
    assert granted == asked, "Bring config/install/cluster-roles.yaml into line with the code"

"""The scheduler's configuration file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from gangline.documents import read_documents
from gangline.errors import InputError
from gangline.model.selectors import LABEL_KEY
from gangline.strict_settings import NOT_A_KEY
from gangline.strict_settings import convert_strictly as convert_strictly
from gangline.text import counted, printable

_HEADER = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
NamespaceName = Annotated[str, Meta(max_length=63, pattern=rf"^{_DNS_LABEL}\Z")]
ObjectName = Annotated[str, Meta(max_length=253, pattern=rf"^{_DNS_LABEL}(\.{_DNS_LABEL})*\Z")]


class PluginEntry(Struct, frozen=True, rename="camel"):
    name: Annotated[str, Meta(min_length=1)]
    enabled: bool = True
    # None keeps the plugin's own weight.
    weight: Annotated[float, Meta(ge=0, le=1_000_000)] | None = None
    args: dict[str, Any] = {}


class QueueConfig(Struct, frozen=True, rename="camel"):
    initial_backoff_seconds: Seconds = 0.25
    max_backoff_seconds: Seconds = 10.0
    sweep_seconds: Seconds = 60.0

    def __post_init__(self) -> None:
        if self.initial_backoff_seconds > self.max_backoff_seconds:
            raise ValueError(
                f"initialBackoffSeconds ({self.initial_backoff_seconds:g}) is more than "
                f"maxBackoffSeconds ({self.max_backoff_seconds:g})"
            )


class SearchConfig(Struct, frozen=True, rename="camel"):
    solver_nodes: Annotated[int, Meta(ge=0, lt=2**31)] = 20_000
    solver_variables: Annotated[int, Meta(ge=1)] = 100_000
    backtrack_steps: Annotated[int, Meta(ge=0)] = 20_000
    timeout_seconds: Seconds = 30.0
    memory_mib: Annotated[int, Meta(ge=16, le=2**20)] = field(name="memoryMiB", default=256)
    patience_seconds: Annotated[float, Meta(ge=0, le=3600)] = 2.0


class PriorityConfig(Struct, frozen=True, rename="camel"):
    trusted_namespaces: tuple[NamespaceName, ...] = ()
    victim_ceiling: Annotated[int, Meta(ge=-(2**31), le=1_000_000_000)] = 1_000_000_000
    victim_patience_seconds: Seconds = 30.0
    preemption_delay_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 0.0


class HoldConfig(Struct, frozen=True, rename="camel"):
    enabled: bool = True
    after_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 300.0
    min_members: Annotated[int, Meta(ge=1)] = 2
    max_share: Annotated[float, Meta(ge=0, le=1)] = 0.25
    oversize_alone: bool = True
    stall_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 3600.0
    follower_seconds: Seconds = 900.0


class SharingConfig(Struct, frozen=True, rename="camel"):
    reclaim: Literal["Enforce", "ReportOnly"] = "Enforce"
    max_reclaimed_pods_per_minute: Annotated[int, Meta(ge=1)] | None = None
    max_reclaim_delay_seconds: Annotated[int, Meta(ge=1, le=86_400)] = 300
    usage_half_life_seconds: Annotated[float, Meta(ge=1, le=1e9)] = 86_400.0
    system_namespaces: tuple[NamespaceName, ...] = ("kube-system",)


class BindingConfig(Struct, frozen=True, rename="camel"):
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 32
    prepare_timeout_seconds: Seconds = 600.0
    release_after_seconds: Seconds = 60.0
    release_even_if_work_is_lost: bool = False
    taint_nominated_nodes: bool = False


class JobConfig(Struct, frozen=True, rename="camel"):
    suspend: bool = True


class DefaultLevel(Struct, frozen=True):
    key: Annotated[str, Meta(max_length=317, pattern=rf"^{LABEL_KEY}\Z")]
    mode: Literal["Required", "Preferred"] = "Required"


class GangDefaults(Struct, frozen=True, rename="camel"):
    release_degraded_after_seconds: Annotated[int, Meta(ge=0, lt=10**9)] | None = None
    disruption_mode: Literal["Pod", "PodGroup"] = "Pod"
    topology: Annotated[tuple[DefaultLevel, ...], Meta(max_length=8)] = ()

    def __post_init__(self) -> None:
        if len({level.key for level in self.topology}) < len(self.topology):
            raise ValueError("topology: a key is listed twice")


class MoveConfig(Struct, frozen=True, rename="camel"):
    consolidate: bool = True
    cooldown_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 3600.0
    replacement_seconds: Seconds = 120.0
    max_unreachable_share: Annotated[float, Meta(ge=0, le=1)] = 0.1


class LeaderElectionConfig(Struct, frozen=True, rename="camel"):
    namespace: NamespaceName | None = None
    name: ObjectName | None = None
    lease_seconds: Seconds = 15.0
    renew_deadline_seconds: Seconds = 10.0
    retry_seconds: Seconds = 2.0

    def __post_init__(self) -> None:
        if not self.lease_seconds > self.renew_deadline_seconds > 1.2 * self.retry_seconds:
            raise ValueError("leaseSeconds > renewDeadlineSeconds > 1.2 * retrySeconds must hold")


class Config(Struct, frozen=True, rename="camel"):
    scheduler_names: Annotated[tuple[ObjectName, ...], Meta(min_length=1)] = ("gangline",)
    node_selector: dict[str, str] = {}
    plugins: tuple[PluginEntry, ...] = ()
    adopt_empty_groups_of: tuple[Literal["scheduling.volcano.sh"], ...] = ()
    queue: QueueConfig = QueueConfig()
    search: SearchConfig = SearchConfig()
    priorities: PriorityConfig = PriorityConfig()
    holds: HoldConfig = HoldConfig()
    binding: BindingConfig = BindingConfig()
    leader_election: LeaderElectionConfig = LeaderElectionConfig()
    sharing: SharingConfig = SharingConfig()
    jobs: JobConfig = JobConfig()
    defaults: GangDefaults = GangDefaults()
    moves: MoveConfig = MoveConfig()
    # The file's path, for messages.
    source: Annotated[str, NOT_A_KEY] = "the default configuration"

    def __post_init__(self) -> None:
        for name, count in Counter(plugin.name for plugin in self.plugins).items():
            if count > 1:
                raise ValueError(f"plugins: {name!r} is listed {count} times")


def load_config(path: Path | None) -> Config:
    """The configuration in this file, or the defaults if there is none."""
    if path is None:
        return Config()
    source = printable(str(path))
    documents = read_documents([str(path)])
    if len(documents) != 1:
        raise InputError(
            f"{source}: expected one {_HEADER['kind']} of {_HEADER['apiVersion']}, "
            f"found {counted(len(documents), 'document')}"
        )
    settings = dict(documents[0].body)
    for key, expected in _HEADER.items():
        if (found := settings.pop(key)) != expected:
            raise InputError(f"{source}: {key}: expected {expected!r}, got {found!r}")
    return structs.replace(convert_strictly(settings, Config, source), source=source)

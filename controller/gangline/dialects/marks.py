"""Other schedulers' marks on pods. Ignoring one would silently break a gang or a hard rule."""

from collections.abc import Iterator

from gangline.dialects.wire import Metadata

MIN_MEMBER = (
    "scheduling.volcano.sh/group-min-member",
    "kai.scheduler/batch-min-member",
    "kai.scheduler/min-member",
)
KAI_REQUIRED = "kai.scheduler/topology-required-placement"
KAI_PREFERRED = "kai.scheduler/topology-preferred-placement"
KUEUE_GROUP = "kueue.x-k8s.io/pod-group-name"
KUEUE_COUNT = "kueue.x-k8s.io/pod-group-total-count"
_MODE = "volcano.sh/network-topology-mode"
_TIER = "volcano.sh/network-topology-highest-tier"

GANGS = frozenset(
    [
        "armadaproject.io/gangId",
        "gang.scheduling.koordinator.sh/name",
        "godel.bytedance.com/pod-group-name",
        "grove.io/podgang",
        "pod-group.scheduling.sigs.k8s.io",
        "pod-group.scheduling.sigs.k8s.io/name",
        "yunikorn.apache.org/task-group-name",
        "yunikorn.apache.org/task-groups",
    ]
)
# Annotations that state a hard rule, each with its harmless values.
_HARD_RULES = {
    "gpu-fraction": (),
    "gpu-memory": (),
    "gpu-fraction-num-devices": (),
    "kai.scheduler/segment-size": (),
    KAI_REQUIRED: (),
    "kai.scheduler/segment-topology-required-placement": (),
    _MODE: ("soft",),
    "volcano.sh/numa-topology-policy": ("none", "best-effort"),
}
UNHONOURED = GANGS | _HARD_RULES.keys() | {_TIER}


def unhonoured(metadata: Metadata, in_a_group: bool) -> frozenset[str]:
    """Names for `Pod.rules`. The mark of a gang does no harm on a pod that names a group too."""
    if UNHONOURED.isdisjoint(metadata.annotations) and GANGS.isdisjoint(metadata.labels):
        return frozenset()
    return frozenset(_unhonoured(metadata, in_a_group))


def gang_marks(metadata: Metadata) -> Iterator[str]:
    for what, marks in (("annotation", metadata.annotations), ("label", metadata.labels)):
        yield from (f"the {what} {key}" for key in GANGS & marks.keys())


def _unhonoured(metadata: Metadata, in_a_group: bool) -> Iterator[str]:
    notes = metadata.annotations
    if not in_a_group:
        yield from gang_marks(metadata)
    for key, harmless in _HARD_RULES.items():
        if notes.get(key, "") not in ("", *harmless):
            yield f"the annotation {key}"
    # Volcano's default mode is hard.
    if notes.get(_TIER) and not notes.get(_MODE):
        yield f"the annotation {_TIER}"

import msgspec
import pytest

from gangline.dialects.group_status import group_status_patch
from gangline.dialects.podgroups import POD_GROUPS
from gangline.model.groups import Condition, GroupReport
from gangline.testing import pod_group

WAITS = Condition("PodGroupScheduled", "False", "Unschedulable", "1 of 2 pods fit")
FIRST, LATER = "1970-01-01T00:00:00Z", "1970-01-01T00:01:00Z"


def stored(status=None, generation=1):
    manifest = pod_group("g", 2) | {"status": status}
    manifest["metadata"]["generation"] = generation
    return POD_GROUPS.read(msgspec.json.encode(manifest)).value


WRITTEN = group_status_patch(GroupReport(stored(), WAITS, 0, 2), now=0)["status"]


def test_nothing_is_written_twice():
    assert group_status_patch(GroupReport(stored(WRITTEN), WAITS, 0, 2), now=60) is None


@pytest.mark.parametrize(
    ("change", "members", "generation", "since"),
    [
        ({"message": "0 of 2 pods fit"}, 2, 1, FIRST),
        ({}, 3, 1, FIRST),
        ({}, 2, 2, FIRST),
        ({"status": "True"}, 2, 1, LATER),
    ],
)
def test_only_a_new_status_is_a_transition(change, members, generation, since):
    condition = msgspec.structs.replace(WAITS, **change)
    patch = group_status_patch(
        GroupReport(stored(WRITTEN, generation), condition, 0, members), now=60
    )
    [written] = (WRITTEN | patch["status"])["conditions"]
    assert (written["lastTransitionTime"], written["observedGeneration"]) == (since, generation)


def test_the_conditions_of_others_are_kept():
    theirs = {"type": "A", "status": "True", "reason": "B", "message": "C"}
    theirs["lastTransitionTime"] = FIRST
    patch = group_status_patch(GroupReport(stored({"conditions": [theirs]}), WAITS, 0, 2), now=60)
    assert patch["status"]["conditions"][0] == theirs

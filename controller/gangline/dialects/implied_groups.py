"""The group that a Job or a set implies is either dissolved, or shown as a PodGroup."""

from hashlib import blake2b

from msgspec.structs import replace

from gangline.dialects.wire import Metadata
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP


def dissolved(group: Group) -> Group:
    """Marks the group as no gang, so that its pods are scheduled one by one."""
    # A changing count of finished pods would requeue all the waiting pods whenever one pod ends.
    return replace(group, dissolved=True, finished=0)


def mirrored(group: Group, owner: Metadata, over: bool) -> Group:
    """Name the PodGroup that shows this group. A successor with the same name gets another."""
    if group.dissolved:
        return group
    # The garbage collector removes a deleted owner's PodGroup, and we must not make it again.
    over = over or owner.deletion_timestamp is not None
    suffix = blake2b(f"{group.uid}/{group.key.name}".encode(), digest_size=4).hexdigest()
    name = f"{group.key.name.replace('/', '-')[:54].rstrip('.-')}-{suffix}"
    return replace(group, mirror=GroupKey(POD_GROUP.resource, group.key.namespace, name), over=over)

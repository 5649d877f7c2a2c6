"""What becomes of the group that a Job or a set implies: it is dissolved, or shown."""

from hashlib import blake2b

from msgspec.structs import replace

from gangline.dialects.wire import Metadata
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP


def dissolved(group: Group) -> Group:
    # Without the count, which would put every waiting pod back in the queue as each other one ends.
    return replace(group, dissolved=True, finished=0)


def mirrored(group: Group, owner: Metadata, over: bool) -> Group:
    """Name the PodGroup that shows this group. A successor with the same name gets another."""
    if group.dissolved:
        return group
    # The garbage collector is removing what it owns, and nothing must be made again.
    over = over or owner.deletion_timestamp is not None
    suffix = blake2b(f"{group.uid}/{group.key.name}".encode(), digest_size=4).hexdigest()
    name = f"{group.key.name.replace('/', '-')[:54].rstrip('.-')}-{suffix}"
    return replace(group, mirror=GroupKey(POD_GROUP.resource, group.key.namespace, name), over=over)

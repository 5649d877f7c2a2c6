"""Whether a pod may be moved."""

from gangline.engine.cache.cache import Cache
from gangline.model.attempts import MOVABLE
from gangline.model.pods import Pod


def is_movable(pod: Pod, cache: Cache) -> bool:
    """The nearest annotation decides. Only we would take its replacement to the destination."""
    if pod.owner is None or not cache.owns(pod):
        return False
    if (word := pod.annotations.get(MOVABLE)) is None and pod.groups:
        groups = cache.groups
        key = groups.key_of(pod)
        keys = () if key.lone else (key, groups.lineage(key).root)
        above = filter(None, (*map(groups.get, keys), groups.owners.top_of(pod)))
        word = next((x.annotations[MOVABLE] for x in above if MOVABLE in x.annotations), None)
    return word is not None and word.lower() == "true"

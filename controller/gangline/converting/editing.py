"""Changes to mappings that leave the other keys in their order, for a small diff."""

from typing import Any

from gangline.documents.fields import Fields


def replace_key(mapping: dict[str, Any], old: str, new: str, value: Any) -> None:
    """Put `new` where `old` was, or else last."""
    entries = [(new if key == old else key, item) for key, item in mapping.items()]
    mapping.clear()
    mapping.update(entries)
    mapping[new] = value


def set_marks(holder: Fields, section: str, changes: dict[str, str | None]) -> None:
    """Set an object's `labels` or `annotations`. None removes one, and what that leaves empty."""
    metadata = holder.mapping("metadata").values
    before = holder.mapping("metadata").mapping(section).values
    after = before | changes
    after = {key: text for key, text in after.items() if text is not None or key not in changes}
    if after == before:
        return
    if after:
        metadata[section] = after
    else:
        del metadata[section]
    if not metadata:
        del holder.values["metadata"]
        return
    if "metadata" not in holder.values:
        spec = holder.values["spec"]
        replace_key(holder.values, "spec", "metadata", metadata)
        holder.values["spec"] = spec
    holder.values["metadata"] = metadata

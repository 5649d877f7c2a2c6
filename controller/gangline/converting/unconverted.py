"""Warns of the gangs, and of the unknown makers of pods, that are copied as they are."""

from gangline.converting.targets import Target
from gangline.converting.workspace import Draft, Workspace
from gangline.dialects import marks
from gangline.dialects.gang_annotations import ANNOTATIONS
from gangline.dialects.links import GROUP_LABEL, KAI_ANNOTATION
from gangline.documents.fields import kind_of
from gangline.documents.nesting import has_link_field, is_pod_template, makes_pods, nested

_GANG_MARKS = (*marks.MIN_MEMBER, marks.KUEUE_GROUP, KAI_ANNOTATION, *sorted(marks.GANGS))
_PLAIN_GROUPS = ("", "apps", "batch")
_READ_AS_GANGS = ("JobSet", "LeaderWorkerSet")


def warn_of_unconverted(workspace: Workspace) -> None:
    for draft in workspace.drafts:
        if draft.original and not draft.group_kind and (cause := _cause(draft, workspace.target)):
            workspace.warn(draft.fields, "kind", cause)


def _cause(draft: Draft, target: Target) -> str:
    api_group, kind = kind_of(draft.fields.document)
    if (api_group, kind) == ("scheduling.run.ai", "PodGroup"):
        return "KAI's groups are copied as they are. Gangline reads them, and Kubernetes does not."
    if kind != "Pod" and not makes_pods(draft.fields):
        return ""
    holders = [x for x in nested(draft.fields) if isinstance(x.values.get("metadata"), dict)]
    metadata = [each.mapping("metadata") for each in holders]
    keys = {
        key
        for x in metadata
        for part in ("labels", "annotations")
        for key in x.mapping(part).values
    }
    if mark := next((each for each in _GANG_MARKS if each in keys), None):
        return f"its gang is marked by {mark}, which is copied as it is"
    ours = (*ANNOTATIONS, marks.KAI_REQUIRED) if target is not Target.GANGLINE else ()
    if mark := next((each for each in ours if each in keys), None):
        return f"the annotation {mark} is copied as it is, and Kubernetes does not read it"
    templates = filter(is_pod_template, nested(draft.fields))
    linked = GROUP_LABEL in keys or any(has_link_field(x.values["spec"]) for x in templates)
    understood = kind in _READ_AS_GANGS and target is Target.GANGLINE
    unchanged = draft.original and draft.fields.values == draft.original.body
    if linked or understood or api_group in _PLAIN_GROUPS or not unchanged:
        return ""
    return "is copied as it is: its pods name no group, so any gang is up to its operator"

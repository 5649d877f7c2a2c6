"""Explains a gang of the page as `gangline explain` would."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct

from gangline.dashboard.gangs import members_by_gang
from gangline.dashboard.mirror import Mirror
from gangline.dashboard.naming import gang_id
from gangline.engine.queries.view import SchedulerView
from gangline.errors import InputError, UserError
from gangline.inspection.explain import Explainer
from gangline.inspection.published import published_only
from gangline.inspection.targets import Target
from gangline.inspection.wording import Section, sections
from gangline.model.groups import GroupKey
from gangline.reports.racks import Member
from gangline.text import printable


class Explained(Struct):
    sections: Sequence[Section] = ()
    """In JSON, each is a pair of its title and its lines."""
    command: str = ""
    """The `gangline explain` command that gives the same answer."""
    problem: str = ""


def explain(mirror: Mirror, forbidden: Collection[str], wanted: str, now: float) -> Explained:
    view = mirror.scheduler.view
    found = (each for each in members_by_gang(view).items() if gang_id(each[0]) == wanted)
    if not (gang := next(found, None)):
        return Explained(problem="It has no pod that waits or runs.")
    target, documents = _target(view, *gang), mirror.documents(forbidden)
    try:
        if mirror.access.whole:
            explainer = Explainer(target, mirror.config, mirror.names, now, live=True)
            explanation = explainer.explain(documents)
            if mirror.caveat and explanation.reason != "Scheduled":
                explanation.notes.append(mirror.caveat)
        else:
            explanation = published_only(target, documents, mirror.config)
    except UserError as error:
        return Explained(problem=str(error))
    command = f"gangline explain {target.kind.lower()}/{target.name} -n {target.namespace}"
    if tuple(mirror.names) != mirror.config.scheduler_names:
        command += "".join(f" --scheduler-name {name}" for name in mirror.names)
    shown = [
        Section(printable(title), list(map(printable, lines)))
        for title, lines in sections(explanation)
    ]
    return Explained(shown, command)


def _target(view: SchedulerView, key: GroupKey, members: Sequence[Member]) -> Target:
    """The gang's object, or one of its pods where that would name other gangs too, or none."""
    if not key.lone and (group := view.groups.get(key)):
        with suppress(InputError):
            target = Target.parse(f"{group.kind.name}/{key.name}", key.namespace)
            if {view.groups.root_of(pod) for pod in target.pods(view)} == {key}:
                return target
    pod = next((each for each in members if each.state == "waiting"), members[0]).pod
    return Target("Pod", pod.namespace, pod.name)

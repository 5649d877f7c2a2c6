"""What is known of a waiting group when the search for changes begins."""

from copy import deepcopy

from gangline.documents import Document
from gangline.engine.diagnosis import Diagnosis
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.suggestions.changes import Change, Edit
from gangline.inspection.targets import Target, identity
from gangline.model.groups import GroupKey


class Situation:
    def __init__(
        self, documents: list[Document], view: SchedulerView, root: GroupKey, now: float
    ) -> None:
        """The scheduler has run on `documents`."""
        self.documents = documents
        self.view = view
        self.root = root
        self.now = now
        self.obstacles = view.obstacles(root, now)
        why = waiting.why if (waiting := view.verdict(root)) else None
        self.closest_domains = set(why.closest_domains() if isinstance(why, Diagnosis) else ())
        self.members = [pod for pod in view.groups.members_under(root) if pod.live]
        self.waiting = [pod for pod in self.members if not view.is_placed(pod)]
        keys = (key for key, _ in view.groups.tree(root) if not key.lone)
        self.groups = [group for key in keys if (group := view.groups.get(key))]

    def change(self, text: str, chosen: set[Target], edit: Edit) -> Change:
        """`edit` is given a copy of each chosen document."""

        def edited(document: Document) -> Document:
            edit(body := deepcopy(document.body))
            return Document(document.source, body)

        return Change(text, [edited(x) if identity(x) in chosen else x for x in self.documents])

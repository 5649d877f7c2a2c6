"""Makes the claims of our PodGroups from their templates, and names them in the status."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import to_builtins

from gangline.dialects.group_claims import MADE_BY_GANGLINE, claim_for
from gangline.dialects.wire import Metadata, Reader, Wire
from gangline.inputs.feeds import Feed
from gangline.live.requests import Request
from gangline.model.device_claims import MadeClaim
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP, RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE


class _Template(Wire):
    spec: dict[str, Any] = {}


class _Claim(Wire):
    metadata: Metadata


class GroupClaims:
    def __init__(self, collect: Callable[[Iterable[GroupKey]], None]) -> None:
        """`collect` is given the groups whose claims may need a write."""
        self.feeds = [
            Feed(Reader(RESOURCE_CLAIM_TEMPLATE, _Template), self._template_changed),
            Feed(Reader(RESOURCE_CLAIM, _Claim), self._claim_changed, labels=MADE_BY_GANGLINE),
        ]
        self._collect = collect
        self._templates: dict[str, dict[str, Any]] = {}
        self._owners: dict[str, set[str]] = {}
        # The groups that lack a claim, with the keys of the objects that they depend on.
        self._lacking: dict[GroupKey, set[str]] = {}
        self._made_for: dict[str, GroupKey] = {}

    def requests_for(self, key: GroupKey, group: Group | None) -> Iterator[Request]:
        self._lacking.pop(key, None)
        if group is None or not group.makes_claims or group.deleting or group.unfilled:
            return
        made = []
        for entry in (each for each in group.claims if each.template):
            claim, template = f"{key.namespace}/{entry.claim}", f"{key.namespace}/{entry.template}"
            if group.uid in self._owners.get(claim, ()):
                self._made_for[claim] = key
                made.append(MadeClaim(entry.name, entry.claim))
                continue
            self._lacking.setdefault(key, set()).update((claim, template))
            # An earlier group of this name may have left a claim, which must be collected first.
            if template in self._templates and claim not in self._owners:
                body = claim_for(group, entry, self._templates[template])
                yield Request("POST", RESOURCE_CLAIM.path(key.namespace), body)
        # An empty list could also mean that the claims have not been listed.
        if made and tuple(made) != group.status.claims:
            status = {"resourceClaimStatuses": to_builtins(made)}
            path = POD_GROUP.path(key.namespace, key.name, "status")
            yield Request("PATCH", path, {"metadata": {"uid": group.uid}, "status": status})

    def _template_changed(self, key: str, template: Any) -> None:
        if template is None:
            self._templates.pop(key, None)
        else:
            self._templates[key] = template.spec
            self._wake(key)

    def _claim_changed(self, key: str, claim: Any) -> None:
        old = self._owners.pop(key, None)
        if claim:
            self._owners[key] = {each.uid for each in claim.metadata.owner_references}
        elif group := self._made_for.pop(key, None):
            self._collect([group])
        if old != self._owners.get(key):
            self._wake(key)

    def _wake(self, key: str) -> None:
        self._collect([group for group, needs in self._lacking.items() if key in needs])

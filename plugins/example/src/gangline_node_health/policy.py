"""The plugin: its arguments and its hooks."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from gangline.plugin import Floats, Mask, Nodes, Plugin, Poller, hook
from gangline_node_health.report import Health, Report, read_file, read_url


class NodeHealth(Plugin):
    class Args(Struct, frozen=True, rename="camel"):
        file: str = ""
        url: str = ""
        every_seconds: Annotated[float, Meta(ge=0.1, le=86_400)] = 30
        minimum: Health = 50
        unlisted: Health = 100

        def __post_init__(self) -> None:
            if bool(self.file) == bool(self.url):
                raise ValueError("give either file or url")
            if self.url and not self.url.startswith(("http://", "https://")):
                raise ValueError("url must start with http:// or https://")

    args: Args
    weight = 10

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self._report: Report = {}

    @hook
    def poller(self) -> Poller:
        return Poller(self._fetch, self.args.every_seconds)

    @hook
    def polled(self, data: Report) -> bool:
        # False spares the scheduler's caches, and most reports equal the last.
        changed, self._report = data != self._report, data
        return changed

    @hook
    def filter_static(self, nodes: Nodes) -> Mask:
        minimum = self.args.minimum
        return Mask(self._health(nodes) >= minimum, f"have a health below {minimum:g}")

    @hook
    def score_static(self, nodes: Nodes) -> Floats:
        return self._health(nodes)

    async def _fetch(self) -> Report:
        # It shares the scheduler's event loop, so blocking calls go to a thread.
        if self.args.file:
            return await asyncio.to_thread(read_file, self.args.file)
        return await asyncio.to_thread(read_url, self.args.url)

    def _health(self, nodes: Nodes) -> Floats:
        return nodes.by_name(self._report, default=self.args.unlisted)

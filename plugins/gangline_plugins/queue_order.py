"""Higher priority first, then replacements, then minimums before optional members, then older."""

from gangline.plugin import Plugin, Queued, hook


class QueueOrder(Plugin):
    @hook
    def queue_key(self, queued: Queued) -> tuple[float, ...]:
        # Timestamps have whole seconds, so ties are common.
        return (
            -queued.priority,
            not queued.broken,
            queued.optional,
            queued.created,
            queued.group.created,
            queued.arrival,
        )

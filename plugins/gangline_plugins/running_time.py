"""Among otherwise equal victims, spares those that have run the longest."""

from gangline.plugin import Floats, Plugin, Victims, hook


class RunningTime(Plugin):
    sees_reclaim = True

    @hook
    def victim_cost(self, victims: Victims) -> Floats:
        return victims.running_seconds

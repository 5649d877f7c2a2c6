from gangline.config import Config
from gangline.engine.framework.registry import Plugins
from gangline.live.monitoring.metrics import Metrics
from gangline.live.monitoring.slow_plugins import SlowPlugins


def test_a_hook_is_slow_by_its_time_per_call_and_not_by_its_total():
    plugins, metrics = Plugins(Config()), Metrics()
    watcher = SlowPlugins(plugins.calls, metrics)
    slow, busy = plugins.filter_static[:2]
    (slow.count, slow.seconds), (busy.count, busy.seconds) = (4, 0.2), (100_000, 5)
    watcher.check()
    watcher.check()

    def reported(call):
        labels = {"plugin": call.plugin, "hook": call.hook}
        return metrics.registry.get_sample_value("gangline_slow_plugin_calls_total", labels)

    assert (reported(slow), reported(busy)) == (4, None)

"""What an operator can set."""

from pathlib import Path

import yaml

from gangline.config import Config
from gangline.engine.framework.loading import DEFAULT_PLUGINS, installed_plugins
from tests.surface.schemas import inputs, schema_of

_VALUES = Path(__file__).parents[2] / "config" / "chart" / "values.yaml"


def config_schema():
    schema = schema_of(Config)
    properties = schema["properties"].items()
    return {"properties": {name: each for name, each in properties if name != "source"}}


def built_ins():
    installed = installed_plugins()
    return {name: installed[name][0].load() for name in DEFAULT_PLUGINS}


def configuration():
    return inputs(config_schema())


def built_in_plugins():
    for name, plugin in built_ins().items():
        yield f"{name}, weight {plugin.weight:g}"
        yield from inputs(schema_of(plugin.Args), f"{name} args.")


def chart_values():
    values = yaml.safe_load(_VALUES.read_text())
    yield from values
    yield from (f"monitoring.{name}" for name in values["monitoring"])

"""The alert rules, and their agreement with the metrics and the docs."""

import re

import pytest
import yaml
from prometheus_client import generate_latest

from gangline.config import Config
from gangline.engine.scheduler import Scheduler
from gangline.live.loop import Loop
from gangline.live.monitoring.gauges import Gauges
from gangline.live.monitoring.metrics import Metrics
from gangline.telemetry.tracing import NO_TRACING
from tests.checkers import ROOT, run_checker

ALERTS = ROOT / "config" / "alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]


@pytest.fixture
async def exposition():
    scheduler, metrics = Scheduler(Config(), None), Metrics()
    metrics.registry.register(Gauges(scheduler, Loop(None, scheduler, NO_TRACING, metrics)))
    return generate_latest(metrics.registry).decode()


def test_promtool_accepts_them():
    run_checker("promtool", "check", "rules", ALERTS)


def test_they_fire_when_they_should():
    run_checker("promtool", "test", "rules", ROOT / "tests" / "alert_cases.yaml")


async def test_they_use_only_series_that_exist_from_the_start(exposition):
    for rule in RULES:
        for series in re.findall(r"gangline_\w+(?:\{.*?\})?", rule["expr"]):
            assert re.search(rf"{re.escape(series)}[ {{]", exposition), series


async def test_the_docs_list_every_metric_and_alert(exposition):
    metrics = re.findall(r"# TYPE (gangline_\w+)(?<!_created) ", exposition)
    page = (ROOT / "docs" / "operations.md").read_text()
    assert [x for x in (*metrics, *(rule["alert"] for rule in RULES)) if f"`{x}`" not in page] == []

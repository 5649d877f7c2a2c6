"""The alert rules and the Grafana dashboard, and their agreement with the metrics and the docs."""

import json
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from gangline.config import Config
from gangline.engine.scheduler import Scheduler
from gangline.live.loop import Loop
from gangline.live.monitoring.gauges import Gauges
from gangline.live.monitoring.metrics import Metrics
from gangline.telemetry.tracing import NO_TRACING
from gangline.testing import node, pod, queue
from tests.checkers import ROOT, run_checker
from tests.driver import Driver

ALERTS = ROOT / "config" / "alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "config" / "grafana-dashboard.json").read_text())
PANELS = [each for each in DASHBOARD["panels"] if each["type"] != "row"]
VARIABLES = {each["name"]: each for each in DASHBOARD["templating"]["list"]}
# Prometheus adds these at a scrape.
TARGET_LABELS = {"job", "namespace", "instance"}

GROUPING = re.compile(r"\b(by|without|on|ignoring|group_left|group_right) ?\(([^)]*)\)")
# A name that no parenthesis follows is a metric or an operator.
SELECTOR = re.compile(r"(?<![\w$])([a-zA-Z_]\w*)\b(?! ?\()(?:\{(.*?)\})?")
MATCHER = re.compile(r'(\w+) ?(=~|!~|!=|=) ?"([^"]*)"')


def queries():
    """Each expression, with the labels that its text or legend shows."""
    for rule in RULES:
        yield rule["expr"], re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))
    for target in (target for panel in PANELS for target in panel["targets"]):
        yield target["expr"], re.findall(r"\{\{ *(\w+)", target.get("legendFormat", ""))
    for variable in (each for each in VARIABLES.values() if each["type"] == "query"):
        expr, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        yield expr, [label]


def selectors(expr):
    found = SELECTOR.findall(GROUPING.sub("()", expr))
    return [(x, MATCHER.findall(y)) for x, y in found if x not in ("and", "or", "unless", "bool")]


def unknown_names(expr, shown, exposition):
    """The metrics, labels and label values that a query needs and a scrape does not have."""
    exported = defaultdict(lambda: defaultdict(set))
    for sample in (x for each in text_string_to_metric_families(exposition) for x in each.samples):
        labels = exported[sample.name]
        for label, value in sample.labels.items():
            labels[label].add(value)
    unknown, available = [], set(TARGET_LABELS)
    for name, matchers in selectors(expr):
        if name not in exported:
            unknown.append(name)
            continue
        available |= exported[name].keys()
        for label, operator, value in (x for x in matchers if x[0] not in TARGET_LABELS):
            if label not in exported[name]:
                unknown.append(label)
            elif operator in ("=", "!=") and value not in exported[name][label]:
                unknown.append(value)
    for keyword, listed in GROUPING.findall(expr):
        labels = re.findall(r"\w+", listed)
        unknown += [each for each in labels if each not in available]
        unknown += [each for each in shown if keyword == "by" and each not in labels]
    return unknown + [each for each in shown if each not in available]


def scrape(scheduler, health, metrics):
    metrics.registry.register(Gauges(scheduler, health))
    return generate_latest(metrics.registry).decode()


def busy_leader(*, in_sync=True):
    driver = Driver(node("n"), queue("default", gpus=4, limit=8), pod("p", gpus=2))
    driver.run()
    health = SimpleNamespace(started=True, in_sync=in_sync, watch_health=lambda: {"pods": True})
    metrics = Metrics()
    metrics.cycle_ended("Scheduled", 0.01)
    return scrape(driver.scheduler, health, metrics)


@pytest.fixture(scope="module")
def exposition():
    return busy_leader()


@pytest.fixture
async def at_the_start():
    scheduler, metrics = Scheduler(Config(), None), Metrics()
    return scrape(scheduler, Loop(None, scheduler, NO_TRACING, metrics), metrics)


def test_promtool_accepts_them():
    run_checker("promtool", "check", "rules", ALERTS)


def test_they_fire_when_they_should():
    run_checker("promtool", "test", "rules", ROOT / "tests" / "alert_cases.yaml")


def test_every_query_parses(tmp_path):
    exprs = (re.sub(r"\$__(rate_interval|range)\b", "5m", expr) for expr, _ in queries())
    rules = [{"record": f"query_{number}", "expr": expr} for number, expr in enumerate(exprs)]
    file = tmp_path / "queries.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "all", "rules": rules}]}))
    run_checker("promtool", "check", "rules", file)


def test_every_metric_and_label_in_a_query_is_exported(exposition):
    # The client library reads the metrics of a process from /proc, which only Linux has.
    exposition += "" if "process_" in exposition else "process_resident_memory_bytes 1\n"
    for expr, shown in queries():
        assert selectors(expr), expr
        assert unknown_names(expr, shown, exposition) == [], expr


@pytest.mark.parametrize(
    ("expr", "shown", "wrong"),
    [
        ("sum(rate(ganglion_cycles_total[5m]))", [], "ganglion_cycles_total"),
        ("gangline_leader or gangline_gpus", [], "gangline_gpus"),
        ('gangline_accelerators{queue=~"a"}', [], "queue"),
        ('gangline_accelerators{state="free"}', [], "free"),
        ("sum by (team) (gangline_queue_used)", [], "team"),
        ("gangline_queue_valid", ["resource"], "resource"),
        ("sum by (queue) (gangline_queue_used)", ["resource"], "resource"),
    ],
)
def test_that_check_finds_mistakes(exposition, expr, shown, wrong):
    assert unknown_names(expr, shown, exposition) == [wrong]


async def test_alerts_use_only_series_that_exist_from_the_start(at_the_start):
    """Those of a queue or an accelerator come with it."""
    for rule in RULES:
        for series in re.findall(r"gangline_(?!queue_|accelerators)\w+(?:\{.*?\})?", rule["expr"]):
            assert re.search(rf"{re.escape(series)}[ {{]", at_the_start), series


def test_a_leader_that_is_out_of_sync_counts_no_accelerators(exposition):
    assert 'gangline_accelerators{resource="nvidia.com/gpu",state="idle"} 6.0' in exposition
    assert "gangline_accelerators{" not in busy_leader(in_sync=False)


def test_the_dashboard_suits_any_grafana():
    assert not DASHBOARD.keys() & {"id", "uid"}
    assert VARIABLES["datasource"]["type"] == "datasource"
    for panel in PANELS:
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            assert set(re.findall(r"\$(?!__)(\w+)", target["expr"])) <= VARIABLES.keys()
            for _, matchers in selectors(target["expr"]):
                assert {("job", "=~", "$job"), ("namespace", "=~", "$namespace")} <= set(matchers)


def test_the_docs_list_every_metric(exposition):
    metrics = re.findall(r"# TYPE (gangline_\w+)(?<!_created) ", exposition)
    page = (ROOT / "docs" / "reference" / "metrics.md").read_text()
    assert [x for x in metrics if f"`{x}`" not in page] == []


def test_the_runbook_has_an_entry_for_each_alert():
    page = (ROOT / "docs" / "runbook.md").read_text()
    entries = re.findall(r"^## (Gangline\w+)\n\n[^#]", page, re.MULTILINE)
    assert sorted(entries) == sorted(rule["alert"] for rule in RULES)

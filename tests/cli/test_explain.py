from pathlib import Path

import yaml

from gangline.testing import gang, node


def test_names_stay_text(gangline):
    tainted = node("n", taints=[{"key": "[bold]\x1b[2J", "effect": "NoSchedule"}])
    Path("in.yaml").write_text(yaml.safe_dump_all([tainted, *gang("g", 2)]))
    result = gangline("explain", "podgroup/g", "-f", "in.yaml")
    assert result.status == 0
    assert "add a toleration for [bold]\\x1b[2J" in result.out
    assert "\x1b" not in result.out

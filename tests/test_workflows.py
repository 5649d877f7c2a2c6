from tests.checkers import ROOT, run_checker


def test_actionlint_accepts_them():
    workflows = list((ROOT / ".github" / "workflows").iterdir())
    assert workflows
    run_checker("actionlint", *workflows)

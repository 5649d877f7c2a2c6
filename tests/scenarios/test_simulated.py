import pytest

from gangline.documents import read_documents
from gangline.testing import simulate
from tests.scenarios.checker import EXPECTED, FOLDER, NAMES, check


@pytest.mark.parametrize("scenario", NAMES)
def test_scenario(scenario):
    outcome = simulate(each.body for each in read_documents([str(FOLDER / f"{scenario}.yaml")]))
    bindings = {key.partition("/")[2]: node for key, node in outcome.bindings.items()}
    check(scenario, bindings, [key.partition("/")[2] for key in outcome.evictions])


def test_every_file_has_an_expected_outcome():
    assert {path.stem for path in FOLDER.glob("*.yaml")} == set(EXPECTED)


@pytest.mark.parametrize(
    ("bindings", "evictions"),
    [
        pytest.param({"a-0": "n0"}, [], id="partial"),
        pytest.param({"a-0": "n0", "a-1": "n0"}, [], id="overfull"),
        pytest.param({"a-0": "n0", "a-1": "n1"}, ["b-0"], id="an eviction"),
    ],
)
def test_the_checker_refuses_a_wrong_outcome(bindings, evictions):
    with pytest.raises(AssertionError):
        check("gangs-interleaved", bindings, evictions)

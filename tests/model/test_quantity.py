from fractions import Fraction

import pytest

from gangline.model.quantity import in_units, parse_quantity, thousandths


@pytest.mark.parametrize(
    ("spelling", "value"),
    [
        *[(text, 2) for text in ("2", "+2", "2.", "2.0", "002", "2000m", "2e0", " 2 ", 2, 2.0)],
        *[(text, Fraction(1, 2)) for text in (".5", "0.5", "500m", "500000u", "5e-1", 0.5)],
        *[(f"3{suffix}", 3 * 1000**power) for power, suffix in enumerate("kMGTPE", 1)],
        *[(f"3{suffix}i", 3 * 1024**power) for power, suffix in enumerate("KMGTPE", 1)],
        ("7n", Fraction(7, 10**9)),
        ("1.5Gi", 1_610_612_736),
        ("129e6", 129_000_000),
        ("1E3", 1000),
        ("1e+3", 1000),
        (1e21, 10**21),
        (0.1, Fraction(1, 10)),
        ("9007199254740993", 2**53 + 1),
        ("-1", -1),
    ],
)
def test_every_spelling_is_read_exactly(spelling, value):
    assert parse_quantity(spelling) == value


@pytest.mark.parametrize(
    "spelling",
    ["", "Gi", "1K", "1GB", "1gi", "1 Gi", "1,5", "1_0", "1e", "1e3Gi", "0x1", "\uff11", "1e99999"],
)
def test_other_text_is_refused(spelling):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(spelling)


def test_a_negative_amount_is_refused():
    with pytest.raises(ValueError, match="negative"):
        thousandths("-1m")


@pytest.mark.parametrize(
    ("resource", "spelling", "amount"),
    [
        ("cpu", "1", 1000),
        ("cpu", "1n", 1),
        ("cpu", "1.0001", 1001),
        ("cpu", "0", 0),
        ("memory", "100m", 1),
        ("memory", "0.1Ki", 103),
        ("nvidia.com/gpu", "2000m", 2),
    ],
)
def test_amounts_round_up(resource, spelling, amount):
    assert in_units(resource, thousandths(spelling)) == amount

import pytest

from gangline.testing import InputError, composite, pod_group, simulate


@pytest.mark.parametrize("builder", [pod_group, composite])
def test_a_minimum_of_zero_is_not_taken_for_the_basic_policy(builder):
    with pytest.raises(InputError, match="gang"):
        simulate([builder("g", 0)])

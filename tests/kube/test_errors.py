import pytest

from gangline.kube.errors import ApiError


@pytest.mark.parametrize("body", [b"<html>down</html>", b"\xff", b'{"code": "x"}', b"x" * 9999])
def test_a_gateways_page_becomes_a_short_error(body):
    error = ApiError.from_reply(body, 502)
    assert (error.status, error.reason) == (502, "BadGateway")
    assert 0 < len(error.message) <= 200

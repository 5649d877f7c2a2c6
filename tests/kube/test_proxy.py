import pytest
from yarl import URL

from gangline.kube.proxy import proxy_for


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.example.com", "", True),
        ("api.example.com", "*", False),
        ("api.example.com", "other, example.com", False),
        ("api.example.com", ".example.com", False),
        ("api.example.com", "ample.com", True),
        ("api.example.com:6443", "api.example.com:6443", False),
        ("api.example.com:6443", "api.example.com:443", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "198.51.100.0/24", True),
        ("[2001:db8::1]", "2001:db8::/32", False),
        ("127.0.0.1:6443", "", False),
        ("localhost", "", False),
    ],
)
def test_no_proxy(host, no_proxy, proxied):
    environment = {"https_proxy": "proxy.example:3128", "NO_PROXY": no_proxy}
    expected = "http://proxy.example:3128" if proxied else None
    assert proxy_for(URL(f"https://{host}"), environment) == expected


def test_the_proxy_of_another_scheme_is_not_used():
    assert proxy_for(URL("https://api.example.com"), {"HTTP_PROXY": "proxy.example"}) is None

import pytest

from gangline.cli.options import listen_address
from gangline.dashboard.address import Address
from gangline.errors import InputError


def address(listen, *allowed):
    return Address.checked(*listen_address(listen), allowed)


@pytest.mark.parametrize(
    "host", ["localhost", "LocalHost:9", "localhost.:9", "127.0.0.1:8470", "127.0.0.2", "[::1]:80"]
)
def test_loopback_is_accepted_on_any_port(host):
    assert address("127.0.0.1:8470").accepts(host)


@pytest.mark.parametrize(
    "host",
    [
        "",
        "evil.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example:8470",
        "evil.example@localhost",
        "localhost/evil",
        "localhost:port",
        "[::1",
        "0.0.0.0:8470",
        "192.0.2.1",
    ],
)
def test_other_hosts_are_refused(host):
    assert not address("127.0.0.1:8470").accepts(host)
    assert not address("0.0.0.0:8470", "gpus.example.com").accepts(host)


@pytest.mark.parametrize(
    ("listen", "allowed", "url"),
    [
        ("localhost:0", [], "http://localhost:9/"),
        ("[::1]:0", [], "http://[::1]:9/"),
        (":0", ["GPUs.example.com:443"], "http://gpus.example.com:9/"),
        ("192.0.2.1:0", ["192.0.2.1"], "http://192.0.2.1:9/"),
        ("[::]:0", ["2001:db8::1"], "http://[2001:db8::1]:9/"),
    ],
)
def test_the_printed_url_is_accepted(listen, allowed, url):
    found = address(listen, *allowed)
    assert str(found.url(9, "")) == url
    assert found.accepts(url.split("/")[2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["8470"], "is not HOST:PORT"),
        (["localhost:70000"], "is not HOST:PORT"),
        (["http://127.0.0.1:8470"], "not a URL"),
        (["0.0.0.0:8470"], "beyond loopback"),
        ([":8470"], "every address is beyond loopback"),
        (["gpus.example.com:8470"], "--allow-host"),
        ([":8470", "*"], "is not a host name"),
        ([":8470", ""], "is not a host name"),
        ([":8470", "https://gpus.example.com"], "is not a host name"),
    ],
)
def test_bad_flags_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        address(*arguments)

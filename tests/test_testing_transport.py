import os
import resource
import ssl
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from gangline.live.runtime import raise_open_file_limit
from gangline.testing.tools import LOOPBACK
from gangline.testing.transport import Transport


class HangsUpUnannounced(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")
        self.close_connection = True


@pytest.fixture
def server():
    with HTTPServer((LOOPBACK, 0), HangsUpUnannounced) as server:
        yield server


@pytest.fixture
def transport(server):
    url = f"http://{LOOPBACK}:{server.server_port}"
    with closing(Transport(url, ssl.create_default_context(), None)) as transport:
        yield transport


def test_a_hang_up_is_seen_on_a_high_descriptor(server, transport):
    raise_open_file_limit()
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2048:
        pytest.skip("the limit on open files is below 2048")
    with ExitStack() as low_descriptors:
        for _ in range(1024):
            low_descriptors.callback(os.close, os.dup(server.fileno()))
        for _ in range(2):
            serving = Thread(target=server.handle_request, daemon=True)
            serving.start()
            assert transport.request("POST", "/") == "ok"
            serving.join()


def test_a_server_that_is_down_raises_a_connection_error(server, transport):
    server.server_close()
    with pytest.raises(ConnectionError, match="POST /pods"):
        transport.request("POST", "/pods")

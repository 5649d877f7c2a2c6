import fcntl
import socket

import pytest

from gangline.live.runtime import raise_open_file_limit
from gangline.testing.transport import _readable


def test_a_hang_up_is_seen_on_a_high_descriptor():
    raise_open_file_limit()
    near, far = socket.socketpair()
    with near, far:
        try:
            descriptor = fcntl.fcntl(near, fcntl.F_DUPFD, 1024)
        except OSError:
            pytest.skip("the limit on open files is 1024 or less")
        with socket.socket(fileno=descriptor) as high:
            assert not _readable(high)
            far.close()
            assert _readable(high)

import platform

import psutil
import pytest

from gangline.live.runtime import return_free_memory

BLOCK = 32 * 1024
BLOCKS = 2000


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked")
def test_freed_pages_between_used_ones_go_back_to_the_system():
    blocks = [bytearray(b"x") * BLOCK for _ in range(BLOCKS)]
    blocks = blocks[::20]
    before = psutil.Process().memory_info().rss

    return_free_memory()

    assert before - psutil.Process().memory_info().rss > BLOCK * BLOCKS / 2
    assert all(block == b"x" * BLOCK for block in blocks)

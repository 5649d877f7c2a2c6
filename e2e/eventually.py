"""Waiting for a condition without blocking the test's own event loop."""

from anyio import to_thread

from gangline.testing import wait_for


async def eventually(condition, timeout=15):
    return await to_thread.run_sync(lambda: wait_for(condition, timeout=timeout))

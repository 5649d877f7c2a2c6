"""Lets the process open a connection for each concurrent request."""

import sys
from contextlib import suppress

# Far above the largest `binding.concurrency` plus the watches.
_ENOUGH = 8192


def raise_open_file_limit() -> None:
    """Many runtimes start a process with a soft limit of 1024, and leave it to ask for more."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _ENOUGH if hard == resource.RLIM_INFINITY else min(_ENOUGH, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):  # The usual settings fit under any limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

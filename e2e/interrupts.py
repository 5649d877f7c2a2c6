"""Ending a command that has started servers."""

import signal
import sys

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def exit_cleanly_on_signals(status=130):
    """Unwind the `with` blocks that stop the servers, without a traceback."""

    def leave(*_):
        # A second Ctrl-C must not cut the clean-up short.
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        sys.exit(status)

    for number in SIGNALS:
        signal.signal(number, leave)

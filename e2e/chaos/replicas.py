"""Two `gangline run` that are restarted when they exit, and the times when neither could act."""

import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from threading import Event, Thread

from gangline.testing.tools import LOOPBACK, free_port

_REPLICAS = 2
_LOOK_SECONDS = 0.1


class Replica:
    def __init__(self, control_plane, kubeconfig, config):
        self._port = free_port()
        self.process = control_plane.start_gangline(
            f"--listen={LOOPBACK}:{self._port}",
            kubeconfig=kubeconfig,
            config=config,
            leader_elect=True,
        )
        self.struck = False
        """Whether it has been killed or paused, and so no longer counts as the leader."""
        self._scheduling = False

    @property
    def leads(self):
        self._scheduling = self._scheduling or '"Scheduling"' in self.process.log
        return self._scheduling and self.process.running and not self.struck

    def in_sync(self):
        try:
            with closing(HTTPConnection(LOOPBACK, self._port, timeout=0.5)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


class Replicas:
    def __init__(self, control_plane, kubeconfig, config):
        self.started = 0
        self.outages = []
        self.uptime = 0
        """The seconds so far that were no outage."""
        self._start = lambda: Replica(control_plane, kubeconfig, config)
        self._current, self._exited = [], []
        self._cut_off = self._able = False
        self._stopping = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        for replica in self._current:
            replica.process.kill()

    def leader(self):
        """The replica that is scheduling, with its watches in sync, if there is one."""
        return next((each for each in self._current if each.leads and self._able), None)

    @contextmanager
    def cut_off(self):
        """An outage that a replica may not know of."""
        self._cut_off, self._able = True, False
        try:
            yield
        finally:
            self._cut_off = False

    def check(self):
        """No fault excuses a crash."""
        while self._exited:
            _check_log(self._exited.pop())
        for replica in self._current:
            _check_log(replica)

    def _run(self):
        looked_at = time.time()
        while not self._stopping.wait(_LOOK_SECONDS):
            current = [each for each in self._current if each.process.running]
            self._exited += [each for each in self._current if each not in current]
            while len(current) < _REPLICAS:
                current.append(self._start())
                self.started += 1
            self._current = current
            in_sync = any(each.leads and each.in_sync() for each in current)
            self._able, now = in_sync and not self._cut_off, time.time()
            if self._able:
                self.uptime += now - looked_at
            else:
                if not self.outages or self.outages[-1][1] != looked_at:
                    self.outages.append([looked_at, now])
                self.outages[-1][1] = now
            looked_at = now


def _check_log(replica):
    if "Traceback" in replica.process.log:
        raise ChildProcessError(f"A replica raised an exception.\n{replica.process.log_tail(60)}")

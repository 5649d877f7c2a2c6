"""Every change to one kind of object, in order, straight from the API server."""

import ssl
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from threading import Event, Thread

import msgspec
import yaml

# Without its cache the server watches etcd itself, so a watch resumes after a restart with no gap.
GAPLESS_FLAGS = ("--watch-cache=false", "--etcd-compaction-interval=0")

_WATCH_SECONDS = 2
_RECONNECT_SECONDS = 0.05


class Watch:
    """Inside `with`, calls `deliver(event type, object)` from a thread of its own."""

    def __init__(self, control_plane, path, deliver):
        self.error = None
        self._port, self._path, self._deliver = control_plane.port, path, deliver
        self._tls = ssl.create_default_context(cafile=control_plane.ca_file)
        user = yaml.safe_load(control_plane.kubeconfig.read_text())["users"][0]["user"]
        self._headers = {"Authorization": f"Bearer {user['token']}"}
        listing = control_plane.api.transport.request("GET", path)
        assert not listing["items"], f"{path} must be watched from its beginning"
        self._version = listing["metadata"]["resourceVersion"]
        self._stopping = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def check(self):
        if self.error:
            raise self.error

    def _run(self):
        try:
            while not self._stopping.wait(_RECONNECT_SECONDS):
                with suppress(OSError, HTTPException):
                    self._follow()
        except Exception as error:
            self.error = error

    def _follow(self):
        query = f"watch=true&resourceVersion={self._version}&timeoutSeconds={_WATCH_SECONDS}"
        connection = HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=30)
        with closing(connection):
            connection.request("GET", f"{self._path}?{query}", headers=self._headers)
            reply = connection.getresponse()
            while reply.status == 200 and (line := reply.readline()).endswith(b"\n"):
                event = msgspec.json.decode(line)
                if event["type"] == "ERROR":
                    if event["object"]["code"] == 410:
                        raise LookupError(f"The watch of {self._path} has missed events.")
                    return
                self._version = event["object"]["metadata"]["resourceVersion"]
                self._deliver(event["type"], event["object"])

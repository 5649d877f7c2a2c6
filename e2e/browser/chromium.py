"""Drives a headless Chromium through the DevTools protocol, over pipes, so no port is opened."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import count

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--hide-scrollbars",
    "--disable-lcd-text",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
PATIENCE_SECONDS = 60
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
NEXT_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        sys.exit("Chromium is not on the PATH. On Debian: apt-get install chromium")
    # It refuses to start as root with its sandbox on.
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # The protocol is on descriptors 3 and 4, which Popen cannot assign.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        command = [*shell, program, *FLAGS, *sandbox, f"--user-data-dir={profile}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(command, **pipes, stderr=log, bufsize=0, process_group=0) as process,
        ):
            try:
                yield Tab(process, log)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


class Tab:
    def __init__(self, process, log):
        self._process, self._log = process, log
        self._ids, self._unread, self._events, self._session = count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._process.stdout], [], [], PATIENCE_SECONDS)
            if not (chunk := ready and self._process.stdout.read(1 << 20)):
                self._log.seek(0)
                raise RuntimeError(f"Chromium does not answer:\n{self._log.read().decode()}")
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self._events.append(message)
        return message

    def events(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    @property
    def problems(self):
        """Exceptions, and what the browser logged, such as a breach of the page's policy."""
        return self.events("Runtime.exceptionThrown", "Log.entryAdded")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self.events("Network.requestWillBeSent")]

    def open(self, page, width=1280, height=800, theme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self._events.clear()
        self.call("Page.navigate", url=page if isinstance(page, str) else page.resolve().as_uri())
        while not self.events("Page.loadEventFired"):
            self._receive()
        self.evaluate(NEXT_PAINT)

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((each) => each.textContent)")

    def style(self, selector, name):
        found = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"getComputedStyle({found}).getPropertyValue({json.dumps(name)})")

    def hover(self, selector):
        found = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{found}.scrollIntoView({{block: 'nearest'}}); {NEXT_PAINT}")
        box = self.evaluate(f"{found}.getBoundingClientRect().toJSON()")
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **middle)
        return middle

    def click(self, selector):
        middle = self.hover(selector)
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, button="left", clickCount=1, **middle)
        self.evaluate(NEXT_PAINT)

    def press(self, key):
        code = KEY_CODES.get(key, 0)
        text = {"text": "\r"} if key == "Enter" else {}
        self.call(
            "Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, **text
        )
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)
        self.evaluate(NEXT_PAINT)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

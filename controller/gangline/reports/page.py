"""Wraps a report's data, styles and scripts in one page that can load nothing else."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable

import msgspec

_TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>gangline {command}</title>
<style>{style}</style>
</head>
<body>
<noscript>This page is drawn by a script. Allow JavaScript to see it.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"""


class Page:
    """A user's text is only ever in the data, and the scripts only ever make text nodes of it."""

    def __init__(self, command: str, parts: Sequence[Traversable], *, live: bool = False) -> None:
        """`parts` are its styles and scripts, in order. A `live` page may ask its own server."""
        parts = [*assets("gangline.reports", "page.css", "page.js"), *parts]
        self._command = command
        self._style, self._script = _joined(parts, ".css"), _joined(parts, ".js")
        self.policy = (
            f"default-src 'none'; style-src {_digest(self._style)}; "
            f"script-src {_digest(self._script)}; base-uri 'none'; form-action 'none'; "
            "require-trusted-types-for 'script'; trusted-types 'none'"
        ) + ("; connect-src 'self'" if live else "")

    def render(self, data_as_json: str) -> str:
        return _TEMPLATE.format(
            policy=self.policy,
            command=self._command,
            style=self._style,
            # Without a `<`, nothing can end the element or open a comment in it.
            data=data_as_json.replace("<", "\\u003c"),
            script=self._script,
        )


def render_page(command: str, data: msgspec.Struct, shared: Sequence[str]) -> str:
    """`shared` names the assets that come before the command's own."""
    page = Page(command, assets("gangline.reports", *shared, f"{command}.css", f"{command}.js"))
    return page.render(
        json.dumps(msgspec.to_builtins(data), separators=(",", ":"), allow_nan=False)
    )


def assets(package: str, *names: str) -> list[Traversable]:
    return [files(package) / "assets" / name for name in names]


def _joined(parts: Sequence[Traversable], suffix: str) -> str:
    return "\n".join(x.read_text(encoding="utf-8") for x in parts if x.name.endswith(suffix))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

"""Wraps a report's data, styles and scripts in one page that can load nothing else."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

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
<noscript>This report is drawn by a script. Allow JavaScript to see it.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def render_page(command: str, data: msgspec.Struct, scripts: Sequence[str]) -> str:
    """A user's text is only ever in `data`, and the scripts only ever make text nodes of it."""
    style = _joined(["page.css", f"{command}.css"])
    script = _joined(["page.js", *scripts, f"{command}.js"])
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )
    text = json.dumps(msgspec.to_builtins(data), separators=(",", ":"), allow_nan=False)
    # Without a `<`, nothing can end the element or open a comment in it.
    text = text.replace("<", "\\u003c")
    return _TEMPLATE.format(policy=policy, command=command, style=style, data=text, script=script)


def _joined(assets: Sequence[str]) -> str:
    folder = files("gangline.reports") / "assets"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in assets)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

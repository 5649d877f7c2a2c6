"""Turns the plugin guide into the folder that its reader would have."""

import re
from pathlib import Path

GUIDE = Path(__file__).parent.parent / "docs" / "plugins.md"

_BLOCK = re.compile(r"(.*?)^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"(?<!\[)`(\w+\.(?:py|toml|yaml))`")


def write_guide_files(folder):
    """A block belongs to the file that the text named last."""
    name = None
    for text, language, code in _BLOCK.findall(GUIDE.read_text()):
        name = (_FILE_NAME.findall(text) or [name])[-1]
        if language != "sh":
            with (folder / name).open("a") as file:
                file.write(code + "\n\n")

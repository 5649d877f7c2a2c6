"""Numbers as spreadsheets spell them, with a decimal point or a decimal comma.

Libraries need to be told the locale, and a history does not state one.
"""

import re
from collections.abc import Collection

_PLAIN = re.compile(r"[0-9]+")
# The typographic minus, and the full-width forms of East Asian keyboards.
_TO_ASCII = {0x2212: ord("-")} | {code + 0xFEE0: code for code in b"0123456789+-.,"}
_NEUTRAL_SEPARATORS = " '\u00a0\u2009\u202f\u2019"


def _spelling(decimal_mark: str, separator: str) -> re.Pattern[str]:
    group = f"[{separator}{_NEUTRAL_SEPARATORS}]"
    # India groups by two above the first thousand.
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return re.compile(
        rf"([+-]?)(?=[{decimal_mark}]?\d)(\d*|{grouped})(?:[{decimal_mark}](\d*))?([eE][+-]?\d+)?",
        re.ASCII,
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def _readings(text: str) -> dict[str, float]:
    """The value under each decimal mark with which the text is a number."""
    if _PLAIN.fullmatch(text):
        return dict.fromkeys(_SPELLINGS, float(text))
    # Excel keeps a number as text with a leading apostrophe, or as ="8".
    text = re.sub(r"""^'|^="(.*)"$""", r"\1", text).translate(_TO_ASCII)
    # Accounting formats write -5 as (5) or 5-.
    text = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
    values = {}
    for mark, spelling in _SPELLINGS.items():
        if match := spelling.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            values[mark] = float(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return values


def decimal_marks(texts: Collection[str], delimiter: str) -> set[str]:
    """The marks that some text proves to be in use, as `0,5` does and `1,500` does not."""
    marks = {mark for values in map(_readings, texts) if len(values) == 1 for mark in values}
    if not marks and delimiter == "," and not any("," in text for text in texts):
        # Programs write decimal points in such files. A quoted "1,234" can be of either locale.
        return {"."}
    return marks


def read_number(text: str, marks: set[str], *, whole: bool) -> float:
    """`marks` are the file's decimal marks, as far as they are known. Raises ValueError."""
    values = _readings(text)
    if not values:
        raise ValueError("is not a number")
    candidates = {values[mark] for mark in marks & values.keys() or values}
    if whole:
        candidates = {value for value in candidates if value.is_integer()}
    if not candidates:
        raise ValueError("is not a whole number")
    if len(candidates) > 1:
        small, large = sorted(candidates, key=abs)
        clear = f"{small:.0f}" if whole else f"{small:.4f}"
        raise ValueError(f"is ambiguous. Write {large:.0f} or {clear}")
    return int(candidates.pop()) if whole else candidates.pop()

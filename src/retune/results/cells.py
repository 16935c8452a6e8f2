"""From a column of a user's cells to labels, flags or numbers."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from retune.errors import DataError

_DECIMAL_COMMA = r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_EITHER = r"[-+]?[1-9]\d{0,2},\d{3}"  # a thousand and some, or one and a bit
_GAPS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "-", "inf", "-inf", "infinity", "-infinity"]
_SHEET_SAFE = re.compile(r"^'(?=[=+\-@\t\r])")  # the quote that our own CSV files put before a would-be formula


class RowError(DataError):
    """Whoever catches it knows the file and the row behind the position."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def labels(column: pd.Series, spell: Callable[[str], str] = str) -> pd.Series:
    """Categories, with one spelling for entries that differ only by case or by the spaces around them."""
    codes, cells = pd.factorize(column)
    texts = [_SHEET_SAFE.sub("", str(cell).replace("\0", "").strip()) for cell in cells]  # NUL breaks pandas
    spelt = [spell(text) for text in [*_with_decimal_points(texts), ""]]  # a gap has the code -1
    first = {_identity(text): text for text in sorted(spelt, reverse=True)}
    numbers, categories = pd.factorize(np.array([first[_identity(text)] for text in spelt], object))
    return pd.Series(pd.Categorical.from_codes(numbers.astype(np.int32)[codes], categories), column.index)


def flags(column: pd.Series) -> pd.Series:
    return labels(column, str.casefold).isin(["true", "1", "yes"])


def _identity(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _with_decimal_points(texts: list[str]) -> list[str]:
    """`0,001` is a number, and then so is every entry like it. So is `2,048`. `64,128` may be a list, and stays."""
    if any(re.fullmatch(r"-?(0,\d+|\d+,\d+[eE][-+]?\d+)", text) for text in texts):
        return [text.replace(",", ".") if re.fullmatch(_DECIMAL_COMMA, text) else text for text in texts]
    return [text.replace(",", "") if re.fullmatch(_GROUPED, text) and ",0" in text else text for text in texts]


def numbers(column: pd.Series, name: str) -> pd.Series:
    """Numbers, with NaN for a gap or for what is not finite.

    Decimal commas and grouped thousands are read where the column shows which is meant.
    """
    if pd.api.types.is_numeric_dtype(column):
        parsed = column.astype(float)
    else:
        text = column.astype("string[pyarrow]")
        try:
            plain = pa.array(text).cast(pa.float64() if name == "score" else pa.int64())
            parsed = pd.Series(np.asarray(plain, float), column.index)
        except pa.ArrowInvalid:
            parsed = _typed_numbers(text, name)
    return parsed.where(np.isfinite(parsed))


def _typed_numbers(typed: pd.Series, name: str) -> pd.Series:
    text = typed.str.strip().str.replace("\u2212", "-").fillna("")
    if text.str.contains("[,\u00a0\u202f]").any():
        text = text.str.replace("[\u00a0\u202f]", "", regex=True)  # spaces that group thousands
        text = _without_commas(text, name)
    if name != "score" and (doubtful := text.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")).any():
        row = doubtful.idxmax()
        raise RowError(row, f"the point in the {name} {text[row]!r} could mean thousands. Leave it out")
    readable = text.str.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
    if (wrong := ~text[~readable].str.lower().isin(_GAPS)).any():
        cause = f"the {name} is {typed[wrong.idxmax()]!r}, which is not a number"
        if wrong.sum() > 1:
            cause += f". {wrong.sum():,} rows are like that"
        raise RowError(wrong.idxmax(), cause)
    return text.where(readable, "nan").astype("float64[pyarrow]").astype(float)


def holds_numbers(column: pd.Series) -> bool:
    """Whether some of the first entries are numbers, which flags and names are not."""
    if pd.api.types.is_numeric_dtype(column):
        return not pd.api.types.is_bool_dtype(column) and bool(column.notna().any())
    first = column.dropna().head(100).astype(str)
    return bool(first.str.fullmatch(r"\s*[-+\u2212]?[\d.,\s]*\d[\d.]*(?:[eE][-+]?\d+)?\s*").any())


def _without_commas(text: pd.Series, name: str) -> pd.Series:
    grouped = text.str.fullmatch(_GROUPED)
    decimal = text.str.fullmatch(_DECIMAL_COMMA) | text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+,\d+")
    either = text.str.fullmatch(_EITHER)
    for_commas = (decimal & ~either).any()
    for_points = (grouped & ~either).any() or text.str.fullmatch(r"[-+]?(?:0\.\d+|\d*\.(?:\d{1,2}|\d{4,}))").any()
    if for_commas and not for_points:
        return text.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    if not for_commas and (for_points or name != "score"):  # only a score can have a fraction
        return text.where(~grouped, text.str.replace(",", "", regex=False))
    if not (doubtful := decimal | grouped).any():
        return text
    row = doubtful.idxmax()
    raise RowError(row, f"the comma in the {name} {text[row]!r} could mean decimals or thousands. Use a point")


def blank_rows(frame: pd.DataFrame) -> np.ndarray:
    blank = np.ones(len(frame), bool)
    for _, column in frame.items():
        rest = column if blank.all() else column[blank]
        if pd.api.types.is_numeric_dtype(rest):
            blank[blank] = rest.isna()
        else:
            blank[blank] = (rest.astype("string[pyarrow]").str.strip() == "").to_numpy(bool, na_value=True)
    return blank

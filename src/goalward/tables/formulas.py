"""Escaping of text that a spreadsheet would evaluate as a formula (CSV injection)."""

import polars as pl

# Leading apostrophes count as part of a formula, which makes the escaping invertible.
_FORMULA_PATTERN = r"^'*[=+\-@\t\r]"

# A signed number or time offset, such as -1, +2.5e3, -0,5 or -00:30, is not a formula.
_SIGNED_NUMBER_PATTERN = r"^'*[+-][0-9.,:]*([0-9.][eE][+-]?[0-9]+)?$"


def escape_formulas(column: pl.Series) -> pl.Series:
    """Prefix an apostrophe to each formula. A column that is not text is returned unchanged."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    column = column.cast(pl.String)
    is_formula = _match_formulas(column)
    if not is_formula.any():
        return column
    return column.str.replace("^", "'").zip_with(is_formula, column)


def unescape_formulas(column: pl.Series) -> pl.Series:
    """Invert `escape_formulas`. A column that is not text is returned unchanged."""
    # An apostrophe sorts immediately before "(", so the minimum shows whether any value can start with one.
    if column.dtype != pl.String or str(column.min()) >= "(":
        return column
    return column.str.strip_prefix("'").zip_with(_match_formulas(column), column)


def _match_formulas(column: pl.Series) -> pl.Series:
    has_operator = column.str.contains(_FORMULA_PATTERN)
    if not has_operator.any():
        return has_operator
    return has_operator & ~column.str.contains(_SIGNED_NUMBER_PATTERN)

"""Tables of text. Unlike Streamlit's grid they wrap, so a narrow screen hides no column."""

import html
import re
from collections.abc import Mapping

import pandas as pd
import streamlit as st

_INTERVAL = re.compile(r"\([^()]{1,30}\)\*?$")


def text_table(table: pd.DataFrame, alt: str, meanings: Mapping[str, str] | None = None) -> None:
    """The first column names the rows. `meanings` explain headings, on hover."""
    headings = "".join(
        f'<th scope="col" title="{html.escape((meanings or {}).get(name, ""))}">'
        f"{html.escape(name)}</th>"
        for name in table.columns
    )
    rows = "".join(
        f'<tr><th scope="row">{html.escape(name)}</th>{"".join(map(_cell, cells))}</tr>'
        for name, *cells in table.fillna("").astype(str).to_numpy()
    )
    st.html(
        f'<div class="dp-table"><table aria-label="{html.escape(alt)}">'
        f"<thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table></div>"
    )


def _cell(text: str) -> str:
    """A closing bracket stays on one line."""
    return "<td>" + _INTERVAL.sub(r"<span>\g<0></span>", html.escape(text)) + "</td>"

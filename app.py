"""DynPred's page table. Start it with `streamlit run app.py`, or `dynpred app`."""

import streamlit as st

from dynpred_core.assets import APP_FOLDER
from dynpred_core.ui import frame, server

PAGES = {
    "cohort": ("Cohort", "groups"),
    "models": ("Models", "tune"),
    "patient": ("Patient", "person"),
    "twin": ("Digital twin", "alt_route"),
    "worklist": ("Worklist", "format_list_numbered"),
    "validation": ("Validation", "verified"),
    "teaching": ("Teaching lab", "school"),
}


def main() -> None:
    pages = [
        st.Page(APP_FOLDER / "pages" / f"{name}.py", title=title, icon=f":material/{icon}:")
        for name, (title, icon) in PAGES.items()
    ]
    frame.show(pages)


app = st.App(
    main,
    routes=server.ROUTES,
    middleware=server.MIDDLEWARE,
    lifespan=server.lifespan,
    on_script_error=frame.show_error,
)

"""Which workspace belongs to which browser."""

import re
import secrets
import threading
import time

import streamlit as st

from dynpred_core.errors import DataError
from dynpred_core.ui import capacity
from dynpred_core.ui.memory import size_of
from dynpred_core.ui.workspace import Workspace

COOKIE = "dynpred_workspace"


def new_token() -> str:
    return secrets.token_hex(32)


def is_token(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[0-9a-f]{64}", value) is not None


class Visitors:
    """When the server is full, newcomers are refused: nobody's work is evicted for them."""

    def __init__(self) -> None:
        self._workspaces: dict[str, Workspace] = {}
        self._seen: dict[str, float] = {}
        self._lock = threading.RLock()

    def workspace(self, token: str) -> Workspace:
        with self._lock:
            if token not in self._workspaces:
                self._trim_empty()
                self._workspaces[token] = Workspace(self._admit)
            self._seen[token] = time.time()
            return self._workspaces[token]

    def with_edition(self, edition: str | None) -> Workspace | None:
        """Unlike a visit, this does not put off the workspace's expiry."""
        with self._lock:
            return next((w for w in self._workspaces.values() if w.edition == edition), None)

    def expire(self, now: float) -> None:
        with self._lock:
            for token, seen in list(self._seen.items()):
                if now - seen > capacity.IDLE_MINUTES * 60:
                    self._remove(token)

    def _trim_empty(self) -> None:
        empty = [token for token, each in self._workspaces.items() if each.cohort is None]
        for token in sorted(empty, key=self._seen.__getitem__)[: -capacity.WORKSPACES]:
            self._remove(token)

    def _remove(self, token: str) -> None:
        self._workspaces.pop(token).clear()
        del self._seen[token]

    def _admit(self, workspace: Workspace, size: int) -> None:
        with self._lock:
            others = [each for each in self._workspaces.values() if each is not workspace]
        if sum(each.cohort is not None for each in others) >= capacity.WORKSPACES:
            raise DataError(
                f"This server holds the work of {capacity.WORKSPACES} browsers, which is its "
                "limit. Try again later, or ask whoever runs it to raise DYNPRED_WORKSPACES."
            )
        if size_of(*others) + size > capacity.DATA_MEGABYTES * 1e6:
            raise DataError(
                f"This server holds up to {capacity.DATA_MEGABYTES:,} MB of work, and has no "
                f"room for your {size / 1e6:,.0f} MB. Use fewer rows, columns or models, or "
                "ask whoever runs it to raise DYNPRED_DATA_MEGABYTES."
            )


VISITORS = Visitors()


def current() -> Workspace:
    """This browser's workspace. Without a cookie, it is this tab's alone."""
    cookie = st.context.cookies.get(COOKIE)
    token = cookie if is_token(cookie) else st.session_state.setdefault(COOKIE, new_token())
    return VISITORS.workspace(str(token))

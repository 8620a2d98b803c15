"""What the server adds to Streamlit: the cookie, protective headers, news and the idle sweep."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dynpred_core.limits import FILE_MEGABYTES
from dynpred_core.ui import capacity, internals
from dynpred_core.ui.following import news
from dynpred_core.ui.launch import open_when_ready
from dynpred_core.ui.memory import give_back
from dynpred_core.ui.visitors import COOKIE, VISITORS, is_token, new_token

HEADERS = {
    # Whatever text gets onto a page, the browser sends nothing to any other host.
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "script-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'; object-src 'none'; "
        "base-uri 'self'; form-action 'self'; frame-ancestors 'self'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# The page asks for this just before it connects. The page itself is no place to set the cookie:
# a link from another site arrives without a Strict cookie, and would replace the one in use.
HANDSHAKE = "/_stcore/host-config"
SWEEP_SECONDS = 30


def protect(app: ASGIApp) -> ASGIApp:
    async def protected(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                _add_headers(Request(scope), message["status"], MutableHeaders(scope=message))
            await send(message)

        await app(scope, receive, send_with_headers if scope["type"] == "http" else send)

    return protected


def refuse_other_sites(app: ASGIApp) -> ASGIApp:
    """Streamlit would refuse them too, but only after asking an outside host for our address."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        origin = headers.get("origin")
        if origin is None or origin.partition("://")[2] == headers.get("host"):
            return await app(scope, receive, send)
        refusal = (
            WebSocketClose(1008) if scope["type"] == "websocket" else Response(status_code=403)
        )
        return await refusal(scope, receive, send)

    return guarded


def limit_uploads(app: ASGIApp) -> ASGIApp:
    """Streamlit limits each file, but not how many are held at once."""
    arriving = 0

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal arriving
        if scope.get("method") != "PUT":
            return await app(scope, receive, send)
        stated = Request(scope).headers.get("content-length", "")
        size = int(stated) if stated.isdecimal() else FILE_MEGABYTES.most * 10**6
        if internals.uploaded_bytes() + arriving + size > capacity.UPLOAD_MEGABYTES * 1e6:
            full = f"The server holds up to {capacity.UPLOAD_MEGABYTES:,} MB of uploads at once."
            return await PlainTextResponse(full, 413)(scope, receive, send)
        arriving += size
        try:
            return await app(scope, receive, send)
        finally:
            arriving -= size

    return limited


def answer_probes(app: ASGIApp) -> ASGIApp:
    """Streamlit's page fetches each download once more, to see that it exists, and never reads it.

    A large file that may not be cached would then hold one of the browser's six connections.
    """

    async def answering(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")  # the page's fonts are in /static/media/
        is_file = scope.get("method") == "GET" and "/media/" in path and "/static/" not in path
        is_probe = is_file and Request(scope).headers.get("sec-fetch-mode") == "cors"
        await (Response(status_code=204) if is_probe else app)(scope, receive, send)

    return answering


def _add_headers(request: Request, status: int, headers: MutableHeaders) -> None:
    headers.update(HEADERS)
    path = request.scope["path"]
    if "/static/" not in path:
        headers["Cache-Control"] = "no-store"
    if status == 200 and path.endswith(HANDSHAKE) and not is_token(request.cookies.get(COOKIE)):
        https = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
        flags = "Path=/; HttpOnly; SameSite=Strict" + "; Secure" * https
        headers.append("Set-Cookie", f"{COOKIE}={new_token()}; {flags}")


ROUTES = [Route("/{base:path}dynpred-news", news)]
MIDDLEWARE = [
    Middleware(each) for each in (protect, refuse_other_sites, limit_uploads, answer_probes)
]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    internals.keep_values_off_disk()
    # A page goes out as dozens of messages, and each waits this long behind any busy thread.
    sys.setswitchinterval(0.001)
    announce()
    sweep = asyncio.create_task(_sweep())
    yield
    sweep.cancel()


def announce() -> None:
    """`streamlit run` opens no browser for an app with its own server, so that is done here."""
    host, port = st.get_option("server.address"), st.get_option("server.port")
    link = f"http://{host}:{port}/"
    print(f"DynPred is running at {link}", flush=True)
    if not st.get_option("server.headless"):
        open_when_ready(host, port, link)


async def _sweep() -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        VISITORS.expire(time.time())
        internals.drop_closed_tabs()
        give_back()

"""From a request to its answer.

A form is sent to the screen that it stands on. If its act succeeds, the browser is sent on, and
the next screen reads the step back from the folder to confirm it. If not, the same screen comes
again, with the reason and with all that was typed.
"""

import logging
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from latejoin._plant.naming import HeldBack
from latejoin._plant.page import guard
from latejoin._plant.page.acts import ACTS
from latejoin._plant.page.chores import Chores
from latejoin._plant.page.fields import Fields
from latejoin._plant.page.guard import RefusedError
from latejoin._plant.page.rendering import rendered
from latejoin._plant.page.screens import SCREENS, Facts
from latejoin._plant.plant import Plant
from latejoin._plant.store import StoreError
from latejoin_core.errors import InputError, LatejoinError

UNEXPECTED = (
    "latejoin met a fault of its own. The terminal that runs `latejoin plant serve` has the "
    "details, and the history shows every step that was saved."
)
_NOTHING_TYPED = Fields(FormData())


class PlantPage:
    """An ASGI application."""

    def __init__(self, plant: Plant, key: str, chores: Chores) -> None:
        self._plant = plant
        self._key = key
        self._chores = chores

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            guard.admit(request, self._key)
            with self._chores.giving_way():
                response = await self._answer(request)
        except RefusedError as refusal:
            response = rendered("refused", refusal.status, refusal=refusal)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if request.method in guard.READING:
            return await run_in_threadpool(self._show, request)
        if request.method != "POST":
            raise RefusedError(405, "The page takes only GET and POST", "Nothing was changed.")
        try:
            async with request.form() as form:
                return await run_in_threadpool(self._act, request, Fields(form))
        except (MultiPartException, ValueError, OSError) as error:
            problem = InputError(f"The form could not be received: {error}")
            return await run_in_threadpool(self._show, request, problem)

    def _act(self, request: Request, form: Fields) -> Response:
        try:
            if form.text("act") not in ACTS:
                raise InputError("That form is not one of the page's. Load the page again.")
            then = ACTS[form.text("act")](self._plant, form)
        except Exception as error:
            return self._show(request, error, form)
        self._chores.wake()
        here = request.url.path if request.url.path in SCREENS else "/"
        query = then.query if then.path else Fields(request.query_params).texts("key", "done")
        done = {"done": then.done.id} if then.done else {}
        return RedirectResponse(self._link(then.path or here, **query, **done), 303)

    def _show(
        self, request: Request, problem: Exception | None = None, form: Fields = _NOTHING_TYPED
    ) -> Response:
        path = request.url.path
        query = Fields(request.query_params)
        facts: Facts = {
            "link": self._link,
            "path": path,
            "query": query.texts("key", "done"),
            "folder": self._plant.folder,
            "chores": self._chores,
            "typed": form.texts(),
            "problem": problem and _explained(problem),
            "is_held_back": isinstance(problem, HeldBack),
            "status": None,
            "done": None,
        }
        try:
            facts["status"] = status = self._plant.status()
            if "done" in query:
                facts["done"] = self._plant.step(query.count("done"))
            if path not in SCREENS:
                raise InputError("The page has no such screen. Start from the list of machines.")
            screen = SCREENS[path]
            own = screen(self._plant, status, query)
            return rendered(
                screen.__name__, _status(problem, 400) if problem else 200, **facts, **own
            )
        except Exception as error:
            return rendered("trouble", _status(error, 404), **facts, trouble=_explained(error))

    def _link(self, path: str, /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value is not None}
        return f"{path}?{urlencode({**given, 'key': self._key})}"


def _explained(error: Exception) -> str:
    if isinstance(error, LatejoinError):
        return str(error)
    logging.getLogger(__name__).error("The page met a fault.", exc_info=error)
    return UNEXPECTED


def _status(error: Exception, of_bad_input: int) -> int:
    if isinstance(error, StoreError):
        return 503
    return of_bad_input if isinstance(error, LatejoinError) else 500

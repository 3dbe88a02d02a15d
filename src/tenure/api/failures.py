"""The one mapping from errors to HTTP replies."""

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from tenure.db import OUTAGES
from tenure.errors import TenureError

log = structlog.get_logger()


def install(app: FastAPI) -> None:
    app.add_exception_handler(TenureError, _refusal)
    app.add_exception_handler(RequestValidationError, _bad_request)
    for outage in OUTAGES:
        app.add_exception_handler(outage, _outage)


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, TenureError)
    return JSONResponse({"detail": str(error)}, error.status_code, error.headers)


async def _bad_request(request: Request, error: Exception) -> JSONResponse:
    """FastAPI's form, less the input that it would repeat: that may be huge, secret or invalid."""
    assert isinstance(error, RequestValidationError)
    detail = [{key: problem[key] for key in ("type", "loc", "msg")} for problem in error.errors()]
    return JSONResponse({"detail": detail}, 422)


async def _outage(request: Request, error: Exception) -> JSONResponse:
    log.warning("database unavailable", error=repr(error))
    body = {"status": "degraded", "detail": "The database is not answering. Try again."}
    return JSONResponse(body, 503, {"Retry-After": "1"})

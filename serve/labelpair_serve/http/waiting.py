"""Handing a request's job to the scheduler, and waiting for it."""

import asyncio

from starlette.requests import ClientDisconnect, Request

from labelpair_serve.http.replies import RefusalError
from labelpair_serve.http.scheduler import Job, QueueFullError, Scheduler
from paircore.errors import DataError


async def finish(job: Job, scheduler: Scheduler, request: Request) -> dict[str, str]:
    """Returns the headers for the reply. The request's body must have been read."""
    try:
        outcome = asyncio.wrap_future(scheduler.submit(job))
    except QueueFullError as full:
        message = f"The queue is full. Try again in {full.retry_after} s."
        raise RefusalError(429, message, {"Retry-After": str(full.retry_after)}) from None
    # After the body, the only message left to come is that the client has gone.
    gone = asyncio.ensure_future(request.receive())
    gone.add_done_callback(lambda _: outcome.cancel())
    try:
        await outcome
    except asyncio.CancelledError:
        if gone.done():
            raise ClientDisconnect from None
        raise
    except DataError as error:
        raise RefusalError(422, str(error)) from None
    finally:
        gone.cancel()
    return {"Server-Timing": f"model;dur={job.model_seconds * 1000:.3f}"}

"""What went wrong in a call to a hosted service, in words that are safe to show and store."""

import os
import re
from http import HTTPStatus

from ..text import shorten

# An error that comes with 200 is an answer that was cut off.
_TRANSIENT_STATUSES = (
    HTTPStatus.OK,
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS,
)
_SUMMARY_LENGTH = 240
_DETAILS_LENGTH = 4000

_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# A shorter value could be any ordinary word or number.
_SHORTEST_SECRET = 8
# A URL's user and password, a bearer token, or a key in OpenAI's style.
_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@|(?<=Bearer )\S+|\bsk-[\w*-]{8,}")
_HIDDEN = "[hidden]"


class ServiceError(Exception):
    """A failed call, whichever provider's error it began as."""

    def __init__(self, error: Exception) -> None:
        cause = _provider_error(error)
        self.status = _status(cause)
        # The seconds that the service asked us to wait, or 0.
        self.retry_after = _retry_after(cause)
        self.details = redact(str(cause))
        super().__init__(_summary(cause))

    @property
    def transient(self) -> bool:
        """Whether the same call might succeed later."""
        # With no status, the connection failed or timed out.
        if self.status is None:
            return True
        is_server_error = self.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return is_server_error or self.status in _TRANSIENT_STATUSES


def redact(text: str) -> str:
    """Hide credentials. Services quote a rejected key in their errors, and errors are stored."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_VARIABLE.search(name):
            text = text.replace(value, _HIDDEN)
    text = _CREDENTIALS.sub(_HIDDEN, text)
    return text[:_DETAILS_LENGTH]


def _provider_error(error: BaseException) -> BaseException:
    """The provider's own error, from inside Inspect's wrappers."""
    if hasattr(error, "provider_message"):
        # This wrapper has a status too, but its text is the whole request.
        error = error.__cause__ or error
    while _status(error) is None and error.__cause__ and not isinstance(error, TimeoutError):
        error = error.__cause__
    return error


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None


def _retry_after(error: BaseException) -> float:
    response = getattr(error, "response", None)
    headers = getattr(response, "headers", {})
    seconds = headers.get("retry-after", "")
    return float(seconds) if re.fullmatch(r"\d+(\.\d+)?", seconds) else 0


def _summary(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer within the timeout"
    text = redact(f"{type(error).__name__}: {error}")
    return shorten(text, _SUMMARY_LENGTH)

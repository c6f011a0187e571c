"""What went wrong in a call to a hosted service, in words that are safe to show and store."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from ..core.credentials import redact
from ..core.text import shorten

# An error that comes with 200 is an answer that was cut off.
_TRANSIENT_STATUSES = (
    HTTPStatus.OK,
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS,
)
_SUMMARY_LENGTH = 240
_DETAILS_LENGTH = 4000

# OpenAI says so with 429, and Anthropic with 400. Others use 402.
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit|funds)|credit balance|billing[_ ]hard[_ ]limit"
    r"|reached your specified .*usage limit|budget has been exceeded",
    re.IGNORECASE,
)


class ServiceError(Exception):
    """A failed call, whichever provider's error it began as."""

    def __init__(self, error: Exception, secrets: Sequence[str] = ()) -> None:
        """Services quote a rejected key in their errors, and errors are stored."""
        cause = _provider_error(error)
        self.status = _status(cause)
        # The seconds that the service asked us to wait, or 0.
        self.retry_after = _retry_after(cause)
        self.details = redact(str(cause), secrets)[:_DETAILS_LENGTH]
        # A client may leave the error's code out of its text.
        self._says_no_credit = bool(_NO_CREDIT.search(f"{cause} {getattr(cause, 'body', '')}"))
        super().__init__(_summary(cause, secrets))

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == HTTPStatus.PAYMENT_REQUIRED or self._says_no_credit

    @property
    def transient(self) -> bool:
        """Whether the same call might succeed later."""
        # With no status, the connection failed or timed out.
        if self.status is None:
            return True
        is_server_error = self.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return is_server_error or self.status in _TRANSIENT_STATUSES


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


def _summary(error: BaseException, secrets: Sequence[str]) -> str:
    if isinstance(error, TimeoutError):
        return "no answer within the timeout"
    text = redact(f"{type(error).__name__}: {error}", secrets)
    return shorten(text, _SUMMARY_LENGTH)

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

# OpenAI says so with 429, and Anthropic with 400. Others use 402.
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit|funds)|credit balance|billing[_ ]hard[_ ]limit"
    r"|reached your specified .*usage limit|budget has been exceeded",
    re.IGNORECASE,
)
# The codes with which Google and Bedrock say so, where others answer 401.
_BAD_KEY = re.compile(
    r"\b(API_KEY_INVALID|NoCredentialsError|"
    r"(UnrecognizedClient|ExpiredToken|InvalidSignature)Exception)\b"
)


class ServiceError(Exception):
    """A failed call, whichever provider's error it began as."""

    def __init__(self, error: Exception, secrets: Sequence[str] = ()) -> None:
        """Wrap a provider's error and redact `secrets`, since services quote a rejected key."""
        cause = _provider_error(error)
        self.status = _status(cause)
        self.details = redact(str(cause), secrets)[:4000]

        headers = getattr(getattr(cause, "response", None), "headers", {})
        seconds = headers.get("retry-after", "")
        self.retry_after = float(seconds) if re.fullmatch(r"\d+(\.\d+)?", seconds) else 0

        # A client may leave the error's code out of its text.
        said = f"{type(cause).__name__} {cause} {getattr(cause, 'body', '')}"
        says_no_credit = bool(_NO_CREDIT.search(said))
        self.is_out_of_credit = says_no_credit or self.status == HTTPStatus.PAYMENT_REQUIRED
        self.is_bad_key = bool(_BAD_KEY.search(said))

        if isinstance(cause, TimeoutError):
            super().__init__("no answer within the timeout")
        else:
            super().__init__(shorten(redact(f"{type(cause).__name__}: {cause}", secrets), 240))

    @property
    def is_bad_request(self) -> bool:
        return self.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)

    @property
    def transient(self) -> bool:
        """Whether the same call might succeed later."""
        # With no status, the connection failed or timed out.
        if self.status is None:
            return True
        is_server_error = self.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return is_server_error or self.status in _TRANSIENT_STATUSES


def _provider_error(error: BaseException) -> BaseException:
    """Take the provider's own error out of Inspect's wrappers."""
    if hasattr(error, "provider_message"):
        # This wrapper has a status too, but its text is the whole request.
        error = error.__cause__ or error
    while _status(error) is None and error.__cause__ and not isinstance(error, TimeoutError):
        error = error.__cause__
    return error


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        # As botocore gives it.
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status if isinstance(status, int) else None

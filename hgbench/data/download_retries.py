"""The retry policy of downloads."""

from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry
from urllib3.exceptions import InvalidHeader

from hgbench.system.progress import log_message

_MAX_RETRIES = 4
_MAX_RETRY_AFTER_SECONDS = 60
_RETRIED_STATUSES = (429, 502, 503, 504)


class RetryAfterTooLongError(Exception):
    """A server's `Retry-After` exceeds `_MAX_RETRY_AFTER_SECONDS`."""


class _BoundedRetry(Retry):
    """Logs each delay, and raises where urllib3 would sleep for as long as the server asks."""

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0  # selects the exponential backoff

    def sleep(self, response: Any = None) -> None:
        seconds = self.get_retry_after(response) or self.get_backoff_time()
        if seconds > _MAX_RETRY_AFTER_SECONDS:
            raise RetryAfterTooLongError(
                f"HTTP {response.status} with Retry-After: {response.headers['Retry-After']}, "
                f"over the limit of {_MAX_RETRY_AFTER_SECONDS} seconds"
            )
        retry_number = len(self.history)
        log_message(
            f"HTTP {response.status}; retry {retry_number} of {_MAX_RETRIES} in {seconds:.0f} s"
        )
        super().sleep(response)


def create_session() -> requests.Session:
    """Create a session that retries a busy server, at the first URL and after each redirect."""
    retry = _BoundedRetry(
        connect=0,
        read=0,
        other=0,
        status=_MAX_RETRIES,
        status_forcelist=_RETRIED_STATUSES,
        backoff_factor=1,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session

"""What a call raises. A command that fails or times out is a result, and raises nothing."""

from collections.abc import Mapping


class HutchError(Exception):
    """`code` is for programs, `message` gives the cause, and `remedy` says what to do."""

    def __init__(self, code: str, message: str, remedy: str) -> None:
        super().__init__(code, message, remedy)
        self.code = code
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message.removesuffix('.')}. {self.remedy}"


class InvalidRequestError(HutchError):
    """An argument is wrong, or asks for what cannot be done here."""


class AuthenticationError(HutchError):
    """The key is missing, wrong, expired or revoked."""


class ForbiddenError(HutchError):
    """A policy, or a file's permissions, say no."""


class NotFoundError(HutchError):
    """There is no such box, image, snapshot, process, context or file."""


class BoxEndedError(HutchError):
    """The box is on record, but runs no more."""


class ConflictError(HutchError):
    """The call does not suit the present state: the box is paused, or a name is taken."""


class LimitError(HutchError):
    """Something is too large, too many or too fast, or a disk is full."""


class DaemonError(HutchError):
    """The daemon was not reached (`daemon_unreachable`), or lost in mid-call (`daemon_lost`)."""


_CODES: dict[type[HutchError], str] = {
    InvalidRequestError: "usage invalid_request unsupported wrong_file_type secret_unavailable",
    AuthenticationError: "bad_key bad_token",
    ForbiddenError: "forbidden permission_denied foreign_site registry_refused",
    NotFoundError: "not_found no_project no_browser",
    BoxEndedError: "box_ended",
    ConflictError: "conflict already_exists in_use offset_expired version_mismatch taken_over",
    LimitError: "too_large head_too_large limit_reached rate_limited disk_full budget_exhausted "
    "host_full",
    DaemonError: "daemon_lost daemon_unreachable",
}
_CLASSES = {code: kind for kind, codes in _CODES.items() for code in codes.split()}


def error_of(detail: Mapping[str, str]) -> HutchError:
    """From the `error` member of the daemon's or the CLI's answer."""
    code = detail["code"]
    kind = NotFoundError if code.startswith("no_such_") else _CLASSES.get(code, HutchError)
    return kind(code, detail["message"], detail["remedy"])


def invalid(message: str, remedy: str) -> InvalidRequestError:
    return InvalidRequestError("invalid_request", message, remedy)

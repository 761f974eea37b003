"""A sandbox back end for deepagents. It needs the extra `hutch-sandbox[deepagents]`."""

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from ._blocking import Sandbox
from ._errors import HutchError, InvalidRequestError, LimitError
from ._records import Result

__all__ = ["HutchSandbox"]

_FILE_ERRORS = {
    "not_found": "file_not_found",
    "permission_denied": "permission_denied",
    "wrong_file_type": "is_directory",
    "invalid_request": "invalid_path",
}


class HutchSandbox(BaseSandbox):
    """Gives an agent's shell and file tools a box, which stays the caller's to remove.

    `timeout_seconds` is for the commands that the agent gives none; None lets them run on.
    """

    def __init__(self, sandbox: Sandbox, *, timeout_seconds: float | None = 600) -> None:
        self.sandbox = sandbox
        self._timeout_seconds = timeout_seconds

    @property
    def id(self) -> str:
        return self.sandbox.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        seconds = self._timeout_seconds if timeout is None else timeout or None
        try:
            # One stream keeps the order in which the two were written.
            result = self.sandbox.exec(f"exec 2>&1; {command}", timeout_seconds=seconds)
        except (InvalidRequestError, LimitError) as error:  # the model can do something about these
            return ExecuteResponse(output=f"hutch: {error}", exit_code=125)
        return ExecuteResponse(
            output=_output(result), exit_code=result.exit_code, truncated=result.truncated
        )

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path=path, error="invalid_path")
        try:
            self.sandbox.filesystem.write(path, content)
        except HutchError as error:
            return FileUploadResponse(path=path, error=_FILE_ERRORS.get(error.code, str(error)))
        return FileUploadResponse(path=path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path=path, error="invalid_path")
        try:
            return FileDownloadResponse(path=path, content=self.sandbox.filesystem.read(path))
        except HutchError as error:
            return FileDownloadResponse(path=path, error=_FILE_ERRORS.get(error.code, str(error)))


def _output(result: Result) -> str:
    """Tells the model why a command was cut short or refused, so that it does not try in vain."""
    notes = [f"{result.reason}: {result.message}"] if result.message else []
    notes += [denial.message for denial in result.denied]
    output = result.stdout + result.stderr
    if notes and output and not output.endswith("\n"):
        output += "\n"
    return output + "".join(f"hutch: {note}\n" for note in notes)

"""Disposable Linux boxes for AI agents. docs/python.md is the manual."""

from ._blocking import Browser, Context, Desktop, Filesystem, Process, Sandbox
from ._browser import AsyncBrowser
from ._browser_records import BrowserError, BrowserResult, Dialog, Download, Tab
from ._code import AsyncContext
from ._daemon import Daemon
from ._desktop import AsyncDesktop, DesktopResult, Window
from ._errors import (
    AuthenticationError,
    BoxEndedError,
    ConflictError,
    DaemonError,
    ForbiddenError,
    HutchError,
    InvalidRequestError,
    LimitError,
    NotFoundError,
)
from ._filesystem import AsyncFilesystem
from ._options import BoxOptions, ForkOptions
from ._process import AsyncProcess
from ._records import (
    Change,
    CodeError,
    Denial,
    Entry,
    Event,
    Execution,
    Output,
    Preview,
    Result,
    RichResult,
    SandboxInfo,
    Snapshot,
)
from ._sandbox import AsyncSandbox

__all__ = [
    "AsyncBrowser",
    "AsyncContext",
    "AsyncDesktop",
    "AsyncFilesystem",
    "AsyncProcess",
    "AsyncSandbox",
    "AuthenticationError",
    "BoxEndedError",
    "BoxOptions",
    "Browser",
    "BrowserError",
    "BrowserResult",
    "Change",
    "CodeError",
    "ConflictError",
    "Context",
    "Daemon",
    "DaemonError",
    "Denial",
    "Desktop",
    "DesktopResult",
    "Dialog",
    "Download",
    "Entry",
    "Event",
    "Execution",
    "Filesystem",
    "ForbiddenError",
    "ForkOptions",
    "HutchError",
    "InvalidRequestError",
    "LimitError",
    "NotFoundError",
    "Output",
    "Preview",
    "Process",
    "Result",
    "RichResult",
    "Sandbox",
    "SandboxInfo",
    "Snapshot",
    "Tab",
    "Window",
]

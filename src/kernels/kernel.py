"""The Python kernel. src/wire/cell.h has the protocol. It needs only the standard library."""

from __future__ import annotations

import ast
import base64
import builtins
import contextlib
import importlib.machinery
import io
import json
import linecache
import os
import re
import signal
import subprocess
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

BACKEND = "hutch_plots"
MOST_TABLE_ROWS = 1000
MOST_JSON_VALUES = 200_000  # within the daemon's limit for a whole result
FORMATS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_latex_": "text/latex",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
    "_repr_pdf_": "application/pdf",
    "_repr_json_": "application/json",
    "_repr_javascript_": "application/javascript",
}


def plain(value: object) -> object:
    """The same as strict JSON, whose numbers a client can hold."""

    def number(text: str) -> object:
        return int(text) if abs(int(text)) < 2**63 else text

    text = json.dumps(value, default=str, ensure_ascii=False).encode(errors="replace")
    return json.loads(text, parse_constant=lambda _: None, parse_int=number)


def count_values(form: object) -> int:
    """As the daemon counts them, near enough: an empty list or object is two."""
    if isinstance(form, (dict, list)):
        return 2 + sum(map(count_values, form.values() if isinstance(form, dict) else form))
    return 1


def loaded(module: str, name: str) -> Any:
    """A class of a library that the code has imported; otherwise one that nothing is of."""
    return getattr(sys.modules.get(module), name, ())


def describe(value: Any) -> dict[str, object]:
    data: dict[str, object] = {"text/plain": repr(value)}
    if isinstance(value, type):
        return data
    with contextlib.suppress(Exception):
        bundle = value._repr_mimebundle_()
        data.update(bundle[0] if isinstance(bundle, tuple) else bundle)
    for method, media_type in FORMATS.items():
        with contextlib.suppress(Exception):
            form = getattr(value, method)()
            form = form[0] if isinstance(form, tuple) else form
            if isinstance(form, (str, bytes, dict, list)):
                data[media_type] = form
    if isinstance(value, (dict, list)):
        with contextlib.suppress(Exception):
            form = plain(value)
            if count_values(form) <= MOST_JSON_VALUES:
                data["application/json"] = form
    if isinstance(value, loaded("pandas", "DataFrame")):
        with contextlib.suppress(Exception):
            most = min(MOST_TABLE_ROWS, MOST_JSON_VALUES // (len(value.columns) + 3))
            rows = value.head(most).to_json(orient="split", date_format="iso")
            table = {**json.loads(rows), "total_rows": len(value)}
            data["application/vnd.hutch.table+json"] = table
    if isinstance(value, loaded("matplotlib.figure", "Figure")):
        picture = io.BytesIO()
        value.savefig(picture, format="png", bbox_inches="tight")
        data["image/png"] = picture.getvalue()
    return {
        name: base64.b64encode(form).decode() if isinstance(form, bytes) else form
        for name, form in data.items()
    }


def shell(command: str) -> None:
    subprocess.run(command, shell=True)


def translate(line: re.Match[str]) -> str:
    """The lines of a notebook that models write most: !COMMAND, %pip, %cd and %matplotlib."""
    indent, kind, rest = line.groups()
    if kind == "%cd":
        return f"{indent}__import__('os').chdir({os.path.expanduser(rest.strip())!r})"
    command = f"python3 -m pip {rest}" if kind == "%pip" else rest
    return indent + ("pass" if kind == "%matplotlib" else f"_hutch_shell({command!r})")


def parse(code: str, name: str) -> ast.Module:
    try:
        return ast.parse(code, name)
    except SyntaxError:
        translated = re.sub(
            r"(?m)^([ \t]*)(!(?!=)|%pip\b|%cd\b|%matplotlib\b)(.*)$", translate, code
        )
        if translated == code:
            raise
    return ast.parse(translated, name)


class PlotFinder:
    """Offers matplotlib a backend that shows figures as results, without importing it sooner."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name == "matplotlib.pyplot" and "MPLBACKEND" not in os.environ:
            library = sys.modules["matplotlib"]
            if not isinstance(dict.__getitem__(library.rcParams, "backend"), str):
                library.rcParams["backend"] = f"module://{BACKEND}"
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader) if name == BACKEND else None

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        agg = importlib.import_module("matplotlib.backends.backend_agg")
        module.FigureCanvas = agg.FigureCanvasAgg
        module.show = lambda *_, **__: self.kernel.show_figures()


class Kernel:
    def __init__(self) -> None:
        # Copies, so that the code can neither read the next cell nor redirect our marks.
        self.cells = os.fdopen(os.dup(0), "rb", buffering=0)
        self.streams = [os.dup(1), os.dup(2)]
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # The loader took this out, so that a token.py there would not break our own imports.
        sys.path.insert(0, "")
        self.pid = os.getpid()
        self.nonce = self.identity = ""
        self.count = 0
        self.is_running = False
        self.loop: Any = None
        self.own_module = sys.modules["__main__"]
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(builtins).update(display=self.display, _hutch_shell=shell)
        finder: Any = PlotFinder(self)
        sys.meta_path.insert(0, finder)
        signal.signal(signal.SIGINT, self.interrupt)

    def interrupt(self, *_: object) -> None:
        if self.is_running:
            raise KeyboardInterrupt

    def fields(self) -> Iterator[str]:
        pending = b""
        while piece := self.cells.read(1 << 16):
            *whole, pending = (pending + piece).split(b"\0")
            yield from (field.decode(errors="surrogateescape") for field in whole)

    def mark(self, stream: int, letter: str, payload: str = "") -> None:
        for file in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                file.flush()
        rest = memoryview(f"\x1e{self.nonce}{letter}{payload}\n".encode(errors="replace"))
        # Half a mark would swallow the rest of the cell's output.
        held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        while rest:
            rest = rest[os.write(self.streams[stream], rest) :]
        signal.pthread_sigmask(signal.SIG_SETMASK, held)

    def say(self, **item: object) -> None:
        self.mark(0, "J", json.dumps(plain(item), ensure_ascii=False))

    def show(self, value: object, main: bool = False) -> None:
        self.say(type="result", main=main, data=describe(value))
        if isinstance(value, loaded("matplotlib.figure", "Figure")) and (plots := self.plots()):
            plots.close(value)

    def display(self, *values: object) -> None:
        for value in values:
            self.show(value)

    def plots(self) -> Any:
        return sys.modules.get("matplotlib.pyplot")

    def show_figures(self) -> None:
        plots = self.plots()
        if plots and plots.get_fignums() and BACKEND in plots.get_backend():
            self.display(*map(plots.figure, plots.get_fignums()))

    def become(self, identity: str) -> None:
        """A copy of this process must not repeat the random numbers of its siblings."""
        if self.identity not in ("", identity):
            for name in "random", "numpy.random":
                if name in sys.modules:
                    sys.modules[name].seed()
        self.identity = identity

    def evaluate(self, tree: ast.Module | ast.Expression, name: str) -> object:
        mode = "eval" if isinstance(tree, ast.Expression) else "exec"
        code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(code, vars(self.main))
        if not code.co_flags & 0x80:  # CO_COROUTINE, without the cost of importing inspect
            return value
        self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
        task = self.loop.create_task(value)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()

    def run(self, code: str) -> None:
        name = f"<cell {self.count}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        tree = parse(code, name)
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr) or code.rstrip().endswith(";"):
            self.evaluate(tree, name)
        else:
            tree.body.pop()
            self.evaluate(tree, name)
            if (value := self.evaluate(ast.Expression(last.value), name)) is not None:
                vars(self.main)["_"] = value
                self.show(value, main=True)
        self.show_figures()

    def report(self, error: BaseException) -> None:
        told = traceback.TracebackException.from_exception(error)
        first = next((i for i, f in enumerate(told.stack) if f.filename.startswith("<cell")), None)
        theirs = [] if first is None else told.stack[first:]
        told.stack[:] = [frame for frame in theirs if frame.filename != "<hutch>"]
        text = "".join(told.format())
        self.say(type="error", name=type(error).__name__, value=str(told), traceback=text)

    def run_cell(self, code: str) -> None:
        self.count += 1
        try:
            try:
                self.is_running = True
                self.mark(1, "B")
                self.mark(0, "B")
                self.run(code)
            finally:
                self.is_running = False
        except BaseException as error:
            self.is_running = False
            if os.getpid() == self.pid:
                self.report(error)
        if os.getpid() != self.pid:  # the code forked, and this is the child
            os._exit(0)
        self.mark(1, "E")
        self.mark(0, "E")

    def serve(self) -> None:
        fields = self.fields()
        for self.nonce in fields:
            self.become(next(fields))
            given = dict(next(fields).split("=", 1) for _ in range(int(next(fields))))
            before = {name: os.environ.get(name) for name in given}
            os.environ.update(given)
            self.run_cell(next(fields))
            for name, value in before.items():
                os.environ.pop(name, None)
                os.environ.update({} if value is None else {name: value})


if __name__ == "__main__":
    Kernel().serve()

#!/usr/bin/env python3
"""A deepagents agent that runs here, with its shell and its files in a hutch box."""

import argparse
import os
import sys
from pathlib import Path

from deepagents import create_deep_agent
from hutch import HutchError, Sandbox
from hutch.deepagents import HutchSandbox
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

HERE = Path(__file__).resolve().parent
INSTRUCTIONS = (
    "You work in a Linux box without a network. It has python3 with pypdf and openpyxl. "
    "Keep scripts in /workspace, and put what the user is to receive in /out."
)
TASKS = [
    "Write a Python script that prints the first 50 primes, and run it. "
    "Save its output as /out/primes.txt.",
    "Read the financial report /workspace/report.pdf, and summarise it in /out/summary.md. "
    "Add its quarter to /workspace/figures.xlsx, formulas included, and save that as "
    "/out/figures.xlsx.",
]
RESULTS = ("primes.txt", "summary.md", "figures.xlsx")


def show(who: str, text: object) -> None:
    """The text may come from the box, so it gets no control over the terminal."""
    safe = "".join(c if c.isprintable() or c == "\n" else " " for c in str(text).strip()[:1000])
    print(f"{who:>7}: {safe}".replace("\n", "\n" + 9 * " "), flush=True)


def show_message(message: BaseMessage) -> None:
    if message.text:
        show({"human": "user", "ai": "agent"}.get(message.type, "box"), message.text)
    for call in message.tool_calls if isinstance(message, AIMessage) else []:
        show("call", f"{call['name']} {next(iter(call['args'].values()), '')}")


def work(box: Sandbox, model: str) -> None:
    for name in "report.pdf", "figures.xlsx":
        box.filesystem.upload(HERE / name, f"/workspace/{name}")
    agent = create_deep_agent(model, backend=HutchSandbox(box), system_prompt=INSTRUCTIONS)
    for task in TASKS:
        shown = 0
        for state in agent.stream({"messages": [HumanMessage(task)]}, stream_mode="values"):
            for message in state["messages"][shown:]:
                show_message(message)
            shown = len(state["messages"])
    if missing := [name for name in RESULTS if not box.filesystem.exists(f"/out/{name}")]:
        sys.exit(f"The agent did not write {', '.join(missing)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="anthropic:claude-sonnet-4-6")
    parser.add_argument("--out", type=Path, default=Path("results"), metavar="DIR")
    parser.add_argument(
        "--libraries",
        type=Path,
        metavar="DIR",
        help="use the image `host` with this directory's pypdf and openpyxl, and build no image",
    )
    options = parser.parse_args()
    if options.model.startswith("anthropic:") and not os.environ.get("ANTHROPIC_API_KEY"):
        sys.exit("Set ANTHROPIC_API_KEY, or use run.sh, which has a mock of the model.")
    try:
        if libraries := options.libraries and options.libraries.resolve():
            env = {"PYTHONPATH": f"/in/{libraries.name}"}
            box = Sandbox.create(image="host", inputs=libraries, env=env, out=options.out)
        else:
            print("Making a box. The first time, its image takes minutes to build.", flush=True)
            box = Sandbox.create(image="code-interpreter", out=options.out)
        with box:
            work(box, options.model)
    except HutchError as error:
        sys.exit(f"hutch: {error}")
    print(f"\n{options.out} now has {', '.join(RESULTS)}.")


if __name__ == "__main__":
    main()

"""A program written for E2B, which knows of hutch only by its environment."""

from e2b import Sandbox

with Sandbox.create(metadata={"job": "chart"}) as sandbox:
    sandbox.files.write("numbers.txt", "6\n7\n")
    product = "import math; print(math.prod(map(int, open('numbers.txt'))))"
    sandbox.commands.run(f'python3 -c "{product}" >answer.txt')
    print(sandbox.files.read("answer.txt").strip())
    print(sandbox.commands.run("whoami; pwd").stdout.strip())

    cat = sandbox.commands.run("head -n 1", background=True, stdin=True)
    Sandbox.connect(sandbox.sandbox_id).commands.send_stdin(cat.pid, "echoed\n")
    print(cat.wait().stdout.strip())
    print([info.metadata["job"] for info in Sandbox.list().next_items()])
print(sandbox.is_running())

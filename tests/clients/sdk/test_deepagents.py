"""LangChain's standard tests for a sandbox, and what our back end adds."""

import deepagents
import hutch
import pytest
from hutch.deepagents import HutchSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

IS_OLD = deepagents.__version__.startswith("0.6.")
# The suite describes deepagents 0.6. From 0.7 on, the protocol says that `write` overwrites, and
# that `glob` gives only files, by absolute paths: relative ones would get past its deny rules.
CONTRADICTED = {
    "test_write_existing_file_fails",
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_with_directories",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_question_mark",
}


class TestStandard(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @staticmethod
    def sandbox():
        """The suite runs `python`, which `base` has and a host may lack."""
        with hutch.Sandbox.create(env={"PATH": "/workspace/bin:/usr/bin:/bin"}) as box:
            box.exec("mkdir bin; ln -s /usr/bin/python3 bin/python")
            yield HutchSandbox(box)

    @pytest.fixture(autouse=True)
    def contradiction(self, request):
        if not IS_OLD and request.node.name in CONTRADICTED:
            why = "the protocol of deepagents 0.7 demands the opposite"
            request.applymarker(pytest.mark.xfail(reason=why, strict=True, raises=AssertionError))


def test_write_and_glob_follow_the_installed_protocol(box):
    backend = HutchSandbox(box)
    assert backend.write("/tmp/g/a.py", "first").error is None
    assert bool(backend.write("/tmp/g/a.py", "second").error) == IS_OLD
    assert box.filesystem.read("/tmp/g/a.py") == (b"first" if IS_OLD else b"second")
    found = [match["path"] for match in backend.glob("?.py", "/tmp/g").matches]
    assert found == ["a.py" if IS_OLD else "/tmp/g/a.py"]


def test_the_model_learns_why_a_command_failed(box):
    backend = HutchSandbox(box, timeout_seconds=1.5)
    assert backend.execute("echo a; echo b >&2; echo c", timeout=0).output == "a\nb\nc\n"
    late = backend.execute("printf begun; sleep 600")
    assert late.exit_code == 124 and late.output.startswith("begun\nhutch: timeout: ")
    assert "closed.example" in backend.execute("getent hosts closed.example", timeout=60).output
    assert "syntax error" in backend.execute("fi", timeout=60).output
    assert backend.execute("#" * 300_000).exit_code == 125


def test_a_box_that_is_gone_stops_the_agent(box):
    with box.fork() as fork:
        backend = HutchSandbox(fork)
    with pytest.raises(hutch.NotFoundError):
        backend.execute("true")
    assert "box" in backend.download_files(["/etc/passwd"])[0].error

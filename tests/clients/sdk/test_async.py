"""What is particular to AsyncSandbox. The two APIs run the same code otherwise."""

import asyncio
import inspect
import io

import hutch
import pytest
from hutch import AsyncSandbox, Sandbox
from support import MIB, refused


@pytest.mark.parametrize("name", ["Sandbox", "Filesystem", "Process", "Context", "Browser"])
def test_the_two_apis_mirror_each_other(name):
    def surface(kind):
        methods = {key: getattr(kind, key) for key in dir(kind) if not key.startswith("_")}
        assert all(method.__doc__ for method in methods.values())
        return {key: inspect.signature(method).parameters for key, method in methods.items()}

    assert surface(getattr(hutch, name)) == surface(getattr(hutch, f"Async{name}"))


def test_every_kind_of_call_works(tmp_path):
    async def main():
        heard = []

        async def hear(text):
            await asyncio.sleep(0)
            heard.append(text)

        async with AsyncSandbox.create(allow=[], out=tmp_path / "out") as box:
            assert (await box.exec("wc -c", stdin=bytes(MIB), on_stdout=hear)).exit_code == 0
            await box.run_code("print(7, end='')", on_stdout=hear)
            assert heard == [f"{MIB}\n", "7"]
            async with box.filesystem.watch("/out") as changes:
                await box.filesystem.write("/out/big", io.BytesIO(bytes(3 * MIB)))
                async for change in changes:
                    if change.name == "big":
                        break
                assert change == hutch.Change(type="created", name="big")
            await box.filesystem.download("/out", tmp_path / "tree")
            await box.filesystem.upload(tmp_path / "tree", "tree")
            async with box.fork() as fork:
                assert await fork.filesystem.read("tree/big") == bytes(3 * MIB)
            process = await box.start("echo up; sleep 600")
            async for piece in process.output():
                assert piece.text == "up\n"
                break
            with pytest.raises(TimeoutError):
                await process.wait(timeout_seconds=0.01)
            with refused(hutch.LimitError, "too_large"):
                await box.exec("#" * 8 * MIB)
            assert "box.created" in [event.type async for event in box.events()]
            assert box.id in [each.id for each in await AsyncSandbox.list()]
        with refused(hutch.NotFoundError, "no_such_box"):
            await AsyncSandbox.connect(box.id)

    asyncio.run(main())
    assert (tmp_path / "out/big").stat().st_size == 3 * MIB


def test_a_box_serves_one_loop_after_another_and_blocking_calls_within_them():
    box = asyncio.run(AsyncSandbox.create())

    async def main():
        blocking = Sandbox.connect(box.id)
        assert [piece.text for piece in blocking.start("echo a").output()] == ["a\n"]
        with pytest.raises(TypeError, match="AsyncSandbox"):
            blocking.exec("echo a", on_stdout=lambda _: asyncio.sleep(0))
        async with await AsyncSandbox.connect(box.id) as same:
            return await same.exec("echo b")

    assert asyncio.run(main()).stdout == "b\n"
    asyncio.run(box.kill())


@pytest.mark.parametrize("options", [{}, {"on_stdout": len}], ids=["plain", "streamed"])
def test_cancelling_a_call_ends_its_command(box, options):
    async def main():
        same = await AsyncSandbox.connect(box.id)
        await same.exec("mkfifo up")
        call = asyncio.create_task(same.exec("echo >up; sleep 600", **options))
        await same.exec("cat up; rm up")
        (process,) = await same.processes()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        return await process.wait()

    assert asyncio.run(main()).exit_code == 137


def test_long_calls_starve_no_other(box):
    """Each of them holds a connection until one more call lets them all go."""

    async def rest(reader):
        return [piece.text async for piece in reader]

    async def main():
        same = await AsyncSandbox.connect(box.id)
        gate = await same.start("echo shut; cat", stdin=True)
        readers = [gate.output() for _ in range(150)]
        await asyncio.gather(*map(anext, readers))
        await gate.send("open")
        await gate.close_stdin()
        return await asyncio.gather(*map(rest, readers))

    assert asyncio.run(main()) == [["open"]] * 150

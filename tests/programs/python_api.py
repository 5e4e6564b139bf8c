"""Uses the Python API, in the way that its argument names."""

import asyncio
import contextlib
import inspect
import multiprocessing
import os
import pickle
import sys
import threading
import time

import rangemark


@rangemark.range
def solve(x):
    """Doubles."""
    return 2 * x


class Grid:
    @rangemark.range("refine", domain="mesh")
    def refine(self):
        return self

    @rangemark.range
    @staticmethod
    def make():
        return Grid()


def everything():
    with rangemark.range("load", domain="io", color="red", rows=5) as load:
        load.record(status=200)
        assert solve(2) == 4 and Grid.make().refine()
    rangemark.push("pushed", payload=7)
    rangemark.mark("done")
    rangemark.counter("loss", 0.25)
    rangemark.pop()
    request = rangemark.start("request")
    with rangemark.paused(), rangemark.range("unseen"):
        request.end()
    request.end()
    assert (solve.__name__, solve.__doc__) == ("solve", "Doubles.")
    assert list(inspect.signature(solve).parameters) == ["x"]
    print(rangemark.enabled(), rangemark.status())


class Hostile:
    def __str__(self):
        raise RuntimeError

    __repr__ = __str__


class Tensor:
    shape = (2, 3)

    def __str__(self):
        sys.exit("this would wait for the GPU")


def fields():
    values = dict(yes=True, big=2**63, huge=10**30, low=-1, half=0.5, text="a\udc80", empty="")
    values.update(none=None, bad=Hostile(), many=list(range(10**6)), batch=[Tensor()], name="n")
    with rangemark.range("odd \udc80", **values):
        pass


def mistakes():
    for mistake in [
        lambda: rangemark.range(5),
        lambda: rangemark.range().__enter__(),
        lambda: rangemark.range(Grid),
        lambda: rangemark.range("a", color="blurple"),
        lambda: rangemark.range("a", domain=1),
        lambda: rangemark.mark(b"a"),
        lambda: rangemark.push("a", payload="b"),
        lambda: rangemark.counter("a", "1"),
    ]:
        try:
            mistake()
        except (TypeError, ValueError) as error:
            print(f"{type(error).__name__}: {error}")


def survives():
    shared = rangemark.range("shared")
    with contextlib.suppress(ZeroDivisionError), shared, rangemark.range("fails"), shared:
        rangemark.range(lambda: 1 / 0)()
    with rangemark.range("stage"):
        stage, together = rangemark.current(), threading.Barrier(3)

        def work():
            with stage.enter(), shared:
                together.wait()

        threads = [threading.Thread(target=work, name="helper") for _ in range(3)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    assert pickle.loads(pickle.dumps(solve)) is solve and pickle.loads(pickle.dumps(stage))
    for method in "fork", "spawn":
        pool = multiprocessing.get_context(method).Pool(1)
        assert pool.map(solve, [1, 2]) == [2, 4]
        pool.close()
        pool.join()
    with rangemark.range("forks"):
        child = os.fork()
    if child == 0:
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

    def forever():
        while True:
            with rangemark.range("daemon"):
                started.set()
                time.sleep(0.001)

    started = threading.Event()
    threading.Thread(target=forever, daemon=True).start()
    started.wait()
    global left_for_the_collector
    left_for_the_collector = rangemark.start("until exit")


@rangemark.range
async def fetch(mine, other):
    with rangemark.range("wait"):
        mine.set()
        await other.wait()
        with rangemark.range("parse"):
            solve(1)


@contextlib.contextmanager
def phase(name):
    with rangemark.range(name):
        yield


async def plain(name, mine, other):
    with phase(name):
        mine.set()
        await other.wait()
        with rangemark.range("query"):
            await asyncio.sleep(0.02)
            await asyncio.to_thread(solve, 1)


@rangemark.range
async def stream():
    for item in 1, 2:
        await asyncio.sleep(0)
        yield solve(item)


@rangemark.range
async def cancelled():
    await asyncio.Event().wait()


async def serve():
    with rangemark.range("request") as request:
        a, b, c, d = (asyncio.Event() for _ in range(4))
        await asyncio.gather(fetch(a, b), fetch(b, a), plain("one", c, d), plain("two", d, c))
        request.record(status=200)
        assert [item async for item in stream()] == [2, 4]
        task = asyncio.create_task(cancelled())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    solve(1)


def tasks():
    assert inspect.iscoroutinefunction(fetch) and inspect.isasyncgenfunction(stream)
    with phase("main"):
        asyncio.run(serve())


@rangemark.range
def decorated():
    assert (yield solve(1)) == "sent"
    try:
        yield
    except KeyError:
        yield "caught"
    finally:
        solve(1)


def undecorated():
    with rangemark.range("produce"):
        yield
        solve(1)
        yield


def generators():
    one, two = decorated(), undecorated()
    with rangemark.range("first"):
        next(one), next(two)
    with rangemark.range("second"):
        one.send("sent"), next(two)
        assert one.throw(KeyError()) == "caught"
        solve(1)
    one.close()
    two.close()


def windows():
    solve(1)
    with rangemark.capture():
        Grid.make()


if __name__ == "__main__":
    globals()[sys.argv[1]]()

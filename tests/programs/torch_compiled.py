"""Compiles annotated code, and prints how many graphs that takes."""

import sys

if "torch-first" in sys.argv:
    import torch._dynamo
import rangemark
import torch

graphs = []


def backend(graph, inputs):
    graphs.append(graph)
    return graph.forward


@rangemark.range
def inner(x):
    with rangemark.range("inside", rows=1) as inside, rangemark.paused():
        inside.record(done=True)
        rangemark.push("pushed")
        rangemark.counter("sum", 1.0)
        rangemark.pop()
        return x.sin()


def outer(x):
    interval = rangemark.start("interval")
    y = inner(x + 1)
    rangemark.mark("mark")
    interval.end()
    return y.cos()


x = torch.ones(3)
compiled = torch.compile(rangemark.range(outer), backend=backend, fullgraph=True)
assert all(compiled(x).equal((x + 1).sin().cos()) for _ in range(3))
print(len(graphs))

"""Gives NVIDIA's Python package a list, a tuple and an array as payloads."""

import numpy
import nvtx

for name, payload in (
    ("list", [1, 2, 3]),
    ("tuple", (32, 128)),
    ("array", numpy.arange(2, dtype="f4") / 2),
):
    with nvtx.annotate(name, payload=payload):
        pass

"""Uses NVIDIA's Python package, and nothing of rangemark."""

import nvtx


@nvtx.annotate(color="red", domain="solver", category="comm")
def exchange():
    with nvtx.annotate("halo", domain="solver", payload=42):
        nvtx.mark("sent", domain="solver")


request = nvtx.start_range("request", domain="solver")
for _ in range(3):
    nvtx.push_range("step")
    with nvtx.annotate("inner"):
        exchange()
    nvtx.pop_range()
nvtx.end_range(request)

"""Train a small model under PyTorch's own NVTX ranges. See docs/unchanged-programs.md."""

import torch


def main() -> None:
    """Run a few steps on the GPU, each in a range of its own."""
    model = torch.nn.Sequential(
        torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 10)
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs = torch.randn(256, 1024, device="cuda")
    labels = torch.randint(10, (256,), device="cuda")

    with torch.autograd.profiler.emit_nvtx():
        for _ in range(20):
            with torch.cuda.nvtx.range("step"):
                optimizer.zero_grad()
                with torch.cuda.nvtx.range("forward"):
                    loss = torch.nn.functional.cross_entropy(model(inputs), labels)
                with torch.cuda.nvtx.range("backward"):
                    loss.backward()
                optimizer.step()
    print(f"loss {loss.item():.3f}")


if __name__ == "__main__":
    main()

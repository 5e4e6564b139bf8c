"""A PyTorch program that knows nothing of rangemark. It prints a digest of its results."""

import hashlib
import sys
import time

import torch
from torch import nn


class Slow(torch.autograd.Function):
    """Takes its time in the backward pass only."""

    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(0.02)
        return gradient


class Mixer(nn.Module):
    def forward(self, x):
        return Slow.apply(x)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense, self.act = nn.Linear(4, 4), nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.act(self.dense(x))
        return x + y


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(3))
        self.mixer, self.head = Mixer(), nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 1))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return {"out": self.head(self.mixer(x)).mul_(2)}


torch.manual_seed(0)
torch.set_num_threads(1)
model = net = Net()
if "ddp" in sys.argv:
    torch.distributed.init_process_group("gloo", "file://./store", rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(model)
if "compile" in sys.argv:
    model = torch.compile(model, backend="aot_eager", fullgraph=True)
    net.mixer = nn.Identity()
optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
loader = torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=2, shuffle=True)
for _ in range(3):
    for batch in loader:
        optimizer.zero_grad()
        model(batch)["out"].square().mean().backward()
        optimizer.step()
    schedule.step()
    with torch.no_grad():
        model(batch)
weights = [it.detach().numpy().tobytes() for it in net.parameters()]
print(hashlib.sha256(b"".join(weights)).hexdigest())

"""Trains a small PyTorch model, alone or under torchrun."""

import os

import options
import torch
from torch import distributed, nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.act = nn.ReLU(inplace=True)

    def forward(self, x, scale=1.0):
        return x + scale * self.act(self.linear(x))


class Net(nn.Module):
    def __init__(self, exportable=True):
        super().__init__()
        self.exportable = exportable
        self.stem = nn.Linear(4, 8)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(8, 1)

    def forward(self, x, target):
        hidden = self.stem(x)
        for block in self.blocks:
            hidden = block(hidden, scale=0.5)
        if not self.exportable and hidden.sum() > 0:
            hidden = hidden / 2
        prediction = self.head(hidden)
        return {"loss": (prediction - target).square().mean(), "prediction": prediction}


def spread(model, how):
    distributed.init_process_group("gloo")
    if how == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    from torch.distributed.fsdp import fully_shard

    mesh = distributed.init_device_mesh("cpu", (distributed.get_world_size(),))
    for module in (*model.blocks, model):
        fully_shard(module, mesh=mesh)
    return model


def main():
    given = options.parse(
        unexportable={"action": "store_true"},
        autocast={"action": "store_true"},
        parallel={"choices": ["ddp", "fsdp"], "default": "ddp"},
    )
    torch.manual_seed(0)
    model, rank = Net(not given.unexportable), int(os.environ.get("RANK", 0))
    if "RANK" in os.environ:
        model = spread(model, given.parallel)
    torch.manual_seed(rank)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for step in options.steps(model, given):
        x = torch.randn(6, 4)
        target = x.sum(1, keepdim=True)
        if options.is_faulty(given, step, rank):
            x[0, 0] = torch.inf
        with torch.autocast("cpu", enabled=given.autocast):
            loss = model(x, target)["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        options.say(f"rank {rank} step {step} loss {loss.item()!r}")
    if distributed.is_initialized():
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()

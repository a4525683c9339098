"""Trains the model of train_torch.py in Paddle, alone or under paddle.distributed.launch."""

import options
import paddle
from paddle import distributed, nn


class Block(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.act = nn.ReLU()

    def forward(self, x, scale=1.0):
        return x + scale * self.act(self.linear(x))


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(4, 8)
        self.blocks = nn.LayerList([Block(), Block()])
        self.head = nn.Linear(8, 1)

    def forward(self, x, target):
        hidden = self.stem(x)
        for block in self.blocks:
            hidden = block(hidden, scale=0.5)
        prediction = self.head(hidden)
        return {"loss": (prediction - target).square().mean(), "prediction": prediction}


def main():
    given = options.parse()
    paddle.seed(0)
    model, rank = Net(), distributed.get_rank()
    if distributed.get_world_size() > 1:
        distributed.init_parallel_env()
        model = paddle.DataParallel(model)
    paddle.seed(rank)
    optimizer = paddle.optimizer.SGD(0.02, model.parameters())
    for step in options.steps(model, given):
        x = paddle.randn([6, 4])
        target = x.sum(1, keepdim=True)
        if options.is_faulty(given, step, rank):
            x[0, 0] = float("inf")
        loss = model(x, target)["loss"]
        optimizer.clear_grad()
        loss.backward()
        optimizer.step()
        options.say(f"rank {rank} step {step} loss {loss.item()!r}")


if __name__ == "__main__":
    main()

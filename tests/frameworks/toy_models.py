"""Small models that each hold one thing that an export or an engine can get wrong."""

import torch
from torch import nn

WIDTH = 4


class Mix(nn.Module):
    def forward(self, left, right, *, gain):
        return (left + 2 * right) * gain


class Passthrough(nn.Module):
    def forward(self, x):
        return x


class UpcastNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(WIDTH) + 0.5)

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True))).to(x.dtype)


class SharedNames(nn.Module):
    """Every way in which one tensor object plays two parts."""

    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH)
        self.identity = nn.Identity()
        self.passthrough = Passthrough()
        self.dropout = nn.Dropout()
        self.norm = UpcastNorm()
        self.mix = Mix()

    def forward(self, x, gain):
        h = self.first(x)
        h = self.identity(h) + h
        h = self.passthrough(h).tanh() + h
        h = self.dropout(h).sin() + h
        h = self.norm(h) + h
        return self.mix(h, h, gain=gain) + h


class InPlace(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH)
        self.identity = nn.Identity()
        self.relu = nn.ReLU(inplace=True)
        self.second = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        base = self.first(x)
        sibling = base.t()
        base[:, 0] = 0.5
        base[:, 1:3].mul_(3)
        base.view(-1)[3::WIDTH] += x[:, 0]
        y = self.relu(self.identity(self.second(base * 1)))
        canvas = torch.zeros_like(x)
        canvas[:, ::2] = y[:, 1::2]
        canvas += sibling.t()
        return canvas, sibling * 2


class Tied(nn.Module):
    """Tied weights, and a module that is called twice."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, WIDTH)
        self.layer = nn.Linear(WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, 10, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, ids):
        return self.head(self.layer(self.layer(self.embedding(ids)).tanh()))


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH)
        self.positive = nn.Linear(WIDTH, WIDTH)
        self.negative = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return torch.cond(
            x.sum() > 0,
            lambda h: self.positive(h).tanh(),
            lambda h: self.negative(h) * 2,
            (self.first(x),),
        )


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 8, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(8)
        self.relu = nn.ReLU(inplace=True)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.conv2 = nn.Conv2d(8, 8, 3, padding=1, groups=2, bias=False)
        self.bn2 = nn.BatchNorm2d(8)
        self.average = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(8, 5)
        for norm in (self.bn1, self.bn2):
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.uniform_(norm.running_mean, -0.2, 0.2)
            nn.init.uniform_(norm.running_var, 0.5, 1.5)

    def forward(self, image, labels=None):
        x = self.pool(self.relu(self.bn1(self.conv1(image))))
        y = self.bn2(self.conv2(x))
        y += x
        logits = self.fc(self.average(self.relu(y)).flatten(1))
        return logits if labels is None else (nn.functional.cross_entropy(logits, labels), logits)


class StraightThroughRound(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad


@torch.library.custom_op("example::wobble", mutates_args=())
def wobble(x: torch.Tensor) -> torch.Tensor:
    return x.sin() + x


wobble.register_fake(torch.empty_like)


class Quantize(nn.Module):
    def forward(self, x):
        return StraightThroughRound.apply(x * 4) / 4


class Wobble(nn.Module):
    def forward(self, x):
        return wobble(x)


def around(middle):
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), middle, nn.Linear(WIDTH, 2))


class Calls(nn.Module):
    """A module whose forward pass is `function(module, ...)`."""

    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)

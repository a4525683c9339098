"""A training job whose loss turns NaN, and the maker of the recording and the fault beside it.

One batch holds a sensor that is stuck on one value, and standardising that row divides 0 by 0.

pip install ./app/python torch
cd resources/examples/training-job && python train.py
"""

import torch
from torch import Tensor, nn

import hookscope

STEPS = 48
STUCK_AT = 37
READINGS = 8


class Standardise(nn.Module):
    def forward(self, rows: Tensor) -> Tensor:
        return (rows - rows.mean(dim=1, keepdim=True)) / rows.std(dim=1, keepdim=True)


class PeakFinder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.hidden = nn.Linear(READINGS, 16)
        self.activation = nn.ReLU()
        self.head = nn.Linear(16, READINGS)
        self.loss = nn.CrossEntropyLoss()

    def forward(self, readings: Tensor, peak: Tensor) -> Tensor:
        scores = self.head(self.activation(self.hidden(self.standardise(readings))))
        loss: Tensor = self.loss(scores, peak)
        return loss


def batch(step: int) -> Tensor:
    readings = torch.randn(16, READINGS)
    if step == STUCK_AT:
        readings[2] = 1.5
    return readings


def main() -> None:
    torch.manual_seed(0)
    model = PeakFinder()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    with hookscope.attach(model, record="run.hookrec"):
        for step in range(STEPS):
            readings = batch(step)
            optimizer.zero_grad()
            model(readings, readings.argmax(dim=1)).backward()
            optimizer.step()


if __name__ == "__main__":
    main()

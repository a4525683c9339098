"""Makes the bundled example of a gradient that vanishes through time: a gated recurrent cell.

Its keep gate starts mostly shut, so each step passes on only a fraction of the gradient.

pip install ./app/python torch
cd resources/examples && python make_vanishing_gradient.py
"""

from pathlib import Path

import torch
from torch import Tensor, nn

import hookscope

STEPS = 20
FEATURES = 4
WIDTH = 12


class GatedCell(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.keep_gate = nn.Linear(FEATURES + WIDTH, WIDTH)
        self.candidate = nn.Linear(FEATURES + WIDTH, WIDTH)
        nn.init.constant_(self.keep_gate.bias, -3)

    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        both = torch.cat([features, state], dim=1)
        return torch.lerp(self.candidate(both).tanh(), state, self.keep_gate(both).sigmoid())


class Forecaster(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = GatedCell()
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, series: Tensor, target: Tensor) -> Tensor:
        state = series.new_zeros(series.shape[1], WIDTH)
        for features in series.unbind():
            state = self.cell(features, state)
        return nn.functional.mse_loss(self.head(state), target)


def main() -> None:
    torch.manual_seed(0)
    series = torch.randn(STEPS, 8, FEATURES)
    first_value = series[0, :, :1].clone()
    path = Path(__file__).with_name("vanishing-gradient.pt2")
    hookscope.export(Forecaster().eval(), path, args=(series, first_value))


if __name__ == "__main__":
    main()

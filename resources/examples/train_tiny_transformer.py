"""Trains the bundled example, a small transformer that sorts eight digits, and exports it.

pip install ./app/python torch
cd resources/examples && python train_tiny_transformer.py
"""

import math
from pathlib import Path

import torch
from torch import Tensor, nn

import hookscope

LENGTH = 8
DIGITS = 10
BLANK = DIGITS  # The answer for each place left over when digits are masked out.
WIDTH = 48
HEADS = 4
DEPTH = 3
STEPS = 2500
BATCH = 64
EXAMPLE = [[3, 1, 4, 1, 5, 9, 2, 6], [2, 7, 1, 8, 2, 8, 4, 5]]


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Linear(WIDTH, WIDTH)
        self.key = nn.Linear(WIDTH, WIDTH)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.softmax = nn.Softmax(dim=-1)
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden: Tensor, *, attention_mask: Tensor, temperature: Tensor) -> Tensor:
        heads = (hidden.shape[0], LENGTH, HEADS, WIDTH // HEADS)
        query = self.query(hidden).view(heads).transpose(1, 2)
        key = self.key(hidden).view(heads).transpose(1, 2)
        value = self.value(hidden).view(heads).transpose(1, 2)
        scores = query @ key.transpose(2, 3) / math.sqrt(WIDTH // HEADS) / temperature
        scores = scores.masked_fill(attention_mask[:, None, None, :] == 0, -math.inf)
        mixed = self.softmax(scores) @ value
        result: Tensor = self.output(mixed.transpose(1, 2).reshape(hidden.shape))
        return result


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.mlp_norm = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, hidden: Tensor, *, attention_mask: Tensor, temperature: Tensor) -> Tensor:
        hidden = hidden + self.attention(
            self.attention_norm(hidden), attention_mask=attention_mask, temperature=temperature
        )
        result: Tensor = hidden + self.mlp(self.mlp_norm(hidden))
        return result


class DigitSorter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(DIGITS, WIDTH)
        self.position = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, DIGITS + 1)

    def forward(
        self, digits: Tensor, attention_mask: Tensor, temperature: Tensor
    ) -> dict[str, Tensor]:
        hidden = self.embedding(digits) + self.position
        for block in self.blocks:
            hidden = block(hidden, attention_mask=attention_mask, temperature=temperature)
        log_probabilities = self.head(self.norm(hidden)).log_softmax(dim=-1)
        return {"log_probabilities": log_probabilities, "answer": log_probabilities.argmax(dim=-1)}


def random_problems(count: int) -> tuple[dict[str, Tensor], Tensor]:
    """Digits, a few of them masked out, and the others in order."""
    digits = torch.randint(DIGITS, (count, LENGTH))
    mask = torch.rand(count, LENGTH) > 0.1
    mask[:, 0] |= ~mask.any(dim=1)
    inputs = {"digits": digits, "attention_mask": mask.long(), "temperature": torch.ones(1)}
    return inputs, digits.masked_fill(~mask, BLANK).sort().values


def train(model: DigitSorter) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        inputs, targets = random_problems(BATCH)
        predicted = model(**inputs)["log_probabilities"].transpose(1, 2)
        loss = nn.functional.cross_entropy(predicted, targets, label_smoothing=0.05)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()


def main() -> None:
    torch.manual_seed(0)
    model = DigitSorter()
    train(model)
    model.eval()
    inputs, targets = random_problems(5000)
    right = (model(**inputs)["answer"] == targets).all(dim=1).float().mean()
    print(f"Sorts {right:.1%} of new sequences without a mistake")
    digits = torch.tensor(EXAMPLE)
    example = {
        "digits": digits,
        "attention_mask": torch.ones_like(digits),
        "temperature": torch.ones(1),
    }
    hookscope.export(model, Path(__file__).with_name("tiny-transformer.pt2"), kwargs=example)


if __name__ == "__main__":
    main()

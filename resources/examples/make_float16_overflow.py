"""Makes the bundled example of a float16 fault: a small decoder with one outlier channel.

Large language models learn a few channels whose activations are thousands of times the rest. The
weights here are random, and such a channel is planted in the second block's gated MLP.

pip install ./app/python torch
cd resources/examples && python make_float16_overflow.py
"""

from pathlib import Path

import torch
from torch import Tensor, nn

import hookscope

VOCABULARY = 40
WIDTH = 24
HEADS = 2
DEPTH = 3
OUTLIER = 17


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        query, key, value = self.qkv(hidden).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        result: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return result


class GatedMlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.down = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        gated = nn.functional.silu(self.gate(hidden)) * self.up(hidden)
        result: Tensor = self.down(gated)
        return result


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(WIDTH, eps=1e-6)
        self.attention = Attention()
        self.mlp_norm = nn.RMSNorm(WIDTH, eps=1e-6)
        self.mlp = GatedMlp()

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden + self.attention(self.attention_norm(hidden))
        result: Tensor = hidden + self.mlp(self.mlp_norm(hidden))
        return result


class Decoder(nn.Module):
    def __init__(self, blocks: list[Block]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.Sequential(*blocks)
        self.norm = nn.RMSNorm(WIDTH, eps=1e-6)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(self.norm(self.blocks(self.embedding(tokens))))
        return logits


def main() -> None:
    torch.manual_seed(0)
    blocks = [Block() for _ in range(DEPTH)]
    mlp = blocks[1].mlp
    with torch.no_grad():
        mlp.gate.weight[OUTLIER] *= 600
        mlp.up.weight[OUTLIER] = mlp.gate.weight[OUTLIER]
        mlp.down.weight[:, OUTLIER] /= 100
    model = Decoder(blocks).eval()
    tokens = torch.randint(VOCABULARY, (2, 12))
    with torch.autocast("cpu", torch.float16):
        print(f"Under float16 autocast {int(model(tokens).isnan().sum())} logits are NaN")
    hookscope.export(model, Path(__file__).with_name("float16-overflow.pt2"), args=(tokens,))


if __name__ == "__main__":
    main()

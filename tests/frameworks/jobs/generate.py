"""Generates four tokens at a time with a tiny GPT-2. Each token is a step of the probe."""

import options
import torch
from transformers import GPT2Config, GPT2LMHeadModel

TOKENS = 4


def tiny_gpt2():
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "n_positions": 16, "n_embd": 16, "n_layer": 2, "n_head": 2}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=None)).eval()


def generate(model):
    prompt = torch.tensor([[1, 2, 3]])
    return model.generate(prompt, max_new_tokens=TOKENS, pad_token_id=0)[0, 3:].tolist()


if __name__ == "__main__":
    gpt2 = tiny_gpt2()
    for _ in options.steps(gpt2, options.parse()):
        options.say(f"tokens {generate(gpt2)}")

"""Makes the bundled BERT: Hugging Face's BertForMaskedLM, two narrow layers deep, as initialised.

pip install ./app/python torch transformers
cd resources/examples && python make_tiny_bert.py
"""

from pathlib import Path

import torch
from transformers import BertConfig, BertForMaskedLM

import hookscope

VOCABULARY = 64


def main() -> None:
    torch.manual_seed(0)
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "max_position_embeddings": 16,
    }
    config = BertConfig.from_dict({**sizes, "attn_implementation": "eager"})
    tokens = torch.randint(1, VOCABULARY, (4, 16))
    example = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "labels": tokens + 0}
    path = Path(__file__).with_name("tiny-bert.pt2")
    hookscope.export(BertForMaskedLM(config).eval(), path, kwargs=example)


if __name__ == "__main__":
    main()

"""Checks that greedy generation from typed text gives PyTorch's tokens and text.

    python tests/bench/check_generation.py FOLDER [NAME ...]

Downloads the models and exports their decode steps into FOLDER, unless they are there already.
HOOKSCOPE_BINARY names another build to check.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "app/python"), str(ROOT / "tests/frameworks")]

import torch

import application
import hookscope.__main__
from hookscope._export.pytorch import pretrained

_CHAT = "<|im_start|>user\nWhat is the capital of Japan?<|im_end|>\n<|im_start|>assistant\n"
_PLAIN = ["The meaning of life is", "Hello", "猫猫猫猫 🙂🙂 猫猫猫猫 🙂🙂"]
MODELS = {
    "gpt2": ("openai-community/gpt2", _PLAIN),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", [*_PLAIN, _CHAT]),
    "t5": ("google-t5/t5-small", ["translate English to German: The house is very beautiful."]),
}


def in_pytorch(model, tokenizer, prompt: str, count: int) -> tuple[list[int], str, float]:
    ids = tokenizer(prompt, return_tensors="pt")["input_ids"]
    start = time.perf_counter()
    whole = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False
    )
    seconds = time.perf_counter() - start
    tokens = whole[0, 1 if model.config.is_encoder_decoder else ids.shape[1] :].tolist()
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return tokens, text, seconds


def check(name: str, options: argparse.Namespace) -> bool:
    source, prompts = MODELS[name]
    file = (options.folder / f"{name}-decode.pt2").resolve()
    command = ["export", source, "--decode", "--out", str(file)]
    if not file.exists() and hookscope.__main__.main(command) != 0:
        return False
    model, _ = pretrained.load(source, pretrained.Options())
    tokenizer = pretrained.load_tokenizer(source)
    agrees = True
    for prompt in prompts:
        tokens, text, seconds = in_pytorch(model, tokenizer, prompt, options.tokens)
        session = {
            "model": str(file),
            "inputs": {"input_ids": {"text": prompt}},
            "generate": {"tokens": options.tokens},
        }
        with tempfile.TemporaryDirectory() as scratch:
            flags = ("--threads", str(options.threads))
            _, report = application.run_session(session, Path(scratch), flags)
        is_same = report["generated"] == {"tokens": tokens, "text": text}
        ratio = report["seconds"]["forward"] / seconds
        verdict = "same" if is_same else f"DIFFERENT from {text!r} {tokens}"
        print(f"{name:8} {prompt!r} -> {report['generated']['text']!r}")
        print(f"{'':8} {len(tokens)} tokens, {verdict}, in {ratio:.2f} times PyTorch's time")
        agrees &= is_same
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in MODELS]:
        parser.error(f"no such model: {unknown[0]}")
    torch.set_num_threads(options.threads)
    failed = [name for name in options.names or MODELS if not check(name, options)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

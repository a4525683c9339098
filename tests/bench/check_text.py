"""Checks typed text on real tokenizers and models: ids exactly, logits to 1e-4 of the largest.

    python tests/bench/check_text.py FOLDER [NAME ...]

Downloads them, and exports the models into FOLDER unless they are there already.
HOOKSCOPE_BINARY names another build to check.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "app/python"), str(ROOT / "tests/frameworks")]

import huggingface_hub
import tokenizers
import torch
import transformers

import application
import hookscope
from hookscope.__main__ import main as command
from hookscope._export.pytorch import pretrained

TOKENIZERS = {
    "bert": "google-bert/bert-base-uncased",
    "mbert": "google-bert/bert-base-multilingual-cased",
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
    "t5": "google-t5/t5-small",
    "xlmr": "FacebookAI/xlm-roberta-base",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
PROMPTS = {
    "t5": "translate English to German: The café opens at 9, and it's wonderful.",
    "smollm2": "<|im_start|>user\nWhat is 12 + 30? Answer in 中文 😀<|im_end|>\n",
}
OLDER_FILES = ["vocab.*", "merges.txt", "spiece.model", "sentencepiece.bpe.model"]
LIMIT = 1e-4


class Echo(torch.nn.Module):
    def forward(self, *ids: torch.Tensor) -> list[torch.Tensor]:
        return [each + 0 for each in ids]


def varied_texts() -> list[str]:
    """The tests' texts, and scraps of them in random order, which puts odd characters together."""
    texts = [t for t in json.loads((ROOT / "tests/fixtures/media/texts.json").read_text()) if t]
    whole, generator = "".join(texts), random.Random(0)
    for _ in range(60 - len(texts)):
        starts = generator.sample(range(len(whole)), 25)
        texts.append("".join(whole[start : start + generator.randint(1, 6)] for start in starts))
    return texts


def count_matches(echo: Path, texts: list[str], answers: list[list[int]]) -> int:
    inputs = {f"ids_{index}": {"text": text} for index, text in enumerate(texts)}
    arrays, _ = application.run_session({"model": str(echo), "inputs": inputs}, echo.parent)
    return sum(arrays[f"output/{i}"][0].tolist() == ids for i, ids in enumerate(answers))


def check_ids(name: str, echo: Path, texts: list[str]) -> bool:
    wanted = ["tokenizer*.json", "config.json", *OLDER_FILES]
    source = Path(huggingface_hub.snapshot_download(TOKENIZERS[name], allow_patterns=wanted))
    folder = echo.with_suffix("")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    answers = [tokenizer.encode(text).ids for text in texts]
    matches = count_matches(echo, texts, answers)
    # Only shown: Hugging Face's own readers of the older files differ from tokenizer.json too.
    (folder / "tokenizer.json").unlink()
    older = count_matches(echo, texts, answers)
    print(f"{name:8} ids match on {matches} of {len(texts)} texts ({older} from the older files)")
    return matches == len(texts)


def check_logits(name: str, folder: Path, scratch: Path) -> bool:
    source, file = TOKENIZERS[name], folder.resolve() / f"{name}.pt2"
    if not file.exists() and command(["export", source, "--out", str(file)]) != 0:
        return False
    model, _ = pretrained.load(source, pretrained.Options())
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    typed = {"input_ids": {"text": PROMPTS[name]}}
    inputs = dict(tokenizer(PROMPTS[name], return_tensors="pt"))
    if model.config.is_encoder_decoder:
        typed["decoder_input_ids"] = {"text": "Das Café"}
        inputs["labels"] = tokenizer("Das Café", return_tensors="pt").input_ids
    with torch.no_grad():
        expected = model(**inputs).logits.numpy()
    arrays, _ = application.run_session({"model": str(file), "inputs": typed}, scratch)
    error = application.relative_error(arrays["output/0"], expected)
    print(f"{name:8} logits {error:.1e}  limit {LIMIT:.0e}")
    return bool(error <= LIMIT)


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(TOKENIZERS)} (default: all)")
    options = parser.parse_args()
    names = options.names or list(TOKENIZERS)
    if not TOKENIZERS.keys() >= set(names):
        parser.error(f"the names are {', '.join(TOKENIZERS)}")
    texts = varied_texts()
    with tempfile.TemporaryDirectory() as scratch:
        echo = Path(scratch) / "echo.pt2"
        examples = tuple(torch.zeros(2, 9, dtype=torch.int64) for _ in texts)
        hookscope.export(Echo(), echo, examples)
        results = [check_ids(name, echo, texts) for name in names]
        results += [check_logits(n, options.folder, Path(scratch)) for n in names if n in PROMPTS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

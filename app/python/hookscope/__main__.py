"""The command line: `python -m hookscope export NAME_OR_FOLDER --out FILE`."""

import argparse
import sys
from pathlib import Path

from hookscope import ExportError, archive, export

_BAD_INPUT = 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m hookscope")
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("export", help="export a Hugging Face or timm model")
    command.add_argument("source", metavar="NAME_OR_FOLDER")
    command.add_argument(
        "--out", metavar="FILE", type=Path, required=True, help="the .pt2 to write"
    )
    command.add_argument(
        "--attention",
        choices=("eager", "sdpa"),
        help="eager spells attention out as ops that hooks can reach (default: the model's own)",
    )
    command.add_argument(
        "--train",
        action="store_true",
        help="export in training mode, with the model's own loss if it has one",
    )
    command.add_argument(
        "--no-head",
        action="store_true",
        help="export the base model (BertModel) without its task's head (BertForMaskedLM)",
    )
    return parser


def _export(options: argparse.Namespace) -> None:
    archive.check_destination(options.out)
    print(f"Loading {options.source}", file=sys.stderr)
    try:
        from hookscope.pytorch import companions, pretrained

        choices = pretrained.Options(options.attention, options.train, head=not options.no_head)
        model, inputs = pretrained.load(options.source, choices)
    except ImportError as error:
        raise ExportError(
            f"{error}. Loading a model by name needs torch, and transformers or timm: "
            "install them with pip."
        ) from error
    print(f"Exporting {type(model).__name__}", file=sys.stderr)
    for note in export(model, options.out, inputs.args, inputs.kwargs):
        print(f"note: {note.text}", file=sys.stderr)
    print(companions.save(model, options.source, options.out), file=sys.stderr)
    print(f"Wrote {options.out}")


def main(arguments: list[str] | None = None) -> int:
    try:
        _export(_parser().parse_args(arguments))
    except ExportError as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT
    return 0


if __name__ == "__main__":
    sys.exit(main())

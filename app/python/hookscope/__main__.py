"""The command line: `python -m hookscope export NAME_OR_FOLDER --out FILE`."""

import argparse
import logging
import os
import sys
from pathlib import Path

from hookscope._errors import ExportError
from hookscope._export import archive, environment, overrides
from hookscope._export.manifest import Origin
from hookscope._export.progress import LOGGER, Stage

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
    command.add_argument(
        "--decode",
        action="store_true",
        help="export a language model's decode step, with its key-value cache, to generate text",
    )
    command.add_argument(
        "--set",
        metavar="MODULE_PATTERN.KWARG=LITERAL",
        action="append",
        default=[],
        help="bake another value in for this argument of these modules; may be repeated",
    )
    commands.add_parser("check", help="say whether this Python has what `export` needs")
    return parser


def _origin(options: argparse.Namespace) -> Origin:
    is_folder = Path(options.source).is_dir()
    # Relative, so that the file shows no home folder and the two can be moved together.
    folder = os.path.relpath(Path(options.source).resolve(), options.out.resolve().parent)
    return Origin(
        name=None if is_folder else options.source,
        folder=folder if is_folder else None,
        attention=options.attention,
        head=not options.no_head,
        set=options.set,
    )


def _check_options(options: argparse.Namespace) -> None:
    archive.check_destination(options.out)
    for setting in options.set:
        overrides.parse(setting)
    if options.decode and (options.train or options.no_head):
        raise ExportError("--decode goes with neither --train nor --no-head")


def _export(options: argparse.Namespace) -> None:
    _check_options(options)
    Stage.LOAD.begin()
    try:
        from hookscope._export.pytorch import companions, decoding, exporter, pretrained

        choices = pretrained.Options(options.attention, options.train, head=not options.no_head)
        model, inputs = pretrained.load(options.source, choices)
    except ImportError as error:
        raise ExportError(
            f"{error}. Loading a model by name needs torch, and transformers or timm: "
            "install them with pip."
        ) from error
    if options.decode and not hasattr(model, "can_generate"):
        raise ExportError(f"{options.source} is no language model, so it has no decode step")
    # These come first, so that an export that is stopped leaves no model without its tokenizer.
    with companions.gathered(model, options.source) as install:
        origin = _origin(options)
        if options.decode:
            step = decoding.Options(pretrained.load_tokenizer(options.source))
            notes = decoding.export_step(model, options.out, step, origin)
        else:
            notes = exporter.export_module(model, options.out, inputs.args, inputs.kwargs, origin)
        saved = install(options.out)
    for note in notes:
        print(f"note: {note.text}", file=sys.stderr)
    print(saved, file=sys.stderr)
    print(f"Wrote {options.out}")


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    stages = logging.StreamHandler()
    LOGGER.addHandler(stages)
    LOGGER.setLevel(logging.INFO)
    try:
        if options.command == "check":
            print(environment.describe())
        else:
            _export(options)
    except ExportError as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT
    finally:
        LOGGER.removeHandler(stages)
    return 0


if __name__ == "__main__":
    sys.exit(main())

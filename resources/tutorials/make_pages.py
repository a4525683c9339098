"""Remakes docs/tutorials: plays each tutorial beside this script, and shrinks the pictures.

pip install numpy pillow
python resources/tutorials/make_pages.py build/release/bin/hookscope
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).resolve().parent
PAGES = HERE.parents[1] / "docs/tutorials"
COMMON_COLOURS = 64
OTHER_COLOURS = 96


def shrink(picture: Path) -> None:
    """Keeps the commonest colours exact: Pillow's quantisers alone tint the pale backgrounds."""
    with Image.open(picture) as opened:
        image = opened.convert("RGB")
    packed = np.asarray(image) @ np.array([1 << 16, 1 << 8, 1])
    codes, places, counts = np.unique(packed, return_inverse=True, return_counts=True)
    colours = np.stack([codes >> 16, codes >> 8 & 255, codes & 255], axis=1)
    spread = np.array(image.quantize(OTHER_COLOURS, Image.Quantize.MAXCOVERAGE).getpalette())
    palette = np.concatenate([colours[np.argsort(-counts)[:COMMON_COLOURS]], spread.reshape(-1, 3)])
    nearest = ((colours[:, None] - palette) ** 2).sum(axis=2).argmin(axis=1)
    reduced = Image.fromarray(nearest[places].reshape(packed.shape).astype(np.uint8))
    reduced.putpalette(palette.astype(np.uint8).tobytes())
    reduced.save(picture, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the hookscope program")
    binary = parser.parse_args().binary
    light = {**os.environ, "HOOKSCOPE_THEME": "light"}
    # The old pages stay until every tutorial has played.
    with tempfile.TemporaryDirectory() as folder:
        for tutorial in sorted(HERE.glob("*.toml")):
            command = [binary, "tutorial", str(tutorial), "--out", folder, "--threads", "1"]
            subprocess.run(command, check=True, env=light)
        for picture in Path(folder).glob("*.png"):
            shrink(picture)
        shutil.rmtree(PAGES, ignore_errors=True)
        shutil.copytree(folder, PAGES)
        PAGES.chmod(0o755)


if __name__ == "__main__":
    main()

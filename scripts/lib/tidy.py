"""Runs clang-tidy on all cores: tidy.py CLANG_TIDY BUILD_FOLDER SOURCE...

Most of its time goes into parsing system headers, so those that a target's sources share are
precompiled first, if the matching clang++ is installed.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

_INCLUDE = re.compile(r'^#include ([<"])(.+)[>"]', re.MULTILINE)
_GCC_PRECOMPILED = re.compile(r" -Winvalid-pch| -include \S+/cmake_pch\.hxx")
_FEWEST_SHARING = 3

Flags = tuple[str, ...]


@cache
def system_headers(file: Path) -> frozenset[str]:
    """What a file includes from outside the project, itself or through the project's headers."""
    found: set[str] = set()
    for bracket, name in _INCLUDE.findall(file.read_text()):
        if bracket == "<":
            # Highway's headers are meant to be read several times over, once for each target.
            found |= set() if name.startswith("hwy/") else {name}
        elif name.endswith(".h") and Path(name).is_file() and Path(name).resolve() != file:
            found |= system_headers(Path(name).resolve())
    return frozenset(found)


def copy_commands(build: Path, folder: Path) -> None:
    """The build's compile commands, without GCC's precompiled headers, which Clang cannot read."""
    text = (build / "compile_commands.json").read_text()
    (folder / "compile_commands.json").write_text(_GCC_PRECOMPILED.sub("", text))


def group_by_flags(build: Path, sources: list[Path]) -> dict[Flags, list[Path]]:
    commands = json.loads((build / "compile_commands.json").read_text())
    words = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in commands}
    groups: dict[Flags, list[Path]] = defaultdict(list)
    for source in sources:
        command = words.get(source, ["c++", "-o"])
        groups[tuple(command[1 : command.index("-o")])].append(source)
    return groups


def precompile(compiler: str, flags: Flags, sources: list[Path], header: Path) -> list[str]:
    """The arguments that make clang-tidy use the result; none if there is no gain or no result."""
    uses = Counter(name for source in sources for name in system_headers(source))
    shared = sorted(name for name, count in uses.items() if count >= _FEWEST_SHARING)
    if not flags or not shared or not shutil.which(compiler):
        return []
    header.write_text("".join(f"#include <{name}>\n" for name in shared))
    result = header.with_suffix(".pch")
    command = [compiler, *flags, gcc_headers(), "-fpch-instantiate-templates", "-xc++-header"]
    done = subprocess.run([*command, header, "-o", result], capture_output=True, check=False)
    return ["--extra-arg=-include-pch", f"--extra-arg={result}"] if done.returncode == 0 else []


@cache
def gcc_headers() -> str:
    """GCC's folder holds omp.h. Clang's OpenMP package would push out any other version's."""
    folder = subprocess.check_output(["c++", "-print-file-name=include"], text=True).strip()
    return f"-idirafter{folder}"


def main() -> int:
    tidy, build, *names = sys.argv[1:]
    compiler = tidy.replace("clang-tidy", "clang++")

    def check(source: Path, extra: list[str]) -> int:
        command = [tidy, "--quiet", "-p", scratch, f"--extra-arg={gcc_headers()}", *extra]
        return subprocess.run([*command, source], check=False).returncode

    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        copy_commands(Path(build), Path(scratch))
        groups = group_by_flags(Path(scratch), [Path(name).resolve() for name in names])
        headers = [
            pool.submit(precompile, compiler, flags, sources, Path(scratch) / f"{number}.h")
            for number, (flags, sources) in enumerate(groups.items())
        ]
        checks = [
            pool.submit(check, source, header.result())
            for sources, header in zip(groups.values(), headers, strict=True)
            for source in sources
        ]
        statuses = [job.result() for job in checks]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())

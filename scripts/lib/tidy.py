"""Runs clang-tidy on all cores: tidy.py CLANG_TIDY BUILD_FOLDER SOURCE...

Most of its time goes into system headers. Those that a target's sources share are precompiled
first, if the matching clang++ is installed, and several sources are checked as one unit. A source
that is blamed there is checked again alone, since its private names may clash with a neighbour's.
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
_SOURCES_PER_UNIT = 10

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


def units_of(flags: Flags, sources: list[Path]) -> list[list[Path]]:
    """A source stays alone if Highway reads it once for each target, or if it is not built."""
    alone = [each for each in sources if not flags or "hwy/foreach_target.h" in each.read_text()]
    rest = [each for each in sources if each not in alone]
    starts = range(0, len(rest), _SOURCES_PER_UNIT)
    return [[each] for each in alone] + [rest[at : at + _SOURCES_PER_UNIT] for at in starts]


def check(command: list[str], folder: str, flags: Flags, sources: list[Path]) -> bool:
    def check_alone(files: list[Path]) -> bool:
        runs = [subprocess.run([*command, "-p", folder, file], check=False) for file in files]
        return not any(run.returncode for run in runs)

    if len(sources) < 2:
        return check_alone(sources)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=folder) as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        unit.flush()
        done = subprocess.run(
            [*command, "--config-file=.clang-tidy", unit.name, "--", *flags],
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode == 0:
        return True
    named = re.findall(r"^(.+?):\d+:\d+: error:", done.stdout, re.MULTILINE)
    blamed = [source for source in sources if str(source) in named] or sources
    passed = check_alone(blamed)
    return (
        check(command, folder, flags, [each for each in sources if each not in blamed]) and passed
    )


def main() -> int:
    tidy, build, *names = sys.argv[1:]
    compiler = tidy.replace("clang-tidy", "clang++")
    command = [tidy, "--quiet", f"--extra-arg={gcc_headers()}"]
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        copy_commands(Path(build), Path(scratch))
        groups = group_by_flags(Path(scratch), [Path(name).resolve() for name in names])
        headers = [
            pool.submit(precompile, compiler, flags, sources, Path(scratch) / f"{number}.h")
            for number, (flags, sources) in enumerate(groups.items())
        ]
        checks = [
            pool.submit(check, [*command, *header.result()], scratch, flags, unit)
            for (flags, sources), header in zip(groups.items(), headers, strict=True)
            for unit in units_of(flags, sources)
        ]
        results = [job.result() for job in checks]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())

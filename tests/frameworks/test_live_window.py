"""Runs tests/live_window, which drives the real window against the scripts in jobs/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HOOKSCOPE_BINARY", ROOT / "build/release/bin/hookscope"))
SOURCE = (ROOT / "tests/live_window/real_jobs_test.cpp").read_text()
CASES = re.findall(r"TEST_F\(RealJob,\s+(\w+)\)", SOURCE)
assert CASES


@pytest.mark.parametrize("case", CASES)
def test_window_with_a_real_job(case):
    done = subprocess.run(
        [BINARY.with_name("live_window_tests"), f"--gtest_filter=RealJob.{case}"],
        cwd=ROOT,
        env=os.environ | {"HOOKSCOPE_PYTHON": sys.executable},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0 and "[  PASSED  ] 1 test" in done.stdout, done.stdout

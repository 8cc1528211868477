"""Small inputs that were once read or handled wrongly. Each check's docstring gives its right value."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from machine import FIXTURES

FAULTS = FIXTURES / "faults"


@pytest.mark.slow
@pytest.mark.parametrize("check", sorted(FAULTS.glob("*/check.py")), ids=lambda path: path.parent.name)
def test_the_right_value(check):
    command = [sys.executable, "-B", check, Path(sys.executable).with_name("kibitzer")]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(FAULTS)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

"""An installed Reticle, and the host's own compilers, which know nothing of how it was built."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from programs import SANITIZED
from support import ROOT

HERE = Path(__file__).parent
EXAMPLES = ROOT / "examples"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZED else []
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-g", *SANITIZERS]
# Programs must not see the variables that toolchain/with sets, nor those that steer the library.
HIDDEN = ("CC", "CXX", "LDFLAGS", "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH", "RETICLE_")


def need(program):
    """Skips if the program is missing, except in CI, which installs them all."""
    if not shutil.which(program) and os.getenv("CI") != "true":
        pytest.skip(f"{program} is not installed: run `toolchain/with languages true`")


def run(*command, code=0, cwd=None, **variables):
    """Returns the command's output, or its errors if it is meant to fail."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(HIDDEN)}
    done = subprocess.run(
        command, env=kept | variables, cwd=cwd, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr if code else done.stdout


class Installation:
    def __init__(self, prefix, scratch):
        self.prefix = prefix
        self.scratch = scratch
        (self.library,) = prefix.glob("lib*/libreticle.so")

    def pkg_config(self, *flags):
        folder = str(self.library.parent / "pkgconfig")
        return shlex.split(run("pkg-config", *flags, "reticle", PKG_CONFIG_PATH=folder))

    def compile_c(self, source):
        need("cc")
        program = self.scratch / f"c_{source.stem}"
        flags = ["-std=c99", *STRICT, f"-I{HERE}", "-o", program]
        run("cc", *flags, source, *self.pkg_config("--cflags", "--libs"), "-lm")
        return program

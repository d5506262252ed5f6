"""docs/tutorial.md, run as one program: it prints what the page shows, and draws its pictures."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from programs import finish
from support import BIN, ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()
# Each block of Python, and the block of text just after it, if there is one.
STEPS = re.findall(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", PAGE, re.S | re.M)
END_OF_STEP = "\f"


def test_each_step_prints_what_the_page_shows_and_each_picture_is_drawn(monkeypatch):
    assert len(STEPS) == PAGE.count("```python")
    assert sum(bool(shown) for _, shown in STEPS) == PAGE.count("```text")
    program = f"print(end={END_OF_STEP!r})\n".join(code for code, _ in STEPS)
    Path("tutorial.py").write_text(program)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)

    process = subprocess.Popen(
        [sys.executable, "tutorial.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        output, _ = finish(process)
    finally:
        # A step that fails leaves the tutorial's nodes running.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    assert output.split(END_OF_STEP) == [shown for _, shown in STEPS]
    pictures = sorted(re.findall(r"\]\(images/(.*?)\)", PAGE))
    assert pictures == sorted(path.name for path in Path().glob("*.png"))
    assert pictures == sorted(path.name for path in ROOT.glob("docs/images/tutorial-*"))

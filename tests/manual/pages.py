"""Reading the manual's examples, and typing its commands."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from icdp.cli import app

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
CODE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language, heading=None):
    """In the whole page, or under one heading. The heading "" stands for what comes before the first."""
    sections = PAGES[page].split("\n## ")
    if heading is not None:
        sections = [text for text in sections[1:] if text.startswith(heading)] if heading else sections[:1]
    return [code for text in sections for kind, code in CODE.findall(text) if kind == language]


def commands(script):
    """The arguments of each `icdp` in a script, after the shell's loops and variables. No other program can start."""
    bash = shutil.which("bash") or pytest.skip("the manual's examples need bash")
    echo = "exec 3>&1 >/dev/null; PATH=/nowhere; icdp() { local IFS='\t'; echo \"$*\" >&3; }"
    typed = subprocess.run([bash, "--norc", "-fc", f"{echo}\n{script}"], capture_output=True, text=True, env={})
    assert typed.stdout or not re.search(r"^icdp ", script, re.MULTILINE), typed.stderr
    return [line.split("\t") for line in typed.stdout.splitlines()]


def follow(page, heading=None, places=None, without=None):
    """Run a page's commands but those with the word `without`. `places` stand in for some of their words."""
    typed = [words for script in blocks(page, "sh", heading) for words in commands(script) if without not in words]
    assert typed
    for words in typed:
        words = [part for word in words for part in (places or {}).get(word, [word])]
        outcome = CliRunner().invoke(app, words, catch_exceptions=False)
        assert outcome.exit_code == 0, (words, outcome.output)

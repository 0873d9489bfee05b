"""Write the pages that show the command's own output: `uv run python docs/refresh.py`."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from bench_history.cli import app
from bench_history.model.doubts import EFFECTS

DOCS = Path(__file__).parent
_OPENING = """# Command reference

Every command's `--help`, as `docs/refresh.py` writes it. [Commands](commands.md) explains how they behave.
"""


def reference():
    def sections(command, name, parent):
        context = command.context_class(command, parent, name, terminal_width=110, **command.context_settings)
        yield f"\n## {context.command_path}\n\n```help\n{command.get_help(context)}\n```\n"
        for child_name, child in getattr(command, "commands", {}).items():
            yield from sections(child, child_name, context)

    return _OPENING + "".join(sections(typer.main.get_command(app), "bench", None))


def guide():
    """Follows the guide in an empty folder, and puts in what its commands print."""
    with tempfile.TemporaryDirectory() as folder:

        def follow(block):
            language, name, text = block.groups()
            if name:
                Path(folder, name).write_text(text)
            elif language == "console":
                text = "".join(
                    f"$ {line}\n{run(line, folder)}" for line in re.findall(r"^\$ (.*)", text, re.M)
                )
                return f"```console\n{text}```"
            return block[0]

        return re.sub(
            r"^```(\w+) ?(\S*)\n(.*?)^```", follow, (DOCS / "guide.md").read_text(), flags=re.S | re.M
        )


def run(line, folder):
    command = [sys.executable, "-m", "bench_history", *shlex.split(line)[1:]]
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def ci():
    """The tables of doubts, between their markers."""
    kinds = {
        kind: [(code, e) for code, e in EFFECTS.items() if e.kind == kind]
        for kind in ("tried", "blocks", "note")
    }
    lines = ["| Code | When | Effect |", "| --- | --- | --- |"]
    lines += [f"| `{code}` | {each.when} | tried {each.how} |" for code, each in kinds["tried"]]
    lines += [f"| `{code}` | {each.when} | blocks |" for code, each in kinds["blocks"]]
    lines += [f"| `{code}` | {each.when} | a note: {each.how} |" for code, each in kinds["note"]]
    start, marker, rest = (
        (DOCS / "ci.md").read_text().partition("<!-- docs/refresh.py writes this table -->\n")
    )
    return start + marker + "\n".join(lines) + rest[rest.index("\n\n") :]


PAGES = {"reference.md": reference, "guide.md": guide, "ci.md": ci}

if __name__ == "__main__":
    for page, content in PAGES.items():
        (DOCS / page).write_text(content())

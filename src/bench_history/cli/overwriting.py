"""Which existing files an output may take the place of: none that may hold a run, unless bench wrote it."""

import csv
import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from bench_history.model.errors import InputError
from bench_history.read import discovery, markdown
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.formats import FORMATS, junit, table
from bench_history.read.reading import read_parts

# Pages of every release have this in their head.
_OWN_PAGE = re.compile(rb"<!doctype html>.*? &middot; bench</title>\s*<style>", re.S)


def may_hold_a_run(path: Path) -> bool:
    """By its form and not by reading it: a run may need --map or --wide, or be cut short."""
    file = InputFile(path, None)
    is_named_so = discovery.may_be_results(path.name)
    try:
        if table.FORMAT.is_side_file(file) or junit.FORMAT.is_side_file(file):
            return False  # bench's own reports
        if is_named_so or file.is_json:
            return file.is_zip or any(format.recognises(file) for format in FORMATS)
        if any(map(markdown.is_rule, markdown.lines_of(file.text[:100_000]))):
            return False  # nothing tells a Markdown table of results from those in bench's own reports
    except InputError:
        return is_named_so
    # Prose has commas too, so under another name a table must really be one.
    try:
        return read_parts(path, ReadOptions())[0].has_scores
    except InputError:
        return False


def is_like(path: Path, text: str, columns: Collection[str] = ()) -> bool:
    """Whether the file has the columns or keys of `text`, and so is an earlier output of the same command.

    `columns` is for a list of objects, which shows none when it is empty.
    """
    with suppress(InputError, ValueError, csv.Error):
        old = InputFile(path, None).text
        own = _columns(old)
        return old.strip() == "[]" or (bool(own) and own in (set(columns), _columns(text)))
    return False


def _columns(text: str) -> set[str]:
    if start := re.match(r"\s*\[?\s*\{", text):
        return set(json.JSONDecoder().raw_decode(text, start.end() - 1)[0])
    return set(next(csv.reader([text.partition("\n")[0]]), []))


def is_own_page(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OWN_PAGE.match(file.read(10_000)))

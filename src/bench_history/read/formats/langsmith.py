"""LangSmith: an experiment's DataFrame, which is a table whose columns' prefixes say what they hold."""

from collections.abc import Iterable
from dataclasses import replace

from bench_history.model.doubts import CHOSEN_SCORE, Doubt
from bench_history.model.errors import listed
from bench_history.model.records import Part
from bench_history.read.base import ReadOptions
from bench_history.read.choosing import first_choice
from bench_history.read.files import InputFile
from bench_history.read.formats import table
from bench_history.read.tables.frames import columns_of, plain_name
from bench_history.read.tables.source import open_table
from bench_history.read.tables.usual_names import command, is_usual

_FEEDBACK = "feedback."


def recognises(file: InputFile) -> bool:
    columns = columns_of(file) if file.may_have_column(r"(?i)inputs?\.") else set()
    is_own = {"id", "execution_time"} <= columns and _under(columns, "inputs.", "input.")
    # Whoever added a key or a score of their own meant it to be used.
    return bool(is_own) and columns.isdisjoint(("score", "overall_score", "scenario", "scenario_id"))


def read(file: InputFile, options: ReadOptions) -> Part:
    sample = open_table(file, options).sample()
    told = {*options.columns, *options.default_columns}
    inputs = _under(sample.columns, "inputs.", "input.")
    # `id` is the traced call's, and new in every run. `get_test_results` leaves out the example's.
    keys = [name for name in sample.columns if plain_name(name) == "example_id"] or inputs
    if len(keys) != 1 and "scenario" not in told:
        example = command(file, options, "--map", f"scenario={next(iter(keys), 'COLUMN')}")
        raise file.error(
            f"has no example_id. Say which of {listed(keys)} names an example, as in `{example}`"
        )
    scores = {
        name[len(_FEEDBACK) :]: name
        for name in _under(sample.columns, _FEEDBACK)
        if sample.columns[name] and sample.holds_scores(name)
    }
    if not scores and "score" not in told:
        raise file.error("has no feedback with numbers or verdicts, so there is nothing to store")
    usual = [name for name in scores if is_usual(name, "score") or name == "score"]
    chosen = scores[first_choice(usual or scores)] if scores else ""
    found = {
        "scenario": keys,
        "score": [chosen],
        "duration": _under(sample.columns, "execution_time"),
        "input": inputs,
        "expected": _under(sample.columns, "reference."),
        "output": [name for name in _under(sample.columns, "outputs.") if sample.columns[name]],
    }
    others = [name for name in scores.values() if name != chosen]
    columns = {field: names[0] for field, names in found.items() if len(names) == 1}
    columns |= {f"metrics.{name}": name for name in others}
    score = scores.get(options.score or "", options.score)
    run = table.read(
        file, replace(options, score=score, default_columns={**columns, **options.default_columns})
    )
    if others and not score and "score" not in told:
        message = (
            f"the tool names no main score, so {chosen} is taken; --score chooses among {listed(others)}"
        )
        run.info.notes.append(Doubt(CHOSEN_SCORE, message))
    return run


def _under(columns: Iterable[str], *prefixes: str) -> list[str]:
    return [name for name in columns if plain_name(name).startswith(prefixes)]


# Its runs are tables, and so pair with those that were stored as such.
FORMAT = table.FORMAT._replace(
    name="langsmith",
    title="LangSmith experiment",
    recognises=recognises,
    read=read,
    is_side_file=lambda file: False,
)

"""The one table of formats. The first that recognises a file reads it, so the general ones come last."""

from bench_history.read.formats import (
    all_results,
    arc_agi,
    deepeval,
    every_eval_ever,
    harbor,
    inspect_ai,
    junit,
    lm_eval,
    mlflow,
    openai_evals,
    promptfoo,
    pydantic_evals,
    ragas,
    recorded,
    swe_bench,
    table,
    terminal_bench,
)

FORMATS = (
    recorded.FORMAT,
    inspect_ai.FORMAT,
    lm_eval.FORMAT,
    promptfoo.FORMAT,
    terminal_bench.FORMAT,
    swe_bench.FORMAT,
    all_results.FORMAT,
    arc_agi.FORMAT,
    harbor.FORMAT,
    deepeval.FORMAT,
    pydantic_evals.FORMAT,
    every_eval_ever.FORMAT,
    openai_evals.FORMAT,
    junit.FORMAT,
    mlflow.FORMAT,
    ragas.FORMAT,
    table.FORMAT,
)
BY_NAME = {format.name: format for format in FORMATS}

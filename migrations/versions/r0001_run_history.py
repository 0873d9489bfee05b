"""Runs, their results, and the views over them."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

VIEWS = {
    "result_rows": """
        SELECT runs.name AS run, runs.suite, runs.started_at, models.name AS model,
            scenarios.key AS scenario, described.title, described.category, results.trial, results.score,
            results.status, results.hard_fail, results.cost, results.duration, results.tokens, source.fields
        FROM results
        JOIN runs ON runs.id = results.run_id
        JOIN models ON models.id = results.model_id
        JOIN scenarios ON scenarios.id = results.scenario_id
        LEFT JOIN run_scenarios AS described
            ON described.run_id = results.run_id AND described.scenario_id = results.scenario_id
        LEFT JOIN source_rows AS source
            ON source.run_id = results.run_id AND source.model_id = results.model_id
            AND source.scenario_id = results.scenario_id AND source.trial = results.trial
    """,
    "model_scores": """
        SELECT runs.name AS run, runs.suite, runs.started_at, models.name AS model, totals.scenarios,
            totals.avg_score, totals.passed, totals.failed, totals.errored, totals.hard_failures,
            totals.unscored, totals.skipped, totals.cost
        FROM run_models AS totals
        JOIN runs ON runs.id = totals.run_id
        JOIN models ON models.id = totals.model_id
    """,
    "metric_rows": """
        SELECT runs.name AS run, runs.suite, runs.started_at, models.name AS model,
            scenarios.key AS scenario, sub_scores.trial, metrics.name AS metric, sub_scores.value,
            metrics.lower_is_better
        FROM sub_scores
        JOIN runs ON runs.id = sub_scores.run_id
        JOIN models ON models.id = sub_scores.model_id
        JOIN scenarios ON scenarios.id = sub_scores.scenario_id
        JOIN metrics ON metrics.run_id = sub_scores.run_id AND metrics.number = sub_scores.metric_number
    """,
}


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("suite", TEXT, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("format", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("content_hash", TEXT, nullable=False),
        sa.Column("commit_sha", TEXT),
        sa.Column("branch", TEXT),
        sa.Column("config", TEXT, nullable=False),
        sa.Column("score_name", TEXT, nullable=False),
        sa.Column("lower_is_better", sa.SmallInteger, nullable=False),
        sa.Column("has_scores", sa.SmallInteger, nullable=False),
        sa.Column("has_trials", sa.SmallInteger, nullable=False),
        sa.Column("details", TEXT, nullable=False),
        sa.Column("ingested_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sa.UniqueConstraint("name", name="uq_runs_name"),
    )
    op.create_index("ix_runs_started_at_name", "runs", ["started_at", "name"])
    op.create_index("ix_runs_suite_started_at_name", "runs", ["suite", "started_at", "name"])
    op.create_table(
        "sources",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("part", TEXT),
        sa.Column("content_hash", TEXT, nullable=False),
        sa.Column("signature", TEXT, nullable=False),
        sa.Column("row_count", sa.Integer, nullable=False),
        sa.Column("info", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "number", name="pk_sources"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_sources_runs"),
    )
    op.create_index("ix_sources_name", "sources", ["name"])
    op.create_index("ix_sources_path", "sources", ["path"])
    op.create_table(
        "tags",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("tag", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "tag", name="pk_tags"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_tags_runs"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_tags_tag", "tags", ["tag"])
    op.create_table(
        "models",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
        sa.UniqueConstraint("name", name="uq_models_name"),
    )
    op.create_table(
        "scenarios",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_scenarios"),
        sa.UniqueConstraint("key", name="uq_scenarios_key"),
    )
    op.create_table(
        "run_scenarios",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("scenario_id", sa.Integer, nullable=False),
        sa.Column("title", TEXT),
        sa.Column("category", TEXT),
        sa.Column("content_hash", TEXT),
        sa.PrimaryKeyConstraint("run_id", "scenario_id", name="pk_run_scenarios"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_run_scenarios_runs"),
        sa.ForeignKeyConstraint(["scenario_id"], ["scenarios.id"], name="fk_run_scenarios_scenarios"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "run_models",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("scenarios", sa.Integer, nullable=False),
        sa.Column("scored", sa.Integer, nullable=False),
        sa.Column("avg_score", sa.Double),
        sa.Column("magnitude", sa.Double, nullable=False),
        sa.Column("passed", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("errored", sa.Integer, nullable=False),
        sa.Column("hard_failures", sa.Integer, nullable=False),
        sa.Column("unscored", sa.Integer, nullable=False),
        sa.Column("failing", sa.Double, nullable=False),
        sa.Column("erroring", sa.Double, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("skipped", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "model_id", name="pk_run_models"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_run_models_models"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_run_models_runs"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "results",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("scenario_id", sa.Integer, nullable=False),
        sa.Column("trial", sa.Integer, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("hard_fail", sa.SmallInteger, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("duration", sa.Double),
        sa.Column("tokens", sa.BigInteger),
        sa.PrimaryKeyConstraint("run_id", "model_id", "scenario_id", "trial", name="pk_results"),
        sa.CheckConstraint(
            "status = 'pass' OR status = 'fail' OR status = 'error' OR status = 'skipped'",
            name=op.f("ck_results_status"),
        ),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_results_models"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_results_runs"),
        sa.ForeignKeyConstraint(["scenario_id"], ["scenarios.id"], name="fk_results_scenarios"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "metrics",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("lower_is_better", sa.SmallInteger, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "number", name="pk_metrics"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_metrics_runs"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sub_scores",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("scenario_id", sa.Integer, nullable=False),
        sa.Column("trial", sa.Integer, nullable=False),
        sa.Column("metric_number", sa.Integer, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint(
            "run_id", "model_id", "scenario_id", "trial", "metric_number", name="pk_sub_scores"
        ),
        sa.ForeignKeyConstraint(
            ["run_id", "metric_number"], ["metrics.run_id", "metrics.number"], name="fk_sub_scores_metrics"
        ),
        sa.ForeignKeyConstraint(
            ["run_id", "model_id", "scenario_id", "trial"],
            ["results.run_id", "results.model_id", "results.scenario_id", "results.trial"],
            name="fk_sub_scores_results",
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "failure_reasons",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("scenario_id", sa.Integer, nullable=False),
        sa.Column("trial", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.PrimaryKeyConstraint(
            "run_id", "model_id", "scenario_id", "trial", "number", name="pk_failure_reasons"
        ),
        sa.ForeignKeyConstraint(
            ["run_id", "model_id", "scenario_id", "trial"],
            ["results.run_id", "results.model_id", "results.scenario_id", "results.trial"],
            name="fk_failure_reasons_results",
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "source_rows",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("scenario_id", sa.Integer, nullable=False),
        sa.Column("trial", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("fields", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "model_id", "scenario_id", "trial", name="pk_source_rows"),
        sa.ForeignKeyConstraint(
            ["run_id", "model_id", "scenario_id", "trial"],
            ["results.run_id", "results.model_id", "results.scenario_id", "results.trial"],
            name="fk_source_rows_results",
        ),
        sqlite_with_rowid=False,
    )
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def downgrade() -> None:
    raise RuntimeError("Undoing the first revision would destroy the history. Delete the database instead.")

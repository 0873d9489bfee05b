from bench_history.cli import options as shared
from bench_history.cli.output import Output


def schema(
    format: shared.FormatOption = None, output_path: shared.OutputOption = None, db: shared.DbOption = None
) -> None:
    """Describe the views and tables that `bench sql` can query.

    \b
    Example:
      bench schema
    """
    output = Output(format, output_path)
    from bench_history.keep import sql as workflow
    from bench_history.show import runs as render

    relations = workflow.schema()
    output.emit(relations, lambda: render.schema(relations), {"csv": lambda: render.schema_csv(relations)})

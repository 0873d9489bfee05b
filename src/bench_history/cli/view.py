from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import notice, write_stdout
from bench_history.model.options import ShowOptions


def view(
    context: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(
            "--port", metavar="N", min=0, max=65535, help="Default: 8642, or a free one; 0 is any free one."
        ),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open the browser.")] = False,
    *,
    options: ShowOptions,
    db: shared.DbOption = None,
) -> None:
    """Browse the history, with answers side by side.

    It serves the pages read-only on this machine, and prints their address with the token that opens them.
    Ctrl-C stops it.

    \b
    Example:
      bench view --no-open
    """
    import threading
    import webbrowser

    from bench_history import server
    from bench_history.show.web import html

    # A wrong database or setting should end the command, and not wait for the first page.
    shared.open_project(context, db).answer(options, lambda _: None)
    html.prepare()
    with server.listen(port) as listener:
        access = server.Access(listener.getsockname()[1])
        write_stdout(f"{access.address()}\n")  # `say` would redact the token
        notice("Serving the history, read-only. Ctrl-C stops it.")
        if not no_open:
            address = access.address(single_use=True)
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve(listener, access, lambda: shared.open_project(context, db), options)

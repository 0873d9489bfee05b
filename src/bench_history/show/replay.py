"""`bench replay` as a document and as CSV."""

from bench_history.model.errors import counted, listed, short_suite
from bench_history.model.reports.history import Replay, Replayed
from bench_history.show import findings, words
from bench_history.show.data import as_csv
from bench_history.show.document import Block, Bullets, Detail, Fold, Paragraph, Table, Toned

_MARKS = {"failed": Toned("FAIL", "bad"), "undecided": "?", "passed": "."}
_LEGEND = "FAIL and open (an earlier drop) would have exited 3, ? would have exited 1, and . passed."
_MOST_RUNS = 40


def document(replay: Replay) -> list[Block]:
    failed, undecided = (
        [run for run in replay.runs if run.outcome == each] for each in ("failed", "undecided")
    )
    brought = [run for run in failed if not run.stays_open]
    gate = f"--fail-on {','.join(replay.fail_on)}" if replay.fail_on else "bench check"
    where = f"{counted(len(replay.runs), 'run')} in the suite {short_suite(replay.suite)}"
    headline = f"{gate} would have failed {len(brought):,} of {where}"
    headline += f" on a new drop, and {len(failed) - len(brought):,} more while one stayed open" * (
        failed != brought
    )
    headline += f", and could not have judged {len(undecided):,}" * bool(undecided)
    blocks: list[Block] = [Paragraph(Toned(f"{headline}.", "strong")), *_table(replay)]
    if lines := [f"{each.model}: {words.regression(each)}" for each in replay.regressions]:
        blocks.append(Fold("Regressions", [Bullets(list(dict.fromkeys(lines)))]))
    for title, runs in (("Failed", brought), ("Not judged", undecided)):
        if runs:
            blocks.append(Fold(title, [Bullets([line for run in runs for line in _reasons(run)])]))
    if replay.without_base:
        blocks.append(
            Paragraph(
                Toned(f"The first run of a line has no base: {listed(replay.without_base, 3)}.", "quiet")
            )
        )
    return blocks + words.warnings(replay.warnings)


def csv(replay: Replay) -> str:
    return as_csv(
        [
            "run",
            "base",
            "started_at",
            "commit",
            "outcome",
            *(each.condition for each in replay.conditions),
            "reasons",
        ],
        (
            [r.run, r.base, r.started_at, r.commit, r.outcome, *r.conditions.values(), "; ".join(r.reasons)]
            for r in replay.runs
        ),
    )


def _table(replay: Replay) -> list[Block]:
    has_branches = len({run.branch for run in replay.runs}) > 1
    shown = replay.runs[-_MOST_RUNS:]
    rows = [
        [
            run.run,
            words.when(run.started_at),
            " ".join(filter(None, ((run.commit or "")[:7], run.branch if has_branches else None))),
            *(
                "open" if run.was_worse and name == "unusual" else _MARKS[own]
                for name, own in run.conditions.items()
            ),
        ]
        for run in shown
    ]
    rows.append(["Alarms", "", "", *(f"{each.alarms:,}" for each in replay.conditions)])
    rows.append(["Alarms per run", "", "", *(f"{each.alarms_per_run:.2f}" for each in replay.conditions)])
    rows.append(["Not judged", "", "", *(f"{each.undecided:,}" for each in replay.conditions)])
    headers = ["Run", "Started (UTC)", "Commit", *(each.condition for each in replay.conditions)]
    older = f" The table has the newest {len(shown)}; the alarms count all." * (len(shown) < len(replay.runs))
    return [
        Table(headers, rows, "twt" + "n" * len(replay.conditions)),
        Paragraph(Toned(_LEGEND + older, "quiet")),
    ]


def _reasons(run: Replayed) -> list[str]:
    more = [f"and {len(run.reasons) - 3:,} more"] * (len(run.reasons) > 3)
    why = [findings.sentence(run.finding)] if run.finding else []
    return [
        f"{run.run}{f' ({run.commit[:7]})' if run.commit else ''}, against {run.base}",
        *map(Detail, [*run.reasons[:3], *more, *why]),
    ]

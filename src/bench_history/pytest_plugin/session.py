"""One pytest session as one run, and its verdict."""

import secrets
import shlex
from collections.abc import Generator, Sequence
from datetime import UTC, datetime

import pytest

from bench_history.keep.journal import roll_forward
from bench_history.keep.recording import Recording
from bench_history.model.errors import BenchError, counted
from bench_history.model.options import CheckOptions, IngestOptions
from bench_history.model.reports.check import Suspect
from bench_history.pytest_plugin.attempts import Attempt
from bench_history.read.formats.junit import PASS_RATE
from bench_history.select.project import Project

_DEFAULT_SUITE = "pytest"
_EXIT_CODES = {"passed": 0, "undecided": 1, "failed": 3}
_RAN_TO_THE_END = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class SessionRecorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._run: Recording | None = None
        self._attempts: dict[tuple[str, object], Attempt] = {}  # by test and xdist worker
        self._collected: set[str] = set()
        self._ended: set[str] = set()
        self._faults: list[str] = []  # why the run is not whole
        self._may_score = self._keeps_text = False
        self._lines: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        option = self._config.option
        try:
            self._project = Project()
            self._keeps_text = self._project.config.keep_text
            roll_forward(self._project)
            options = IngestOptions(
                name=f"pytest_{datetime.now(UTC):%Y%m%d_%H%M%S}_{secrets.token_hex(3)}",
                suite=(self._project.config.suite or _DEFAULT_SUITE)
                if option.bench_suite is None
                else option.bench_suite,
                tags=option.bench_tag,
                branch=option.bench_branch,
                subset=self._is_subset,
                git=True,
            )
            self._run = Recording(self._project, options, option.bench_model, None, is_session=True)
        except BenchError as error:
            raise pytest.UsageError(f"bench: {error}") from error
        return (yield)

    @property
    def _is_subset(self) -> bool:
        """Paths and markers say what a suite is. These pick some of its tests for the moment."""
        picks = (self._config.getoption(name, None) for name in ("keyword", "lf", "stepwise"))
        return any(picks) or any("::" in each for each in self._config.args)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected.update(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected.update(ids)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            attempt = Attempt(report.nodeid, keeps_text=self._keeps_text)
            attempt.take(report)
            self._add(attempt)
        if report.failed:
            self._faults.append(f"{report.nodeid or 'the tests'} could not be collected")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        key = (report.nodeid, getattr(report, "node", None))
        # pytest-rerunfailures may leave out the teardown of an attempt that it repeats.
        if report.when == "setup" and key in self._attempts:
            self._add(self._attempts.pop(key))
        self._attempts.setdefault(key, Attempt(report.nodeid, keeps_text=self._keeps_text)).take(report)
        # Teardown, or the "???" that xdist reports for a worker that died.
        if report.when not in ("setup", "call"):
            self._add(attempt := self._attempts.pop(key))
            if attempt.is_last:
                self._ended.add(attempt.node_id)

    def pytest_keyboard_interrupt(self) -> None:
        self._faults.append("the session was interrupted")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._run:
            return
        for attempt in self._attempts.values():
            self._add(attempt)
        if unrun := self._collected - self._ended:
            self._faults.append(f"{counted(len(unrun), 'test')} did not run to the end")
        if session.exitstatus not in _RAN_TO_THE_END:
            self._faults.append(f"pytest ended with exit code {int(session.exitstatus)}")
        try:
            code = self._conclude(self._run)
        except BenchError as error:
            self._lines.append(f"Error: {error}")
            code = 1
        # A verdict never turns a failing session into a passing one.
        if session.exitstatus in _RAN_TO_THE_END:
            session.exitstatus = max(session.exitstatus, code)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lines:
            terminalreporter.section("bench")
            terminalreporter.write_line("\n".join(self._lines))

    def _add(self, attempt: Attempt) -> None:
        self._may_score |= attempt.may_score
        if not self._run:
            return  # as with --fixtures, which collects without a session's run
        for row in attempt.rows():
            try:
                self._run.add(**row)
            except BenchError as error:
                self._faults.append(str(error))

    def _conclude(self, run: Recording) -> int:
        if self._faults:
            run.close()
            self._lines.append(f"The run {run.name} is stored as incomplete: {self._faults[0]}.")
            return 1
        # By what the tests ask for, and not by what they logged, so that failing early changes no measure.
        run.finish(score_name=None if self._may_score else PASS_RATE)
        self._lines.append(f"Stored the run {run.name}{', as a subset' * self._is_subset}.")
        return self._check(run.name) if self._config.option.bench_check else 0

    def _check(self, name: str) -> int:
        from bench_history.judge.check import check
        from bench_history.show import check as render
        from bench_history.show import text

        # A subset never becomes a base, so a job that only ever selects would pass for ever.
        if_none = self._config.option.bench_if_no_baseline or ("fail" if self._is_subset else None)
        report = check(self._project, name, CheckOptions(if_no_baseline=if_none))

        def why_command(each: Suspect) -> str:
            return shlex.join(
                ["bench", "why", each.base, each.new, *(["--metric", each.metric] if each.metric else [])]
            )

        screen = text.plain(render.document(report, why_command, with_diff=False))
        self._lines.append(screen.rstrip().replace("--if-no-baseline", "--bench-if-no-baseline"))
        return _EXIT_CODES[report.outcome]

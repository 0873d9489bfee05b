"""Results that a team commits: REV:PATH and `ingest --git-history`."""

import pytest
from helpers import codes, day, message, rows, write, write_run


@pytest.fixture
def commit(git, monkeypatch):
    def commit(date):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{date}T12:00:00Z")
        git("add", "--all", ":!*.db")
        git("commit", "--allow-empty", "-m", date)
        return git("rev-parse", "HEAD")

    return commit


def table(score, path="results/nightly/scores.csv"):
    return write(path, f"model,scenario,score\nm,a,{score}\nm,b,1\n")


def history(bench):
    query = "SELECT commit_sha, branch, runs.started_at, avg_score FROM runs JOIN model_scores ON run = name"
    return [(*labels, start[:10], score) for *labels, start, score in bench.query(f"{query} ORDER BY 3")]


def test_a_file_at_a_revision_comes_with_its_commit_date_and_manifest(bench, commit, monkeypatch):
    folder = write_run("out", rows([0.5]), ".", seed=1)
    first = commit("2025-01-10")
    write_run("out", rows([1]), ".", seed=2)
    commit("2025-06-10")
    for reference in ("HEAD~1:out", "HEAD~1:out/all_results.json"):
        diff = bench.json("diff", reference, folder)
        assert (diff["models"][0]["delta"], codes(diff)) == (0.5, {"config_changed"})
        assert [diff["base"][key] for key in ("commit", "started_at", "source")] == [
            first,
            "2025-01-10T12:00:00Z",
            f"{first[:7]}:out",
        ]
    assert "no out/nope.csv" in bench.error("show", "HEAD:out/nope.csv")
    bench("ingest", "HEAD~1:out", "--name", "old")
    assert bench.json("show", "old")["commit"] == first
    monkeypatch.chdir(folder)
    assert bench.json("show", "HEAD:./all_results.json")["config"] == {"seed": 2}


def test_every_committed_version_is_stored_once_and_in_order(bench, db, git, commit):
    expected = []
    for score, date in ((0, "2025-01-10"), (1, "2025-06-10"), (0.5, "2025-06-10"), (0, "2025-06-10")):
        path = table(score)
        expected.append((commit(date), "main", date, (score + 1) / 2))
        commit(date)
    git("checkout", "-b", "feature")
    table(0.25)
    expected.append((commit("2025-07-01"), "feature", "2025-07-01", 0.625))
    for outcome in ("stored", "unchanged"):
        assert [run["outcome"] for run in bench.json("ingest", "--git-history", path)["runs"]] == [
            outcome
        ] * 5
    assert history(bench) == expected
    # The file in the working tree is the last version, and no further run.
    assert bench.json("show", "latest")["commit"] == expected[-1][0]
    assert [run["outcome"] for run in bench.json("ingest")["runs"]] == ["unchanged"]


def test_a_folder_of_runs_gives_each_run_at_the_commit_that_brought_it(bench, commit):
    write_run(1, rows([0.1]))
    write_run(2, rows([0.2]))
    first = commit("2026-02-01")
    write_run(3, "[{")
    commit("2026-02-02")
    write_run(3, rows([0.3]))
    bench("ingest", write_run(4, rows([0.4])))
    last = commit("2026-02-03")
    assert day(3) in message(bench.json("ingest", "--git-history", "results"), "run_skipped")
    assert history(bench) == [
        (first, "main", "2026-01-01", 0.1),
        (first, "main", "2026-01-02", 0.2),
        (last, "main", "2026-01-03", 0.3),
        (None, None, "2026-01-04", 0.4),
    ]
    assert bench.json("show", "latest~3")["commit"] == first and "only 4" in bench.error("show", "latest~4")


def test_a_revert_is_a_version_of_its_own(bench, commit):
    path, commits = table(0), [commit("2025-01-01")]
    bench("ingest", path, "--git")
    for number, score in enumerate((1, 0.5, 0), 2):
        table(score)
        commits.append(commit(f"2025-01-0{number}"))
    bench("ingest", "--git-history", path)
    assert sorted(each[0] for each in history(bench)) == sorted(commits)
    second = f"scores@{commits[1][:7]}"
    bench("rm", second, "--yes")
    table(1)
    commits.append(commit("2025-01-09"))
    bench("ingest", "--git-history", path)
    assert sorted(each[0] for each in history(bench)) == sorted(commits[:1] + commits[2:])
    bench("ingest", f"{commits[1]}:{path}")
    bench("ingest", "--git-history", path)
    assert len(bench.names()) == 5 and bench.json("show", second)["branch"] == "main"


def test_what_git_cannot_give(bench, git, commit, tmp_path_factory, monkeypatch):
    for score in (0, 1):
        path = table(score)
        commit("2025-01-10")
    assert "no commit" in bench.error("ingest", "--git-history", table(1, "untracked.csv"))
    bench("ingest", "--git-history", path, "--commit", "aaaa", code=2)
    shallow = tmp_path_factory.mktemp("shallow")
    git("clone", "--depth", "1", path.cwd().as_uri(), str(shallow))
    monkeypatch.chdir(shallow)
    assert "shallow" in bench.error("ingest", "--git-history", path)
    assert "shallow" in bench.error("show", f"HEAD~1:{path}")

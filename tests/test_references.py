import pytest
from helpers import codes, day, rows, write, write_run, write_runs

pytestmark = pytest.mark.usefixtures("db")
ANY = rows([0.5])


def chosen(bench, reference, *flags):
    return bench.json("show", reference, *flags)["run"]


def test_names_prefixes_and_aliases_stored_or_not(bench):
    write_run(1, ANY, "results/archive")
    write_run(12, ANY)
    write_run(13, ANY)
    write_run(f"{day(12)}_again", ANY)
    for _ in ("on disk", "stored"):
        references = [
            "20260101",
            "run_20260113",
            day(12),
            "20260112_000000",
            "latest",
            "previous",
            "latest~3",
        ]
        assert [chosen(bench, each) for each in references] == [
            day(1),
            day(13),
            day(12),
            day(12),
            day(13),
            f"{day(12)}_again",
            day(1),
        ]
        assert day(12) in bench.error("show", "2026011") and day(13) in bench.error("show", "2026011")
        assert f"{day(13)} (2026-01-13" in bench.error("show", "RUN_2026")
        bench.error("show", "2026011_")
        bench.error("show", "")
        assert "only 4" in bench.error("show", "latest~4")
        bench("ingest")


def test_an_alias_beats_a_path_and_a_path_beats_a_name(bench):
    write_runs(ANY)
    write_run("latest", rows([0.1]), ".")
    write_run(1, rows([0.9]), ".")
    assert [chosen(bench, each) for each in ("latest", "./latest")] == [day(1), "latest"]
    assert bench.json("show", day(1))["models"][0]["avg_score"] == 0.9


def test_aliases_follow_the_suite(bench):
    for folder, suite in zip(write_runs(*[ANY] * 4), "abab", strict=True):
        bench("ingest", folder, "--suite", suite)
    assert (chosen(bench, "previous"), chosen(bench, "previous", "--suite", "a")) == (day(2), day(1))
    assert bench.json("diff", day(1), "latest")["new"]["run"] == day(3)
    assert codes(bench.json("diff", day(1), day(2))) == {"suite_changed"}
    assert "The suites are a, b" in bench.error("show", "latest", "--suite", "c")
    write_run(5, ANY)
    assert bench.json("diff", "previous", "latest", "--suite", "a")["new"]["run"] == day(5)


def test_a_history_longer_than_one_page(bench):
    for number in range(40):
        write_run(f"r{number:02}", ANY, run_date="2026-01-01")
    bench("ingest")
    assert bench.names() == [f"r{number:02}" for number in reversed(range(40))]
    assert chosen(bench, "latest~35") == "r04"


def test_commits_branches_and_merge_base(bench, git):
    def commit():
        git("commit", "--allow-empty", "-m", f"after {git('rev-list', '--all', '--count')}")
        return git("rev-parse", "HEAD")

    first = commit()
    bench("ingest", write_run(1, ANY, git_sha=first[:8]))
    second = commit()
    bench("ingest", write_run(2, ANY), "--git")
    commit()
    git("checkout", "-b", "topic")
    git("checkout", "main")
    commit()
    bench("ingest", write_run(3, ANY), "--git")
    git("checkout", "topic")
    commit()
    write_run(4, ANY)
    bench("ingest", "--git")
    references = [
        f"commit:{first}",
        f"commit:{second[:7].upper()}",
        "branch:main",
        "branch:topic",
        "merge-base:main",
        f"merge-base:{first}",
    ]
    assert [chosen(bench, each) for each in references] == [day(1), day(2), day(3), day(4), day(2), day(1)]
    assert bench.json("show", day(1))["branch"] is None
    assert "git does not know the revision --all" in bench.error("show", "merge-base:--all")
    assert "main, topic" in bench.error("show", "branch:nope")


def test_an_ambiguous_commit(bench):
    write_run(1, ANY, git_sha="abcd1111")
    write_run(2, ANY, git_sha="abcd2222")
    bench("ingest")
    assert "abcd1111, abcd2222" in bench.error("show", "commit:abcd")


def test_files_of_one_name_in_several_run_folders_are_several_runs(bench):
    for number in (3, 1, 2):
        write(f"results/{day(number)}/scores.csv", f"model,scenario,score\nm,s,0.{number}\n")
    bench("ingest", f"results/{day(1)}")
    assert [
        bench.json("show", each)["models"][0]["avg_score"] for each in ("latest", "previous", "latest~2")
    ] == [0.3, 0.2, 0.1]


def test_a_project_folder_that_differs_from_its_stored_namesake_is_a_warning(bench):
    elsewhere = write_run(1, ANY, "elsewhere")
    bench("ingest", elsewhere)
    write_run(1, rows([0.9]))
    assert codes(bench.json("show", "latest")) == {"source_changed"}
    assert codes(bench.json("show", elsewhere)) == set()

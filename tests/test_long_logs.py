"""An Inspect log's texts wait in a temporary file, and come back from it whole."""

import resource
import tracemalloc

from harnesses import inspect_header, inspect_sample, zipped
from helpers import process, write

OUTPUTS = "SELECT output FROM text_rows ORDER BY scenario"


def answers(count, length, word="né"):
    return [f"{word} {number} ".ljust(length, "x") for number in range(count)]


def write_log(path, outputs, value="C", **header):
    """As Inspect writes one: the reductions repeat each answer, and the summaries do not."""
    samples = [inspect_sample(f"{number:04}", value) for number in range(len(outputs))]
    members = {"header.json": inspect_header(**header), "summaries.json": samples}
    reduced = []
    for sample, output in zip(samples, outputs, strict=True):
        members[f"samples/{sample['id']}_epoch_1.json"] = sample | {"output": {"completion": output}}
        reduced.append({"sample_id": sample["id"], "value": value, "answer": output})
    return write(path, zipped(members | {"reductions.json": [{"scorer": "match", "samples": reduced}]}))


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


def test_longer_answers_take_no_more_memory(bench):
    def peak(length):
        path = write_log(f"{length}.eval", answers(1500, length), run_id=f"R{length}")
        tracemalloc.start()
        try:
            bench("ingest", path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    bench("ingest", write_log("imports.eval", ["a"]))
    more_text = 1500 * 15_000
    assert peak(16_000) - peak(1000) < more_text / 4


def test_the_logs_of_a_run_share_one_file_and_keep_their_own_answers(bench, db):
    outputs = [answers(60, 19_000, f"log {number}") for number in range(30)]
    for number, own in enumerate(outputs):
        write_log(f"logs/{number}.eval", own, task=f"task{number:02}")
    done = process("ingest", "logs", **limited(resource.RLIMIT_NOFILE, 24))
    assert done.returncode == 0, done.stderr
    assert bench.query(OUTPUTS) == [(each,) for own in outputs for each in own]


def test_unstored_logs_show_their_answers(bench):
    base, new = (
        write_log(f"{word}.eval", answers(70, 19_000, word), value, run_id=word)
        for word, value in (("right", "C"), ("wrong", "I"))
    )
    shown = bench("why", base, new, "sums/0069").out
    assert "[-right-]" in shown and "{+wrong+}" in shown and " 69 xxx" in shown


def test_blank_answers_are_cut_off_and_others_are_kept_to_the_letter(bench):
    bench("ingest", write_log("log.eval", [" 4 \r\n", " ", ""]))
    assert bench.query(OUTPUTS) == [(" 4 \n",), (" ",), ("",)]
    assert bench.query("SELECT sum(cut_off) FROM results") == [(2,)]


def test_a_full_disk_is_not_blamed_on_the_log(bench):
    done = process(
        "ingest", write_log("log.eval", answers(99, 19_000)), **limited(resource.RLIMIT_FSIZE, 10**6)
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "cannot keep texts in a temporary file: File too large" in done.stderr

"""A nightly job's JSON lines, one for each commit that it measured."""

from pathlib import Path

from bench_history.model.errors import InputError
from bench_history.model.records import Measurement, storable_name, storable_value
from bench_history.read.files import InputFile
from bench_history.read.values import as_dict, as_name


def read_measurements(path: Path) -> list[Measurement]:
    file = InputFile(path)
    measurements = []
    try:
        if file.is_zip or path.is_dir():
            raise file.error("expected a file of JSON lines")
        for line, value in file.lines():
            commit = as_name(as_dict(value).get("commit"))
            if not commit:
                raise file.error('expected a JSON object with a "commit"', f"line {line}")
            measurements.append(
                Measurement(storable_name(commit), storable_value(value), f"{path}: line {line}")
            )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return measurements

"""JSON members of a zip archive, Zstandard included, within the limits."""

import copy
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bench_history.model.errors import InputError
from bench_history.read.containers import MAX_UNPACKED_BYTES
from bench_history.read.files import InputFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTANDARD = 93
_DAMAGE = (zipfile.BadZipFile, zlib.error, zstd.ZstdError, EOFError, RuntimeError, ValueError)


class Archive:
    def __init__(self, file: InputFile, archive: zipfile.ZipFile) -> None:
        self._file = file
        self._archive = archive
        self.names = set(archive.namelist())

    def json(self, name: str) -> Any:
        """The member's value, or None if there is no such member."""
        if name not in self.names:
            return None
        member = self._archive.getinfo(name)
        if member.file_size > MAX_UNPACKED_BYTES:
            limit = MAX_UNPACKED_BYTES // 1024**2
            raise self._file.error(
                f"unpacks to {member.file_size:,} bytes, over the limit of {limit} MiB", name
            )
        text = self._file.decode(self._unpack(member)).lstrip()
        return self._file.parse(text, 0, name)[0]

    def json_if_sound(self, name: str) -> Any:
        """For a member that the scores do not depend on."""
        try:
            return self.json(name)
        except (InputError, *_DAMAGE):
            return None

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        # Reading only the stated size bounds the memory even when the archive lies about it.
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._archive.open(member) as stream:
                return stream.read(member.file_size + 1)
        if member.compress_type != _ZSTANDARD:
            raise zipfile.BadZipFile(f"{member.filename} uses compression method {member.compress_type}")
        # zipfile stops after a member's first Zstandard frame, and large members have several.
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        with self._archive.open(packed) as raw, zstd.ZstdFile(raw) as unpacked:
            data = unpacked.read(member.file_size + 1)
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile(f"{member.filename} does not match its stated size and checksum")
        return data


@contextmanager
def open_archive(file: InputFile) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(file.path) as archive:
            yield Archive(file, archive)
    except _DAMAGE as error:
        raise file.error(f"the archive is cut off or damaged ({error})") from error

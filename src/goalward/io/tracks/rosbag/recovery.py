"""Readers that also accept the file of a recorder that was killed, which lacks its index and may end in mid-record."""

import bz2
import struct
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from compression import zstd
from io import SEEK_END, SEEK_SET, BufferedReader, BytesIO, RawIOBase
from typing import Any, BinaryIO

import lz4.frame  # type: ignore[import-untyped]
from rosbags.interfaces import Connection
from rosbags.rosbag1 import reader as rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

type Messages = Generator[tuple[Connection, int, bytes]]
"""Per message, its connection, its record time in nanoseconds, and its serialized data."""

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_RECORD_PREFIX = struct.Struct("<BQ")  # the opcode and the length of the content
_MCAP_CHUNK_OPCODE = 6
_MCAP_CHUNK_PREFIX = struct.Struct("<BQ28xI")  # the record prefix, times, size, checksum, and compression's length
_MCAP_LENGTH_SIZE = 8
_ROS1_LENGTH_SIZE = 4
_DECOMPRESSORS = {"bz2": bz2.BZ2Decompressor, "lz4": lz4.frame.LZ4FrameDecompressor, "zstd": zstd.ZstdDecompressor}
_MAX_UNFINISHED_CHUNK_BYTES = 256_000_000


class RecoveringMcapReader(McapReader):
    """An MCAP reader that scans the complete records of a file without a footer."""

    is_recovered = False

    def _open(self) -> None:
        assert self.bio
        has_start_magic = self.bio.read(len(_MCAP_MAGIC)) == _MCAP_MAGIC
        if has_start_magic:
            self.bio.seek(-len(_MCAP_MAGIC), SEEK_END)
            self.is_recovered = self.bio.read() != _MCAP_MAGIC
        if not self.is_recovered:
            self.bio.seek(0)
            super()._open()
            return

        self.data_start = len(_MCAP_MAGIC)
        end_offset = _find_end_of_mcap_records(self.bio, self.data_start)
        chunk_records = _read_unfinished_mcap_chunk(self.bio, end_offset)
        self.bio = BufferedReader(_SplicedFile(self.bio, end_offset, chunk_records))
        self.data_end = end_offset + len(chunk_records)
        self.meta_scan()
        assert self.statistics
        counts = self.statistics.channel_message_counts
        self.connections = [connection._replace(msgcount=counts[connection.id]) for connection in self.connections]
        self.metadata = self.metadata._replace(start_time=self.statistics.start_time, end_time=self.statistics.end_time)

    def messages(
        self, connections: Collection[Connection], start: int | None = None, stop: int | None = None
    ) -> Messages:
        """Yield the messages. The base class rejects an unindexed file whose record times are not sorted."""
        if self.chunks:
            return super().messages(connections, start, stop)
        return self.messages_scan(connections, start, stop)


class _SplicedFile(RawIOBase):
    """A read-only view of the first `size` bytes of `file`, followed by `suffix`."""

    def __init__(self, file: BinaryIO, size: int, suffix: bytes) -> None:
        self._file = file
        self._size = size
        self._suffix = suffix
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = SEEK_SET) -> int:
        origins = (0, self._offset, self._size + len(self._suffix))
        self._offset = origins[whence] + offset
        return self._offset

    def readinto(self, buffer: Any) -> int:
        if self._offset < self._size:
            self._file.seek(self._offset)
            data = self._file.read(min(len(buffer), self._size - self._offset))
        else:
            suffix_offset = self._offset - self._size
            data = self._suffix[suffix_offset : suffix_offset + len(buffer)]
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def _read_unfinished_mcap_chunk(file: BinaryIO, offset: int) -> bytes:
    """Return the complete records within the incomplete record at `offset`, if that is a chunk."""
    file.seek(offset)
    prefix = file.read(_MCAP_CHUNK_PREFIX.size)
    if len(prefix) < _MCAP_CHUNK_PREFIX.size or prefix[0] != _MCAP_CHUNK_OPCODE:
        return b""
    *_, compression_length = _MCAP_CHUNK_PREFIX.unpack(prefix)
    compression = file.read(min(compression_length, _MAX_UNFINISHED_CHUNK_BYTES)).decode(errors="replace")
    file.read(_MCAP_LENGTH_SIZE)
    records = _decompress_unfinished_chunk(file, compression)
    return records[: _find_end_of_mcap_records(BytesIO(records), 0)]


def _decompress_unfinished_chunk(file: BinaryIO, compression: str) -> bytes:
    """Return as much as can be decompressed from the rest of `file`. An empty `compression` is none."""
    data = file.read(_MAX_UNFINISHED_CHUNK_BYTES)
    if not compression:
        return data
    try:
        return _DECOMPRESSORS[compression]().decompress(data, _MAX_UNFINISHED_CHUNK_BYTES)
    except KeyError, OSError, RuntimeError, zstd.ZstdError:
        return b""


def _find_end_of_mcap_records(file: BinaryIO, offset: int) -> int:
    """Return the end of the complete records from `offset` on. The opcode 0 marks space that was never written."""
    file_size = file.seek(0, SEEK_END)
    while offset + _MCAP_RECORD_PREFIX.size <= file_size:
        file.seek(offset)
        opcode, length = _MCAP_RECORD_PREFIX.unpack(file.read(_MCAP_RECORD_PREFIX.size))
        record_end = offset + _MCAP_RECORD_PREFIX.size + length
        if opcode == 0 or record_end > file_size:
            break
        offset = record_end
    return offset


class RecoveringRos1Reader(rosbag1.Reader):
    """A ROS 1 reader that scans the complete records of a file without an index."""

    is_recovered = False

    def open(self) -> None:
        """Read the index, or else rebuild the connections, their message counts and the time range."""
        try:
            super().open()
        except rosbag1.ReaderError as error:
            if not str(error).startswith(("Bag is not indexed", "Bag index looks damaged")):
                raise
            self.is_recovered = True
            self._scan_connections()

    def _scan_connections(self) -> None:
        self.bio = BytesIO()  # marks the reader as open
        connections = {}
        counts = Counter[int]()
        start_time = self.start_time
        end_time = self.end_time
        for header, record, _ in self._iter_file_records():
            if header.get_uint8("op") == rosbag1.RecordType.CONNECTION:
                self.bio = BytesIO(record)
                connections[header.get_uint32("conn")] = self.read_connection()
            elif header.get_uint8("op") == rosbag1.RecordType.MSGDATA:
                counts[header.get_uint32("conn")] += 1
                start_time = min(start_time, header.get_time("time"))
                end_time = max(end_time, header.get_time("time"))
        self.connections = [connection._replace(msgcount=counts[key]) for key, connection in connections.items()]
        self.chunk_infos = [rosbag1.ChunkInfo(0, start_time, end_time, counts)]

    def messages(
        self, connections: Collection[Connection] = (), start: int | None = None, stop: int | None = None
    ) -> Messages:
        """Yield the messages of `connections`. In a recovered file, `start` and `stop` do not apply."""
        if not self.is_recovered:
            yield from super().messages(connections, start, stop)
            return
        connections_by_id = {connection.id: connection for connection in connections}
        for header, _, data in self._iter_file_records():
            is_message = header.get_uint8("op") == rosbag1.RecordType.MSGDATA
            if is_message and header.get_uint32("conn") in connections_by_id:
                yield connections_by_id[header.get_uint32("conn")], header.get_time("time"), data

    def _iter_file_records(self) -> Iterator[tuple[rosbag1.Header, bytes, bytes]]:
        with self.path.open("rb") as file:
            file.readline()  # the version
            yield from _iter_ros1_records(file)


def _iter_ros1_records(file: BinaryIO) -> Iterator[tuple[rosbag1.Header, bytes, bytes]]:
    """Yield the header, all bytes and the data of each complete record, with chunks replaced by their records."""
    offset = file.tell()
    file_size = file.seek(0, SEEK_END)
    file.seek(offset)
    while True:
        offset = file.tell()
        header_size = int.from_bytes(file.read(_ROS1_LENGTH_SIZE), "little")
        data_offset = offset + header_size + 2 * _ROS1_LENGTH_SIZE
        if header_size == 0 or data_offset > file_size:
            return
        file.seek(offset)
        header = rosbag1.Header.read(file)
        data_size = rosbag1.read_uint32(file)
        is_chunk = header.get_uint8("op") == rosbag1.RecordType.CHUNK
        if is_chunk and header.get_string("compression") == "none":
            continue  # its records follow, even if the chunk is unfinished and its size is still 0
        if data_offset + data_size > file_size or (is_chunk and data_size == 0):
            if is_chunk:
                records = _decompress_unfinished_chunk(file, header.get_string("compression"))
                yield from _iter_ros1_records(BytesIO(records))
            return
        file.seek(offset)
        record = file.read(data_offset + data_size - offset)
        data = record[data_offset - offset :]
        if is_chunk:
            yield from _iter_ros1_records(BytesIO(rosbag1.decompressors[header.get_string("compression")](data)))
        else:
            yield header, record, data

"""The formats that the names of output files select."""

from collections.abc import Sequence
from pathlib import Path
lazy import mimetypes

from goalward.support.errors import GoalwardError
from goalward.support.files import coerce_path
from goalward.support.types import PathLike

DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (*DELIMITERS, *PARQUET_SUFFIXES, *JSON_LINES_SUFFIXES)
COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}

# The suffixes of data formats that the table in `mimetypes` may lack.
_DATA_SUFFIXES = (
    ".arrow .arrows .avro .bag .br .db .db3 .dbf .dta .duckdb .feather .fgb .geojson .geojsonl .geoparquet .gml .gpkg "
    ".gpx .gzip .h5 .hdf .hdf5 .ipc .joblib .kml .kmz .lz4 .lzma .mat .mcap .msgpack .nc .npy .npz .numbers .onnx .orc "
    ".pickle .pkl .pt .pth .rda .rdata .rds .sas7bdat .sav .shp .sql .sqlite .sqlite3 .tex .tgz .toml .xlsb .xlsm .z "
    ".zarr .zstd"
)


def validate_model_name(path: PathLike) -> None:
    """Raise `GoalwardError` if `path` names a format other than JSON."""
    _validate_suffix(path, (".json",))


def validate_scene_name(path: PathLike) -> None:
    """Raise `GoalwardError` if `path` names a format in which a scene cannot be written."""
    _validate_suffix(path, (".geojson", ".json", ".csv", ".tsv", *PARQUET_SUFFIXES))


def _validate_suffix(path: PathLike, supported_suffixes: Sequence[str]) -> None:
    """Raise `GoalwardError` if `path` ends in the suffix of a known format that is not in `supported_suffixes`.

    A name with no suffix, or with one such as .txt or .dat, selects the writer's default format.
    """
    suffix = coerce_path(path).suffix.lower()
    if suffix not in supported_suffixes and _is_format_suffix(suffix):
        raise GoalwardError(
            f"{path}: this output cannot be written as {suffix}. End its name in {', '.join(supported_suffixes)}."
        )


def validate_table_name(path: PathLike) -> None:
    """Raise `GoalwardError` unless a table can be written in the format and compression that `path` names."""
    suffix, compression_suffix = split_table_suffixes(path)
    if suffix in PARQUET_SUFFIXES and compression_suffix:
        raise GoalwardError(f"{path}: Parquet is compressed internally. Remove {compression_suffix} from the name.")
    if suffix not in TABLE_SUFFIXES and _is_format_suffix(suffix):
        raise GoalwardError(
            f"{path}: this table cannot be written as {suffix}. End its name in {', '.join(TABLE_SUFFIXES)}. "
            f"To compress text, append {', '.join(COMPRESSION_MODULES)}."
        )


def split_table_suffixes(path: PathLike) -> tuple[str, str]:
    """Return the suffixes of the format and of the compression, in lower case. Either may be empty."""
    name = Path(coerce_path(path).name.lower())
    if name.suffix in COMPRESSION_MODULES:
        return Path(name.stem).suffix, name.suffix
    return name.suffix, ""


def _is_format_suffix(suffix: str) -> bool:
    if suffix in (*TABLE_SUFFIXES, *COMPRESSION_MODULES, *_DATA_SUFFIXES.split()):
        return True
    # A new instance has only the built-in table, so the result is the same on every machine.
    media_type, _ = mimetypes.MimeTypes().guess_file_type(f"name{suffix}", strict=False)
    return media_type not in (None, "text/plain", "application/octet-stream")

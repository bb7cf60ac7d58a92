"""Writes a Parquet file with every type that pyarrow can put in one, in the ways that it can write them."""
import datetime as dt
import sys
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

moment = dt.datetime(2024, 3, 1, 12, 30, 5)
point = pa.struct([("x", pa.int32()), ("at", pa.timestamp("us")), ("tags", pa.list_(pa.string()))])
COLUMNS = {
    "nothing": (pa.null(), [None, None, None]),
    "bool": (pa.bool_(), [True, False, None]),
    **{f"int{n}": (getattr(pa, f"int{n}")(), [-(2 ** (n - 1)), 2 ** (n - 1) - 1, None]) for n in (8, 16, 32, 64)},
    **{f"uint{n}": (getattr(pa, f"uint{n}")(), [0, 2**n - 1, None]) for n in (8, 16, 32, 64)},
    "half": (pa.float16(), [1.5, -65504.0, None]),
    "float": (pa.float32(), [0.1, float("inf"), None]),
    "double": (pa.float64(), [-0.0, 5e-324, None]),
    "text": (pa.string(), ["", "\ufeff\0é€😀", None]),
    "large": (pa.large_string(), ["a" * 3000, "b", None]),
    "choice": (pa.dictionary(pa.int32(), pa.string()), ["x", "y", None]),
    "bytes": (pa.binary(), [b"", b"\xff\xfe", None]),
    "fixed": (pa.binary(3), [b"abc", b"\xff\0\0", None]),
    "uuid": (pa.uuid(), [uuid.UUID(int=1).bytes, uuid.UUID(int=2**128 - 1).bytes, None]),
    "json": (pa.json_(), ['{"a": 1.10}', "null", None]),
    "small": (pa.decimal128(5, 2), [Decimal("-999.99"), Decimal("0.00"), None]),
    "middle": (pa.decimal128(18, 9), [Decimal("999999999.999999999"), Decimal("-0.000000001"), None]),
    "wide": (pa.decimal128(38, 10), [Decimal("-" + "9" * 28 + "." + "9" * 10), Decimal(0), None]),
    "widest": (pa.decimal256(70, 5), [Decimal("9" * 65 + ".99999"), Decimal(-1), None]),
    "date": (pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31), None]),
    "date64": (pa.date64(), [dt.date(2024, 3, 1), dt.date(1969, 12, 31), None]),
    "time_s": (pa.time32("s"), [0, 86399, None]),
    "time_ms": (pa.time32("ms"), [0, 86399999, None]),
    "time_us": (pa.time64("us"), [1, 86399999999, None]),
    "time_ns": (pa.time64("ns"), [1, 86399999999999, None]),
    "ts_s": (pa.timestamp("s"), [moment, dt.datetime(1900, 1, 1), None]),
    "ts_ms": (pa.timestamp("ms", "Europe/Paris"), [1709296205123, -1, None]),
    "ts_us": (pa.timestamp("us", "UTC"), [1709296205123456, 1, None]),
    "ts_ns": (pa.timestamp("ns"), [1709296205123456789, -1, None]),
    "duration": (pa.duration("ns"), [1, -(2**62), None]),
    "list": (pa.list_(pa.int64()), [[1, None, 2**62], [], None]),
    "lists": (pa.list_(pa.list_(pa.decimal128(4, 1))), [[[Decimal("1.5")], None, [], [None]], [[]], None]),
    "pair": (pa.list_(pa.float32(), 2), [[1, 2], [3, None], [5, 6]]),
    "point": (point, [{"x": 1, "at": moment, "tags": ["a", None]}, {"x": None, "at": None, "tags": None}, None]),
    "points": (pa.list_(point), [[{"x": 1, "at": moment, "tags": []}, None], [], None]),
    "map": (pa.map_(pa.string(), pa.list_(pa.int8())), [[("b", [1]), ("__proto__", None), ("a", [])], [], None]),
    "by_number": (pa.map_(pa.int32(), pa.string()), [[(2, "b"), (1, None)], [], None]),
    "a.b": (pa.int32(), [1, 2, 3]),
    "constructor": (pa.int32(), [1, None, 3]),
}
table = pa.table({name: pa.array(values * 400, kind) for name, (kind, values) in COLUMNS.items()})
table = table.append_column(pa.field("id", pa.int64(), nullable=False), pa.array(range(1200)))
WAYS = {
    "snappy": {},
    "zstd-v2": dict(compression="zstd", data_page_version="2.0", data_page_size=200, write_batch_size=7),
    "gzip-plain": dict(compression="gzip", use_dictionary=False, row_group_size=500, write_page_checksum=True),
    "brotli-int96": dict(compression="brotli", use_deprecated_int96_timestamps=True, data_page_size=200, write_batch_size=7),
    "lz4-older": dict(compression="lz4", use_compliant_nested_type=False, store_decimal_as_integer=True),
    "none-delta": dict(
        compression="none",
        use_dictionary=False,
        column_encoding={
            "int32": "DELTA_BINARY_PACKED",
            "int64": "DELTA_BINARY_PACKED",
            "uint64": "DELTA_BINARY_PACKED",
            "ts_ns": "DELTA_BINARY_PACKED",
            "text": "DELTA_BYTE_ARRAY",
            "bytes": "DELTA_LENGTH_BYTE_ARRAY",
            "double": "BYTE_STREAM_SPLIT",
        },
    ),
}
for name, options in WAYS.items():
    pq.write_table(table, f"{sys.argv[1]}/{name}.parquet", **options)

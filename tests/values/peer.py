"""Writes and reads rows with fastavro and Python's own libraries. Each value comes and goes as its usual text."""
import base64
import datetime as dt
import decimal
import io
import json
import sqlite3
import sys
import xml.etree.ElementTree as ET

import fastavro

decimal.getcontext().prec = 100
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
NUMBERS = {"int", "long", "float", "double", "decimal"}


def branch(schema, value):
    if not isinstance(schema, list):
        return schema
    others = [each for each in schema if each != "null"]
    return others[0] if len(others) == 1 else next(each for each in others if each["name"] == value["$type"])


def kind(schema):
    return schema if isinstance(schema, str) else schema.get("logicalType", schema["type"])


def members(schema, value):
    """The name, schema and value of each part of a record, a map or a list."""
    if kind(schema) == "record":
        return [(field["name"], field["type"], value[field["name"]]) for field in schema["fields"]]
    if kind(schema) == "map":
        return [(key, schema["values"], item) for key, item in value.items()]
    return [("item", schema["items"], item) for item in value] if kind(schema) == "array" else None


def moment(text):
    return dt.datetime.fromisoformat(text.replace("Z", "+00:00"))


NATIVE = {
    "int": int, "long": int, "float": float, "double": float, "decimal": decimal.Decimal,
    "boolean": lambda text: text == "true", "bytes": base64.b64decode,
    "date": dt.date.fromisoformat, "time-micros": dt.time.fromisoformat,
    "timestamp-millis": moment, "timestamp-micros": moment,
    "timestamp-nanos": lambda text: (moment(text[:19] + "Z") - EPOCH) // dt.timedelta(seconds=1) * 10**9 + int(text[20:29]),
}


def as_avro(declared, value):
    if value is None:
        return None
    schema = branch(declared, value)
    parts = members(schema, value)
    if parts is None:
        return NATIVE.get(kind(schema), str)(value)
    items = [(name, as_avro(held, item)) for name, held, item in parts]
    whole = [item for _, item in items] if kind(schema) == "array" else dict(items)
    return (value["$type"], whole) if "$type" in value else whole


def as_json(declared, value):
    if value is None:
        return "null"
    schema = branch(declared, value)
    parts = members(schema, value)
    if parts is None:
        return value if kind(schema) in NUMBERS | {"boolean"} else json.dumps(value)
    if kind(schema) == "array":
        return "[%s]" % ",".join(as_json(held, item) for _, held, item in parts)
    tag = [("$type", "string", value["$type"])] if "$type" in value else []
    return "{%s}" % ",".join(json.dumps(name) + ":" + as_json(held, item) for name, held, item in tag + parts)


def as_text(schema, value):
    return value if value is None or isinstance(value, str) else as_json(schema, value)


def as_element(name, declared, value):
    element = ET.Element(name, {"xml:space": "preserve"})
    if value is None:
        element.set("{http://www.w3.org/2001/XMLSchema-instance}nil", "true")
    elif isinstance(value, str) or "$type" in value:
        element.text = as_text(declared, value)
    else:
        element.extend(as_element(*part) for part in members(branch(declared, value), value))
    return element


def as_column(declared, value):
    if value is not None and kind(branch(declared, value)) in {"int", "long", "double", "boolean", "bytes"}:
        return as_avro(declared, value)
    return as_text(declared, value)


def as_message(schema, row):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, as_avro(schema, row))
    return out.getvalue()


def write(path, schema, rows):
    extension = path.rsplit(".")[-1]
    names = [field["name"] for field in schema["fields"]]
    if extension == "avro":
        with open(path, "wb") as file:
            return fastavro.writer(file, schema, [as_avro(schema, row) for row in rows], codec="deflate")
    if extension == "hex":
        with open(path, "w", newline="") as file:
            return file.write("\r\n".join(as_message(schema, row).hex() for row in rows))
    if extension == "xml":
        root = ET.Element("rows")
        root.extend(as_element("row", schema, row) for row in rows)
        return ET.ElementTree(root).write(path, encoding="utf-8")
    if extension == "db":
        with sqlite3.connect(path) as database:
            database.execute("CREATE TABLE t (%s)" % ",".join('"%s"' % name for name in names))
            values = [[as_column(held, item) for _, held, item in members(schema, row)] for row in rows]
            return database.executemany("INSERT INTO t VALUES (%s)" % ",".join("?" * len(names)), values)
    texts = [as_json(schema, row) for row in rows]
    if extension in ("csv", "tsv"):
        cell = lambda text: "" if text is None else '"%s"' % text.replace('"', '""')
        table = [names] + [[cell(as_text(held, item)) for _, held, item in members(schema, row)] for row in rows]
        texts = [("," if extension == "csv" else "\t").join(cells) for cells in table]
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.write("[%s]" % ",".join(texts) if extension == "json" else "\r\n".join(texts))


def shown(value):
    if isinstance(value, tuple):
        return {"$type": value[0], **shown(value[1])}
    if isinstance(value, dict):
        return {key: shown(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shown(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, (dt.date, dt.time)):
        return value.isoformat()
    return value if value is None or isinstance(value, str) else str(value).lower()


def nanos_shown(count, *_):
    seconds, nanos = divmod(count, 10**9)
    return "%s.%09dZ" % ((EPOCH + dt.timedelta(seconds=seconds)).isoformat()[:19], nanos)


fastavro.read.LOGICAL_READERS["long-timestamp-nanos"] = nanos_shown


def from_element(element):
    """An element with children is a list of names and values, as only the schema tells a record from a list."""
    if any(name.endswith("nil") for name in element.attrib):
        return None
    return {"children": [[child.get("key", child.tag), from_element(child)] for child in element]} if len(element) else element.text or ""


def read(path):
    extension = path.rsplit(".")[-1]
    if extension == "avro":
        with open(path, "rb") as file:
            return shown(list(fastavro.reader(file, return_record_name=True, return_record_name_override=True)))
    if extension == "hex":
        with open(path) as file:
            schema, *messages = file.read().split("\n")
        names = {"return_record_name": True, "return_record_name_override": True}
        return shown([fastavro.schemaless_reader(io.BytesIO(bytes.fromhex(each)), json.loads(schema), **names) for each in messages])
    if extension == "xml":
        return [from_element(row) for row in ET.parse(path).getroot()]
    if extension == "db":
        cursor = sqlite3.connect(path).execute("SELECT * FROM t")
        return shown([dict(zip([column[0] for column in cursor.description], row)) for row in cursor])
    with open(path, encoding="utf-8") as file:
        text = file.read()
    return shown(json.loads(text if extension == "json" else "[%s]" % text.strip().replace("\n", ","), parse_float=str))


job = json.load(sys.stdin)
for arguments in job.get("write", []):
    write(*arguments)
json.dump([read(path) for path in job.get("read", [])], sys.stdout)

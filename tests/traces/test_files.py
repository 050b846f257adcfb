import gzip
import json

import pytest

from chaostrace.traces import files
from chaostrace.traces.files import TraceFileError, read_spans
from traces.samples import EXPECTED, JSON_SAMPLES, TRACE_ID, console, essentials, otlp, otlp_spans, read

LINE = json.dumps(otlp()) + "\n"
SAVED_AS = {
    "compact": lambda value: json.dumps(value).encode(),
    "indented": lambda value: json.dumps(value, indent=2, ensure_ascii=False).encode(),
    "windows": lambda value: json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines": lambda value: b"\n\n" + json.dumps(value, indent=1).replace("\n", "\n\n").encode() + b"\n \n",
    "gzip": lambda value: gzip.compress(json.dumps(value).encode()),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("sample", JSON_SAMPLES)
def test_every_format_is_known_by_content_however_it_was_saved(tmp_path, sample, saved_as):
    assert essentials(read(tmp_path, SAVED_AS[saved_as](JSON_SAMPLES[sample]()), "export")) == EXPECTED


def test_files_joined_with_cat(tmp_path):
    joined = b"".join(SAVED_AS["windows"](sample()) for sample in JSON_SAMPLES.values())
    assert sorted(essentials(read(tmp_path, joined))) == sorted(EXPECTED * len(JSON_SAMPLES))


def test_a_folder_is_read_recursively_and_other_files_are_reported(tmp_path):
    others = {
        "labels.jsonl": json.dumps({"trace_id": TRACE_ID, "faults": []}).encode(),
        "manifest.json": json.dumps([{"file": "a", "trace_id": TRACE_ID, "spans": 2}]).encode(),
        "README.md": f"[![badge](b.svg)](b)\nFor example: {LINE}".encode(),
        "LICENSE": "\n© Someone".encode("latin-1"),
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0\x12",
        "new.jsonl": b"",
        "._run.json": b"\0\5\x16\7",
    }
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "monday").mkdir()
    (tmp_path / "monday" / "run.txt").write_text(LINE)
    (tmp_path / "monday" / "up").symlink_to(tmp_path)
    skipped = {}

    spans = list(read_spans([tmp_path], lambda path, reason: skipped.update({path.name: reason})))

    assert essentials(spans) == EXPECTED
    assert skipped.keys() == {*others, "up"}
    assert (skipped["new.jsonl"], skipped["labels.jsonl"]) == ("it is empty", "its JSON is in no trace format")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut", '{"resourceSpans": [\n{"a": 1', "line 2, column 8: the file ends in the middle of the JSON"),
        ("typo.json", '{\n  "a": 1\n  "b": 2}', "line 3, column 3: invalid JSON at '\"b\": 2}': Expecting ','"),
        ("late.jsonl", LINE * 3000 + "  oops\n" + LINE, "line 3001, column 3: invalid JSON"),
        ("stranger.jsonl", LINE + '{"a": 1}\n', "$ in the document at line 2: expected trace data"),
        ("header.jsonl", '{"a": 1}\n' + LINE, "$ in the document at line 1: expected trace data"),
        ("latin.jsonl", LINE.encode() + b'{"name": "caf\xe9"}', "line 2: byte 0xe9 is not UTF-8"),
        ("powershell.log", LINE.encode("utf-16"), "line 1: byte 0xff is not UTF-8"),
        ("cut.gz", gzip.compress(LINE.encode())[:-20], "gzip data is cut short"),
        ("damaged.gz", gzip.compress(LINE.encode())[:-8] + bytes(8), "gzip data is damaged"),
        ("deep.json", "[" * 200_000, "deeper than the limit of 128"),
        ("digits.json", "9" * 5000, "thousands of digits"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_a_broken_trace_file_is_an_error_even_in_a_folder(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(TraceFileError) as caught:
        list(read_spans([tmp_path]))
    [line] = str(caught.value).splitlines()
    assert line.startswith(f"{tmp_path / name}: ")
    assert message in line


@pytest.mark.parametrize("content", ["", "# Notes", '{"trace_id": "a"}', "[]"])
def test_a_named_file_must_be_a_trace_file(tmp_path, content):
    with pytest.raises(TraceFileError, match=r"notes: not a trace file: .*OTLP"):
        read(tmp_path, content, "notes")


def test_a_missing_path_and_a_folder_with_no_traces(tmp_path):
    with pytest.raises(TraceFileError, match=r"absent\.json: cannot read it"):
        list(read_spans([tmp_path / "absent.json"]))
    with pytest.raises(TraceFileError, match="no trace files in this folder"):
        list(read_spans([tmp_path]))


def test_json_lines_are_streamed(tmp_path):
    path = tmp_path / "long.jsonl.gz"
    path.write_bytes(gzip.compress(LINE.encode() * 5000)[:-20])
    spans = read_spans([path])
    assert next(spans).trace_id == TRACE_ID
    with pytest.raises(TraceFileError, match="cut short"):
        list(spans)


def test_a_document_that_spans_many_reads(tmp_path):
    assert len(read(tmp_path, json.dumps(otlp(otlp_spans() * 1000), indent=2))) == 2000


def test_the_size_limit_is_on_each_document_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 2 * 2**20)
    padded = json.dumps(otlp() | {"padding": "x" * 500_000}) + "\n"
    assert len(read(tmp_path, gzip.compress(padded.encode() * 10))) == 20
    for start, filler in (b'{"a": "', b"x"), (b"[", b"\n"), (b"", b" "), (b"\n\x12", b"\0"):
        with pytest.raises(TraceFileError, match="over the limit of 2 MiB"):
            read(tmp_path, gzip.compress(start + filler * 3 * 2**20))


def test_the_depth_limit(tmp_path):
    def nested(levels):
        return console()[0] | {"attributes": {"a": json.loads("[" * levels + "]" * levels)}}

    assert len(read(tmp_path, nested(128))) == 1
    with pytest.raises(TraceFileError, match=r"\$\.attributes.*deeper than the limit of 128"):
        read(tmp_path, nested(129))

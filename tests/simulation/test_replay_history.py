import pytest

from gangline.errors import InputError
from gangline.simulation.replay import sheet
from gangline.simulation.replay.history import Job, read_history

HEADER = "name,submit_seconds,duration_seconds,pods,gpus_per_pod"
PLAIN = f"{HEADER}\ncafé,0,1500.5,2,8\nb,2000,60,1,1\n"
JOBS = [Job("café", 0, 1500.5, 2, 8), Job("b", 2000, 60, 1, 1)]
SEMICOLONS = PLAIN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "jobs.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history(str(path))

    return read


SAVED_AS = {
    "plain": PLAIN,
    "bom": PLAIN.encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows code page": PLAIN.encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "german": SEMICOLONS.replace("1500.5", "1.500,5").replace("2000", "2.000"),
    "french": SEMICOLONS.replace("1500.5", "1\u202f500,5").replace("2000", "2\u00a0000"),
    "american": PLAIN.replace("1500.5", '"1,500.5"').replace("2000", '"2,000"'),
    "totals": f"{PLAIN}Total,2000,1560.5,3,9\n",
    "fenced": f"```csv\n{PLAIN}```\n",
    "full width": PLAIN.replace(",8", ",\uff18"),
    "text by an apostrophe": PLAIN.replace(",8", ",'8"),
    "text by a formula": PLAIN.replace(",8", ',="8"'),
    "text by a quoted formula": PLAIN.replace(",8", ',"=""8"""'),
    "scientific": PLAIN.replace("2000", "2.00E+03"),
    "whole numbers with decimals": PLAIN.replace(",8", ",8.0"),
    "sep line": "sep=:\n" + PLAIN.replace(",", ":"),
    "titles": f'"Jobs; May\n\nname,Ada\n{PLAIN}',
    "blank rows": PLAIN.replace("\n", "\n\n,,,,\n"),
    "header spelling": PLAIN.replace(
        HEADER, "Name, Submit Seconds,duration-seconds,PODS,gpusPerPod"
    ),
    "extra columns": "".join(f"x,{line},y\n" for line in PLAIN.splitlines()),
    "trailing delimiters": PLAIN.replace("8\n", "8,\n").replace("1\n", "1,\n"),
    "repeated header": PLAIN.replace("\nb", f"\n{HEADER}\nb"),
    "empty optional cells": PLAIN.replace(HEADER, f"{HEADER},priority,time_limit_seconds"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_the_same_jobs_however_they_were_saved(read, content):
    assert read(content) == JOBS


@pytest.mark.parametrize("name", ["é", "€5", "Größe™", "“ÿþ”", "# coding: latin-1 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_short_file_is_not_taken_for_another_encoding(read, caplog, name, encoding):
    assert read(f"{HEADER}\n{name},0,1,1,1".encode(encoding))[0].name == name
    assert ("Not UTF-8" in caplog.text) == (encoding == "cp1252")


@pytest.mark.parametrize("name", ["aПb裁c", "e\u0301\u0301", "№℃㎡", "\x1b[32mé\x1b[0m"])
def test_odd_looking_utf_8_is_still_utf_8(read, name):
    assert read(f"{HEADER}\n{name * 8},0,1,1,1")[0].name == name * 8


def test_another_code_page_gives_the_same_numbers_and_a_warning(read, caplog):
    assert read(f"ジョブ、五月\n{HEADER}\na,0,1,1,1".encode("cp932")) == [Job("a", 0, 1, 1, 1)]
    assert "Not UTF-8" in caplog.text


def test_optional_columns(read):
    jobs = read(f"{HEADER},priority,time_limit_seconds\na,0,9,1,1,-5,30\nb,0,9,1,1,,N/A")
    assert jobs == [Job("a", 0, 9, 1, 1, -5, 30), Job("b", 0, 9, 1, 1)]


@pytest.mark.parametrize("text", ["(5)", "5-", "\u22125"])
def test_negative_numbers(read, text):
    assert read(f"{HEADER},priority\na,0,9,1,1,{text}")[0].priority == -5


def test_names_stay_text_and_may_repeat(read):
    rows = ("007", "007", "1e3", "NA", "#1", '"a, ""b"""')
    jobs = read(HEADER + "".join(f"\n{name},0,1,1,1" for name in rows))
    assert [job.name for job in jobs] == ["007", "007", "1e3", "NA", "#1", 'a, "b"']


def test_a_point_in_a_comma_separated_file_is_a_decimal_point(read):
    assert read(f"{HEADER}\na,0,1.234,8.000,1") == [Job("a", 0, 1.234, 8, 1)]


def test_a_misspelt_optional_column_is_pointed_out(read, caplog):
    read(f"{HEADER},time_limit\na,0,9,1,1,5")
    assert caplog.records[0].fields["did_you_mean"] == "time_limit_seconds"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,0,1:30,1,1", "duration_seconds: '1:30' is not a number"),
        ("a,nan,1,1,1", "submit_seconds: 'nan' is not a number"),
        ("a,0,1e999,1,1", "duration_seconds: '1e999' is out of range"),
        ("a,-1,1,1,1", "submit_seconds: '-1' is out of range. Expected `float` >= 0"),
        ("a,0,1,0,1", "pods: '0' is out of range. Expected `int` >= 1"),
        ("a,0,1,1e300,1", "pods: '1e300' is out of range"),
        ("a,0,1,1,0.5", "gpus_per_pod: '0.5' is not a whole number"),
        ('a,0,"1,234",1,1', "duration_seconds: '1,234' is ambiguous. Write 1234 or 1.2340"),
        ("a,0,1,234,1,1", "the row has 6 cells and the header has 5"),
        ("a,0,1,1", "gpus_per_pod: the cell is empty"),
        (",0,1,1,1", "name: the cell is empty"),
        ('"a,0,1,1,1\nb,0,1,1,1', "not valid CSV"),
    ],
)
def test_a_bad_row_is_named(read, row, message):
    with pytest.raises(InputError) as caught:
        read(f"Title\n{HEADER}\n\n{row}\n")
    assert f"jobs.csv:4: {message}" in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no header row"),
        (HEADER, "no jobs below the header"),
        (PLAIN.replace(",pods", ",workers"), ":1: the header has no column pods"),
        (f"{HEADER},Pods\na,0,1,1,1,2", "2 columns are named pods"),
        (SEMICOLONS.replace("1500.5", "1.500"), "'1.500' is ambiguous"),
        (f"{HEADER},priority\na,0,1,1,1,\nb,0,1,234,1,1,", ":3: the row has 7 cells"),
        (b"PK\x03\x04", "Save it as CSV"),
    ],
)
def test_a_bad_file_is_explained(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than"):
        read(PLAIN)


def test_model_and_topology_columns(read):
    jobs = read(f"{HEADER},GPU Model,Topology,preferred-topology\na,0,9,1,1,3090,block,N/A")
    assert jobs == [Job("a", 0, 9, 1, 1, gpu_model="3090", topology="block")]


def test_any_column_can_name_the_team(tmp_path):
    (path := tmp_path / "jobs.csv").write_text(f"{HEADER},queue,Cost Centre\na,0,9,1,1,q,1.500")
    assert read_history(str(path), "cost_centre") == [Job("a", 0, 9, 1, 1, team="1.500")]
    with pytest.raises(InputError, match=r"no column 'Cost Center'\. Did you mean 'Cost Centre'"):
        read_history(str(path), "Cost Center")

import csv
import io
import math
import random
from pathlib import Path

import pytest

from gangline.errors import InputError
from gangline.simulation.replay.history import read_history
from gangline.simulation.replay.job import Job, Part, Remarks
from gangline.simulation.replay.slurm.layout import COMMAND

SAMPLE = Path(__file__).parents[2] / "config/samples/replay/sacct.txt"
NOON = 1_772_452_800
ROW = {
    "JobID": "7",
    "JobName": "train",
    "Account": "vision",
    "Submit": "2026-03-02T12:00:00",
    "Start": "2026-03-02T12:30:00",
    "End": "2026-03-02T13:30:00",
    "Elapsed": "01:00:00",
    "Timelimit": "1-00:00:00",
    "State": "COMPLETED",
    "AllocTRES": "billing=8,cpu=8,gres/gpu=8,mem=64G,node=2",
}
JOB = Job("7 train", NOON, 3600, 2, 4, time_limit_seconds=86_400, team="vision")
# The fields of --format=ALL that matter or hold free text, in its order, and some between them.
ALL = (
    "Account=vision AdminComment= AllocCPUS=8 AllocNodes=2 AllocTRES= AssocID=3 Cluster=c Comment= "
    "Constraints= CPUTime=08:00:00 Elapsed= ElapsedRaw=3600 End= ExitCode=0:0 Extra= Flags= GID=5 "
    "JobID= JobIDRaw=7 JobName= Layout= MaxRSS= NNodes=2 NodeList=gpu[1,3] Partition=gpu "
    "Priority=4294901759 QOS=normal ReqTRES=cpu=8,gres/gpu=8,node=2 Start= State= Submit= "
    "SubmitLine=sbatch Suspended=00:00:00 SystemCPU=00:01.500 SystemComment= Timelimit= "
    "TimelimitRaw=1440 TotalCPU=10:00.250 UID=5 User=ada WorkDir=/home"
)
EVERY_FIELD = dict(each.split("=", 1) for each in ALL.split()) | ROW


def printed(*changes, base=ROW, delimiter="|", end=""):
    """A value of None takes the field away."""
    rows = [{k: v for k, v in (base | x).items() if v is not None} for x in changes or [{}]]
    lines = [rows[0], *(row.values() for row in rows)]
    return "".join(delimiter.join(line) + end + "\n" for line in lines)


@pytest.fixture
def read(tmp_path):
    def read(text, team_by=""):
        (tmp_path / "sacct.txt").write_text(text)
        read.remarks = Remarks()
        return read_history(str(tmp_path / "sacct.txt"), team_by, read.remarks)

    return read


@pytest.mark.parametrize("base", [ROW, EVERY_FIELD], ids=["usual", "all"])
@pytest.mark.parametrize("delimiter", ["|", ",", ";", "\t", "|~|", "@", "^|^"])
@pytest.mark.parametrize("trailing", [False, True])
def test_any_delimiter(read, base, delimiter, trailing):
    assert read(printed(base=base, delimiter=delimiter, end=delimiter * trailing)) == [JOB]


@pytest.mark.parametrize("seed", range(20))
def test_any_order_and_case_with_a_bar_in_the_name(read, seed):
    fields = random.Random(seed).sample(list(ROW), len(ROW))
    base = {field.upper(): ROW[field] for field in fields}
    assert read(printed({"JOBNAME": "a|b"}, base=base)) == [JOB._replace(name="7 a|b")]


@pytest.mark.parametrize("base", [ROW, EVERY_FIELD], ids=["usual", "all"])
@pytest.mark.parametrize("name", ['"open', 'a "b" c', '"a"', "a|b", "a||b|", "a\nb", "a,b", "#1"])
def test_nothing_is_quoted(read, base, name):
    jobs = read(printed({"JobName": name}, {"JobID": "8"}, base=base))
    assert jobs == [JOB._replace(name=f"7 {name}"), JOB._replace(name="8 train")]


@pytest.mark.parametrize("text", ["a|b", "a | b | c", "x\n\ny | z\nw"])
@pytest.mark.parametrize("field", ["AdminComment", "Constraints", "SubmitLine"])
def test_other_free_text_moves_no_value(read, field, text):
    step = {"JobID": "7.0", "JobIDRaw": "7.0", "Timelimit": "", "TimelimitRaw": "", field: text}
    assert read(printed({field: text, "WorkDir": "/a|b"}, step, base=EVERY_FIELD)) == [JOB]


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_saved_again_by_a_spreadsheet(read, quoting):
    saved = io.StringIO()
    csv.writer(saved, quoting=quoting).writerows([ROW, ROW.values()])
    assert read(f"$ sacct -P\n{saved.getvalue()}") == [JOB]


NO_TRES = {"AllocTRES": None, "NNodes": "2"}
SAME_JOB = [
    {"JobID": None, "JobIDRaw": "7"},
    {"Submit": None, "Eligible": "2026-03-02T12:00:00"},
    {"Eligible": "Unknown"},
    {"Submit": str(NOON)},
    {"Submit": "2026/03/02-12:00:00"},
    {"Submit": "2026-03-02T13:00:00+01:00"},
    {"Elapsed": None},
    {"Elapsed": "60:00", "Start": None, "End": None, "State": None},
    {"Elapsed": None, "ElapsedRaw": "3600", "End": None},
    {"Timelimit": None, "TimelimitRaw": "1440"},
    {"State": "CANCELLED by 123"},
    {"Priority": "10432"},
    {"AllocTRES": "gres/gpu=8,gres/gpumem=640G,gres/gpuutil=95,gres/shard=2,node=2"},
    {"AllocTRES": None, "ReqTRES": "gres/gpu=8,node=2"},
    {"AllocTRES": "gres/gpu=8", "AllocNodes": "2", "ReqTRES": "gres/gpu=4,node=1"},
    NO_TRES | {"AllocGRES": "gpu:8,mps:100"},
    NO_TRES | {"AllocGRES": "7696487:8"},
    NO_TRES | {"ReqGRES": "gpu:4"},
    NO_TRES | {"ReqGRES": "PER_JOB:gpu:8"},
]


@pytest.mark.parametrize("change", SAME_JOB, ids=str)
def test_the_same_job_from_other_fields(read, change):
    assert read(printed(change)) == [JOB]


@pytest.mark.parametrize("limit", ["UNLIMITED", "Partition_Limit", "", "00:00:00"])
def test_no_time_limit(read, limit):
    assert read(printed({"Timelimit": limit}))[0].time_limit_seconds == math.inf


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        ({"AllocTRES": "gres/gpu:a100=8,gres/gpu=8,node=1"}, [(1, 8, "a100")]),
        ({"AllocTRES": "gres/gpu:a=2,gres/gpu:b=2,node=2"}, [(2, 2, "a|b")]),
        ({"AllocTRES": "gres/gpu=10,node=3"}, [(1, 4, ""), (2, 3, "")]),
        ({"AllocTRES": "gres/gpu=2,node=5"}, [(2, 1, "")]),
        ({"AllocTRES": "gres/gpu=8K", "NNodes": "1K"}, [(1024, 8, "")]),
        (NO_TRES | {"ReqGRES": "gpu:v100"}, [(2, 1, "v100")]),
        (NO_TRES | {"AllocGRES": "gpu:2080ti:4(IDX:0,2)"}, [(2, 2, "2080ti")]),
    ],
)
def test_a_pod_for_each_node(read, change, parts):
    assert list(read(printed(change))[0].parts) == parts


def test_a_heterogeneous_job_is_one_gang(read):
    second = {"JobID": "7+1", "AllocTRES": "gres/gpu:t4=1,node=1"}
    jobs = read(printed({"JobID": "7+0"}, {"JobID": "7+0.0"}, second))
    assert jobs == [JOB._replace(other_parts=(Part(1, 1, "t4"),))]


NEVER = {"Start": "None", "Elapsed": "00:00:00", "AllocTRES": ""}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        *(({"JobID": x}, "steps") for x in ("7.batch", "7.extern", "7.0", "7_4.0", "7.0+1")),
        (NEVER | {"JobID": "8_[5-9,12%2]", "State": "PENDING", "Start": "Unknown"}, "never_ran"),
        (NEVER | {"JobID": "8", "State": "CANCELLED by 5"}, "never_ran"),
        ({"JobID": "8", "State": "CANCELLED", "Elapsed": "00:00:00"}, "never_ran"),
        ({"JobID": "8", "AllocTRES": "cpu=4,gres/gpumem=0,node=1"}, "no_gpus"),
        ({"JobID": "8", "Submit": "Unknown"}, "no_times"),
        ({}, "repeated"),
    ],
)
def test_what_is_left_out_is_counted(read, change, reason):
    assert read(printed({}, change)) == [JOB]
    assert read.remarks.left_out == {reason: 1}
    assert read.remarks.notes[0].startswith("Left out 1 row: ")


def test_running_requeued_and_held_jobs_are_replayed_and_noted(read):
    base = ROW | {"Eligible": ROW["Submit"]}
    again = {"Eligible": "2026-03-02T14:00:00", "Start": "2026-03-02T15:00:00"}
    running = again | {"End": "Unknown", "State": "RUNNING", "Elapsed": "05:00"}
    jobs = read(printed({"State": "REQUEUED"}, running, base=base))
    assert [(x.submit_seconds - NOON, x.duration_seconds) for x in jobs] == [(0, 3600), (7200, 300)]
    assert len(read.remarks.notes) == 3


def test_joined_exports_and_a_field_asked_for_twice(read):
    text = printed(base=ROW | {"STATE": "COMPLETED"})
    assert read(text * 2) == [JOB]


@pytest.mark.parametrize(("column", "team"), [("user", "ada"), ("QOS", "normal")])
def test_another_field_as_the_team(read, column, team):
    assert read(printed(base=EVERY_FIELD), column)[0].team == team


def test_the_sample_has_the_fields_of_the_advised_command(read):
    assert SAMPLE.read_text().splitlines()[0] == COMMAND.split()[-1].replace(",", "|")
    assert [job.gpus for job in read(SAMPLE.read_text())] == [16, 4, 4, 16, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|a|b|c|1|COMPLETED|0:0",
            f":1: this sacct output has no Submit and no Elapsed and no AllocTRES. Run: {COMMAND}",
        ),
        ("JobID           JobName  Partition \n------------ ---------- ---------- ", "without -P"),
        (printed().partition("\n")[2], f"or the output of: {COMMAND}"),
        (printed({"AllocTRES": None, "AllocGRES": "gpu:8"}), "has no NNodes"),
        (printed({"Submit": "03/02/2026 12:00"}), ":2: Submit: '03/02/2026 12:00' is not a time"),
        (printed({"Elapsed": "90"}), ":2: Elapsed: '90' is not a duration"),
        (printed({"AllocTRES": "cpu=8,gres/g+"}), ":2: AllocTRES: 'cpu=8,gres/g+' is not a list"),
        (printed({"AllocTRES": "gres/gpu=999999,node=999999"}), ":2: pods: 999999 is out of range"),
        (printed({"AllocTRES": "cpu=1"}), "used no GPU (1). Does AccountingStorageTRES"),
        (printed() + "8|train|vis", ":3: the row has 3 cells and the header has 10"),
        (printed({"JobName": "|" * 9999}), ":2: the row has 10009 cells"),
        (
            printed(
                base={"JobName": "a", "Account": "b", "Comment": "c|d"}
                | {k: ROW[k] for k in ROW if k != "JobName"}
            ),
            "a --delimiter that no value contains",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_bad_output_is_explained(read, text, message):
    with pytest.raises(InputError) as caught:
        read(text)
    assert message in str(caught.value)

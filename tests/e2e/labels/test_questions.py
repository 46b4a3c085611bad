"""--where and --group-by, in each command that has them."""
import contextlib
import json
import re
import shutil
from urllib.parse import quote

import pytest

from harness import pprof
from harness.agent import Agent, profile_from
from harness.page_samples import (CRC, DB_ID, DECODE, FLEET, LOAD, LOADS, SHOP, START, WEB,
                                  write_profile)
from harness.processes import wait_for_cpu, wait_until
from harness.tmux import Tmux
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP


@pytest.fixture
def convert(stacktap, tmp_path):
    def run(*flags, samples=FLEET, type="cpu"):
        return stacktap.run("convert", write_profile(tmp_path / "in.json", samples, type), *flags)
    return run


def table(report, heading):
    """The cells of each row under a heading."""
    rows = report.partition(f"\n{heading}\n")[2].partition("\n\n")[0]
    return [re.split(r"  +", row.strip()) for row in rows.splitlines()]


def folded(text):
    """Map each stack, without the places of its frames, to its count."""
    lines = re.sub(r" \(.*?\)", "", text).splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


# Conditions

CONDITIONS = [
    (["process=postgres"], {30, 31, 32}),
    (["process=post"], set()),
    (["process!=postgres"], {10, 11, 20, 40}),
    (["process~gres|ssh"], {30, 31, 32, 40}),
    (["process!~^(postgres|sshd)$"], {10, 11, 20}),
    (["pid=31"], {31}),
    (["pid~^[12]", "pid!=11"], {10, 20}),
    (["container="], {20, 40}),
    (["container!="], {10, 11, 30, 31, 32}),
    ([f"container={DB_ID}"], {30, 31, 32}),
    ([f"container={DB_ID[:12]}"], {30, 31, 32}),
    ([f"container={DB_ID[:2]}"], set()),
    (["container=app"], {10, 11}),
    (["container=shop/app"], {10, 11}),
    (["container!=app"], {20, 30, 31, 32, 40}),
    (["container~^(app|none)$"], {10, 11}),
    (["container~^shop/"], {10, 11}),
    (["container!~app"], {20, 30, 31, 32, 40}),
    (["container~^$"], {20, 40}),
    ([f"container~^{DB_ID[:4]}"], {30, 31, 32}),
    (["container~a1"], set()),
    ([f"container~^({'a1' * 6}|{DB_ID})"], {10, 30, 31, 32}),
    (["pod=web-1"], {10}),
    (["pod~^web-2$"], {11}),
    (["namespace=shop", "pod_name~-2$"], {11}),
    (["unit=cron"], {20}),
    (["unit=cron.service"], {20}),
    (["unit~^(cron|ssh)$"], {20, 40}),
    ([" process == 'sshd' "], {40}),
    (['process=~"^ssh"'], {40}),
]


@pytest.mark.parametrize("conditions, pids", CONDITIONS, ids=[" ".join(c) for c, _ in CONDITIONS])
def test_a_condition_keeps_its_samples_whole(convert, tmp_path, conditions, pids):
    convert("-o", "kept.pb.gz", *(f"--where={condition}" for condition in conditions))
    kept = pprof.read(tmp_path / "kept.pb.gz")
    assert sorted((sample.labels["pid"], sample.names(), sample.values["cpu"] // 10**6)
                  for sample in kept.samples) == sorted(
        (labels["pid"], [frame[1] for frame in stack], time)
        for stack, _, time, labels in FLEET if labels["pid"] in pids)


@pytest.mark.full
def test_conditions_agree_with_pprof(convert, go_pprof, tmp_path):
    convert("-o", "all.pb.gz")
    convert("-o", "ours.pb.gz", "--where", "process~^(gunicorn|sshd)$", "--where", "unit!~cron")
    go_pprof("-proto", "-output=theirs.pb.gz", "-tagfocus=process=^(gunicorn|sshd)$",
             "-tagignore=unit=cron", "all.pb.gz")
    ours, theirs = ({(sample.labels["pid"], *sample.names(), sample.values["cpu"])
                     for sample in pprof.read(tmp_path / name).samples}
                    for name in ("ours.pb.gz", "theirs.pb.gz"))
    assert ours == theirs and len(ours) == 3


def test_what_is_left_out_leaves_no_trace_but_a_comment(convert):
    kept = convert("-f", "json", "--where", "process = sshd", "--where", "pid!=1").stdout
    assert not re.search("postgres|gunicorn|shop|decode", kept)
    assert "Only samples where process=sshd and pid!=1" in kept


@pytest.mark.parametrize("flags, warning", [
    (["--where=process=postgress"],
     "no sample has process=postgress; the values of process are gunicorn, postgres, sshd"),
    (["--where=container=web"], f"the values of container are shop/app, {DB_ID[:12]}"),
    (["--where=state=running"], "none has the label state"),
    (["--where=process=sshd", "--where=process=postgres"], "no sample meets all the conditions"),
    (["--group-by=zone"], "no sample has the label zone"),
])
def test_an_empty_answer_says_what_there_is(convert, flags, warning):
    assert warning in convert(*flags).stderr
    assert convert("--where=process=sshd", "--group-by=unit").stderr == ""


@pytest.mark.parametrize("flag, value, message", [
    ("--where", "postgres", "'postgres' is not a condition; write KEY=VALUE"),
    ("--where", "=postgres", "is not a condition"),
    ("--where", "pid>=5", "is not a condition"),
    ("--where", "process~*sql", "'*sql' is not a regular expression"),
    ("--where", "proces=x", "samples have no label 'proces'; choose one of process, "),
    ("--group-by", "program", "samples have no label 'program'"),
    ("--group-by", "process,", "cannot group by 'process,'"),
    ("--group-by", "none,process", "cannot group by"),
    ("--group-by", "process=postgres", "cannot group by"),
])
def test_a_mistake_is_refused_before_the_command_runs(stacktap, tmp_path, flag, value, message):
    assert message in stacktap.refuses("record", flag, value, "--", "touch", "ran", status=125)
    assert not (tmp_path / "ran").exists()


def test_a_search_that_would_never_end_is_refused(stacktap, tmp_path):
    write_profile(tmp_path / "in.json", [([START], 1, 1, {"task": "a" * 200 + "!"})])
    assert "takes too long to match" in stacktap.refuses(
        "convert", "in.json", "--where", "task~^(a|aa)+$", status=1)


# Groups

def test_each_key_gives_a_frame(convert):
    stacks = convert("-f", "folded", "--group-by", "container, process", "--limit", 1).stdout
    assert folded(stacks) == {"[container shop/app];[process gunicorn];decode": 3,
                              "[container shop/app];[process gunicorn];load": 2,
                              f"[container {DB_ID[:12]}];[process postgres];crc32": 3,
                              "[no container];[process gunicorn];load": 1,
                              "[no container];[process sshd];inflate": 1}


def test_stored_groups_outlast_shaping_and_can_be_replaced(convert, stacktap):
    def outer_frames(*flags):
        stacks = folded(stacktap.run("convert", "by-unit.pb.gz", "-f", "folded", *flags).stdout)
        return {stack.partition(";")[0] for stack in stacks}, {stack.count(";") for stack in stacks}

    convert("-o", "by-unit.pb.gz", "--group-by", "unit")
    units = {"[unit cron.service]", "[unit ssh.service]", "[no unit]"}
    assert outer_frames("--limit", 1, "--exclude-symbol", "[") == (units, {1})
    assert outer_frames("--frames", "own")[0] == units
    assert outer_frames("--limit", 1, "--group-by", "namespace") == (
        {"[namespace shop]", "[no namespace]"}, {1})
    assert outer_frames("--group-by", "none")[0] == {"main", "crc32", "inflate"}
    assert "[process " not in stacktap.run("convert", "by-unit.pb.gz").stdout


def test_only_text_and_html_of_several_programs_are_grouped_unasked(convert, tmp_path):
    for format in ("text", "html"):
        assert "[process postgres]" in convert("-f", format).stdout
        assert "[process " not in convert("-f", format, "--group-by", "none").stdout
        assert "[process " not in convert("-f", format, "--where", "process=postgres").stdout
    for format in ("folded", "json", "speedscope", "trace"):
        assert "[process " not in convert("-f", format).stdout
        assert "[process postgres]" in convert("-f", format, "--group-by", "process").stdout


def test_a_renamed_program_is_still_compared_with_itself(convert, tmp_path):
    write_profile(tmp_path / "old.json", [([START], 1, 5, WEB | {"process": "python3.11"})], "cpu")
    report = convert("--base", "old.json", samples=[([START], 1, 9, WEB)]).stdout
    assert "[process " not in report


def test_a_stack_without_frames_is_grouped_too(convert):
    samples = [([], 1, 10, WEB), ([START], 1, 10, WEB | {"process": "other"})]
    assert "  [process web]\n  [no frames]\n" in convert(samples=samples).stdout


def test_a_name_stays_text(convert):
    hostile = "\x1b[2J;\n</script>"
    samples = [([START], 1, 10, WEB | {"process": hostile}), ([START], 1, 10, WEB | {"pid": 2})]
    assert "\x1b" not in convert(samples=samples).stdout
    assert len(folded(convert("-f", "folded", "--group-by=process", samples=samples).stdout)) == 2
    assert convert("-f", "html", samples=samples).stdout.count("</script>") == \
        convert("-f", "html").stdout.count("</script>")


# The report

def test_the_report_begins_with_whose_time_it_is(convert):
    mostly_native = FLEET + [([CRC], 5, 500, {"pid": 50, "process": "gzip"})]
    assert convert(samples=mostly_native).stdout.split("\n\n")[1].startswith("Programs\n")


def test_own_lines_come_before_the_sums_of_python_programs(convert):
    samples = [([START, LOAD], 1, 10, {"pid": pid, "process": f"job{pid}", "unit": f"{pid}.scope"})
               for pid in range(1, 20)]
    report = convert(samples=samples).stdout
    assert "app.py:10" in "".join(report.splitlines()[:12])
    assert re.findall("^(Libraries|Programs|Units|Hottest functions)", report, re.MULTILINE) == [
        "Libraries", "Programs", "Units", "Hottest functions"]


def test_the_sums_of_a_report(convert):
    report = convert().stdout
    assert table(report, "Programs") == [["60.0%", "600 ms", "gunicorn", "3 processes"],
                                         ["39.0%", "390 ms", "postgres", "3 processes"],
                                         ["1.0%", "10 ms", "sshd"]]
    assert table(report, "Containers") == [
        ["50.0%", "500 ms", "shop/app", "gunicorn (2 processes)"],
        ["39.0%", "390 ms", DB_ID[:12], "postgres (3 processes)"],
        ["11.0%", "110 ms", "no container", "gunicorn (2 processes)"]]
    assert [row[:3] for row in table(report, "Units")] == [
        ["89.0%", "890 ms", "no unit"], ["10.0%", "100 ms", "cron.service"],
        ["1.0%", "10 ms", "ssh.service"]]
    assert "Stack 1: 39.0% (390 ms)\n  [process postgres]\n" in report
    assert table(convert("--group-by", "pod").stdout, "Groups")[1][:3] == [
        "30.0%", "300 ms", "shop/web-1"]


def test_one_program_has_no_such_tables(convert):
    assert not re.search("Programs|Containers|Units", convert(samples=SHOP).stdout)


@pytest.mark.parametrize("type", ["cpu", "wall"])
def test_grouping_changes_no_table(convert, type):
    samples = [(stack, count, time, labels | {"state": "running", "tid": labels["pid"]})
               for stack, count, time, labels in FLEET + [([LOADS, DECODE], 1, 7, WEB)]]
    grouped, plain = (
        re.split("\nHottest stacks|\nThe heaviest stack",
                 convert(*flags, samples=samples, type=type).stdout)
        for flags in ([], ["--group-by", "none"]))
    assert grouped[0] == plain[0] and "app.py:10" in plain[0] and "\nPrograms\n" in plain[0]
    assert "[process gunicorn]" in grouped[1]


def test_a_comparison_is_filtered_on_both_sides(convert, tmp_path):
    write_profile(tmp_path / "old.json", [([CRC], 1, 90, WEB | {"process": "postgres"}),
                                          ([LOAD], 1, 500, WEB)], "cpu")
    convert("--base", "old.json", "--where", "process=postgres", "-o", "change.pb.gz")
    assert pprof.read(tmp_path / "change.pb.gz").total("cpu") == (390 - 90) * 10**6


# Rules files

def test_a_rules_file_takes_both(convert, stacktap, tmp_path, spinner):
    (tmp_path / "rules").write_text("where process != postgres  # busy\n"
                                    "--where='pid~^[12]'\ngroup_by: unit\n")
    flags = ("-f", "folded", "--where=process!=postgres", "--where=pid~^[12]")
    assert convert("-f", "folded", "--rules", "rules").stdout == \
        convert(*flags, "--group-by", "unit").stdout
    assert convert("-f", "folded", "--group-by", "none", "--rules", "rules").stdout == \
        convert(*flags).stdout
    dump = stacktap.run("dump", "-p", spinner.pid, "--rules", "rules")
    assert "dump does not follow the rules where and group-by" in dump.stderr


# Live targets

@pytest.fixture
def programs(target, compiled, tmp_path):
    """Three processes called backend, and one called frontend."""
    for name in ("backend", "frontend"):
        shutil.copy(compiled("spin.c"), tmp_path / name)
    pids = [target(tmp_path / name).pid for name in 3 * ["backend"] + ["frontend"]]
    return pids, ",".join(map(str, pids))


def test_record_keeps_and_groups(stacktap, programs):
    pids, listed = programs
    profile = stacktap.record_while_running(pids, "-p", listed, "--where", "process=backend",
                                            "--group-by", "pid", cpu=0.05)
    assert profile.label_values("pid") == set(pids[:3])
    profile.assert_share(1, lambda sample: sample.names()[0] == f"[pid {sample.labels['pid']}]",
                         at_least=60)


def test_a_timeline_keeps_its_times(stacktap, compiled, tmp_path):
    shutil.copy(compiled("spin.c"), tmp_path / "backend")
    stacktap.run("record", "-r", 999, "-o", "kept.trace.json", "--where", "process=backend",
                 "--group-by", "process", "--", "sh", "-c", '"$0" 0.05; ./backend 0.05',
                 compiled("spin.c"))
    events = json.loads((tmp_path / "kept.trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] in "XB"]
    names = {event["name"] for event in slices}
    assert {"[process backend]", "inner"} <= names and "[not in time order]" not in names
    assert len({event["pid"] for event in slices}) == 1


def test_requests_ask_their_own_questions(stacktap, programs):
    pids, listed = programs
    agent = Agent(stacktap, "-p", listed, "--where", f"pid!={pids[0]}")
    everything, narrowed = (agent.ask(f"/debug/pprof/profile?seconds=1{query}") for query in (
        "", f"&where={quote('process~^back')}&where=pid!={pids[1]}&group-by=process"))
    assert profile_from(everything).label_values("pid") == set(pids[1:])
    narrowed = profile_from(narrowed)
    assert narrowed.label_values("pid") == {pids[2]}
    assert {sample.names()[0] for sample in narrowed.samples} == {"[process backend]"}
    for query, message in (("where=backend", b"is not a condition"),
                           ("where=process~(", b"is not a regular expression"),
                           ("where=zone=a", b"samples have no label 'zone'"),
                           ("group-by=pid&group-by=tid", b"given twice")):
        response = agent.get(f"/debug/pprof/wall?{query}")
        assert response.status == 400 and message in response.body


def test_the_front_page_takes_them_too(stacktap, programs):
    agent = Agent(stacktap, "-p", programs[1], "--interval", "100ms")
    wait_until(lambda: b"[process frontend]" in agent.get("/").body, "the page has both programs")
    assert b"[process " not in agent.get("/?group-by=none").body
    page = agent.get("/?where=process=backend").body
    assert b"backend" in page and b"frontend" not in page


def test_top_has_one_row_for_many_processes(stacktap, programs):
    pids, listed = programs
    top = stacktap.start("top", "-p", listed, "-r", 999, "--interval", "100ms", "--window", "60s",
                         "--group-by", "process", "--where", f"pid!={pids[0]}")
    top.read_line()
    for pid in pids:
        wait_for_cpu(pid, 0.05)
    top.terminate()
    last = top.finish().stdout.strip().split("\n\n")[-1].splitlines()
    assert f"where pid!={pids[0]}" in last[0]
    assert last[1].split()[-2:] == ["Process", "Processes"]
    assert {tuple(row.split()[-2:]) for row in last[2:]} == {("backend", "2"), ("frontend", "1")}


def test_top_opens_a_group_and_changes_its_key(spawn, target, programs, tmp_path):
    other = target(DEBIAN_PYTHON, PROGRAMS / "top_target.py")
    with contextlib.closing(Tmux(spawn, tmp_path)) as tmux:
        tmux.run(STACKTAP, "top", "-p", f"{programs[1]},{other.pid}", "-r", 999, "--interval",
                 "100ms", "--window", "60s", "--view", "functions")
        tmux.wait_for("q quit")
        tmux.press("g")
        tmux.wait_for(lambda screen: all(re.search(rf" {row}\n", screen) for row in (
            "backend +3", "frontend +1", "python3 +1")))
        tmux.type("/backend\n")
        tmux.press("Enter")
        # A screen can be caught half drawn.
        tmux.wait_for(lambda screen: "Functions, in process backend" in screen
                      and "inner" in screen and "python" not in screen)
        tmux.press("4")
        tmux.wait_for(lambda screen: "Processes, in process backend" in screen
                      and set(map(int, re.findall(r"pid (\d+)", screen))) == set(programs[0][:3]))
        tmux.press("g", "g")
        tmux.wait_for(lambda screen: "Groups by container (g changes that)\n" in screen
                      and re.search(r"100.0% .* 5\n", screen))
        tmux.press("q")

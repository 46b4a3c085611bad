"""What `serve` pushes and writes, and how it bears a store that fails."""
import base64
import gzip
import json
import os
import re
import signal
import subprocess
import time

import pytest

from harness import pprof
from harness.agent import UNPLACED, Agent, make_certificate
from harness.processes import wait_for_cpu, wait_until
from harness.stacktap import RATE
from harness.proxy import Proxy
from harness.stores import WEB_PAGE
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT, conda_prefix, npm_package

OFTEN = ("--interval", "100ms")


def run_for(agent, process, seconds=0.3):
    wait_for_cpu(process.pid, seconds)
    return agent.stop()


def test_every_destination_gets_every_sample(stacktap, spinner, store, tmp_path):
    pyroscope, parca, otlp = (store(kind).start() for kind in ("pyroscope", "parca", "otlp"))
    agent = Agent(stacktap, "-p", spinner.pid, *OFTEN, *pyroscope.flags, *parca.flags, *otlp.flags,
                  "--dir", "kept", "--service", "shop", "--label", "zone=a,b}é", "--tenant", "blue")
    agent.profile()
    taken = run_for(agent, spinner)

    files = [pprof.read(path) for path in sorted((tmp_path / "kept").iterdir())]
    assert pyroscope.total() == parca.total() == sum(file.total() for file in files) == taken
    for earlier, later in zip(files, files[1:]):
        assert earlier.time_nanos < later.time_nanos
    assert len(otlp.accepted) == len(parca.accepted) > 1
    for push in pyroscope.accepted + parca.accepted:
        assert push.headers["X-Scope-OrgID"] == "blue" and "Authorization" not in push.headers
        assert push.labels.items() >= {"__name__": "process_cpu", "service_name": "shop",
                                       "zone": "a,b}é"}.items()
        assert all(sample.labels.keys() <= {"process", "executable"}
                   for sample in push.profile.samples)

    decoded = subprocess.run(["protoc", "--decode_raw"], input=pyroscope.attempts[0].body,
                             check=True, capture_output=True).stdout.decode()
    assert " ".join(decoded.split()).startswith('1 { 1 { 1: "__name__" 2: "process_cpu" }')


def test_services_are_named_after_processes(stacktap, spinner, target, compiled, store):
    pyroscope, other = store("pyroscope").start(), target(compiled("spin.c"))
    agent = Agent(stacktap, "-p", f"{spinner.pid},{other.pid}", *pyroscope.flags)
    wait_for_cpu(other.pid, 0.1)
    assert run_for(agent, spinner, 0.1) == pyroscope.total()
    # The tests themselves may be running in a container or a service.
    labels = pyroscope.accepted[0].labels
    place = labels.get("container", "")[:12] or labels.get("unit", "").partition(".service")[0]
    names = {push.labels["service_name"] for push in pyroscope.accepted}
    assert names in ({"python3", "spin"}, {place.partition("@")[0]})


@pytest.mark.parametrize("kind", ["pyroscope", "parca"])
def test_go_pprof_reads_what_was_pushed(stacktap, spinner, store, kind, go_pprof, tmp_path):
    server = store(kind).start()
    taken = run_for(Agent(stacktap, "-p", spinner.pid, *server.flags, "--interval", "30m"), spinner)
    (tmp_path / "pushed").write_bytes(server.accepted[0].raw)
    report = go_pprof("-top", "-sample_index=samples", "pushed").stdout
    assert "middle" in report and f"of {taken} total" in report


def read_with_pprof_format(request):
    return json.loads(subprocess.check_output(
        ["node", ROOT / "tests/e2e/harness/read_otlp.js", npm_package("pprof-format")],
        input=gzip.decompress(request.body)))


@pytest.mark.full
def test_pprof_format_reads_otlp(stacktap, spinner, store, tmp_path):
    otlp = store("otlp").start()
    run_for(Agent(stacktap, "-p", spinner.pid, *otlp.flags, "--service", "shop", "--label", "a=b",
                  "--dir", "kept", "--interval", "30m", "--otlp-threads"), spinner)
    [sent] = read_with_pprof_format(otlp.attempts[0])
    [written] = map(pprof.read, (tmp_path / "kept").iterdir())
    [profile] = sent["profiles"]

    assert sent["resource"].items() >= {"service.name": "shop", "a": "b"}.items()
    assert profile["type"] == ["samples", "count"]
    assert (profile["period_type"], profile["period"]) == (["cpu", "nanoseconds"], 10**9 // RATE)
    assert profile["time"] == pytest.approx(written.time_nanos / 1e9, abs=1e-3)
    assert profile["duration"] == pytest.approx(written.duration_nanos / 1e9)
    types = {"python": "cpython", "native": "native", "kernel": "kernel", "marker": None}
    for sample, expected in zip(profile["samples"], written.samples, strict=True):
        assert sample["values"] == [expected.weight]
        assert sample["attributes"].pop("executable", None) == expected.labels.get("executable")
        assert sample["attributes"] == {"process.pid": spinner.pid, "thread.id": spinner.pid,
                                        "process.executable.name": "python3",
                                        "thread.name": expected.labels["thread"]}
        assert [(frame["name"], frame["file"], frame["line"], frame["mapping"],
                 frame.get("profile.frame.type")) for frame in sample["frames"]] == [
            (frame.name, frame.file, frame.line, frame.mapping, types[frame.kind])
            for frame in expected.frames]
    assert any("process.executable.build_id.gnu" in frame
               for sample in profile["samples"] for frame in sample["frames"])


@pytest.mark.full
@pytest.mark.parametrize("mapping, frame_type", [("[java]", "jvm"), ("[javascript]", "v8js")])
def test_otlp_has_the_types_of_other_runtimes(stacktap, target, store, mapping, frame_type,
                                              tmp_path):
    if frame_type == "jvm":
        tools = conda_prefix("jdk") / "bin"
        subprocess.run([tools / "javac", "-d", tmp_path, PROGRAMS / "machine/ClassChurn.java"],
                       check=True)
        process = target(tools / "java", "ClassChurn")
    else:
        process = target(conda_prefix("node") / "bin/node", PROGRAMS / "machine/script_churn.js")
    otlp = store("otlp").start()
    run_for(Agent(stacktap, "-p", process.pid, *otlp.flags, "--interval", "30m"), process, 0.5)
    [sent] = read_with_pprof_format(otlp.attempts[0])
    assert {frame.get("profile.frame.type") for profile in sent["profiles"]
            for sample in profile["samples"] for frame in sample["frames"]
            if frame["mapping"] == mapping} == {frame_type}


@pytest.mark.full
def test_pprof_format_reads_series_that_share_a_dictionary(stacktap, spinner, target, compiled,
                                                           store):
    otlp, other = store("otlp").start(), target(compiled("spin.c"))
    agent = Agent(stacktap, "-p", f"{spinner.pid},{other.pid}", *otlp.flags, "--interval", "30m",
                  under=UNPLACED)
    wait_for_cpu(other.pid, 0.1)
    taken = run_for(agent, spinner, 0.1)
    sent = {entry["resource"]["service.name"]: entry["profiles"][0]["samples"]
            for entry in read_with_pprof_format(otlp.attempts[0])}
    assert sum(sample["values"][0] for samples in sent.values() for sample in samples) == taken
    files = {service: {os.path.basename(frame["mapping"]) for sample in samples
                       for frame in sample["frames"]} for service, samples in sent.items()}
    assert "[python]" in files["python3"] - files["spin"]
    assert "spin" in files["spin"] - files["python3"]


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", ["pyroscope", "otlp"])
def test_a_large_profile_is_split_and_keeps_its_inner_frames(stacktap, target, store, kind):
    pyroscope, bulky = store(kind).start(), target(DEBIAN_PYTHON, PROGRAMS / "bulky.py")
    # A store that answers at once leaves it to stacktap to keep to the rate limit.
    pyroscope.reads_later, pyroscope.flush_seconds = True, 0
    agent = Agent(stacktap, "-p", bulky.pid, *pyroscope.flags, "--interval", "30m",
                  "--service", "bulky")
    assert run_for(agent, bulky, 1.2) == pyroscope.total()
    times = [push.profile.time_nanos // 10**6 for push in pyroscope.accepted]
    assert len(set(times)) == len(times) > 1 and len(pyroscope.attempts) > 1
    assert any(sample.has("descend", "burn") for samples in pyroscope.series.values()
               for sample in samples if len(sample.frames) == 1000)
    pyroscope.accepted[0].profile.assert_share(
        0.5, lambda sample: sample.has("[truncated: store depth]", "descend", "burn"), at_least=20)


@pytest.mark.slow
def test_a_profile_of_many_small_samples_is_split(stacktap, target, store):
    pyroscope, busy = store("pyroscope").start(), target(DEBIAN_PYTHON, PROGRAMS / "scattered.py")
    pyroscope.reads_later = True
    agent = Agent(stacktap, "-p", busy.pid, *pyroscope.flags, "--interval", "30m", "-r", 9999,
                  "--frames", "python", "--service", "scattered")
    # 70 to 80% of them have a stack of their own, by the load of the machine.
    wait_until(lambda: agent.metric("stacktap_whole_samples_total") > 45000, "there are enough")
    assert agent.stop() == pyroscope.total()
    count = sum(len(push.profile.samples) for push in pyroscope.accepted)
    size = sum(len(gzip.decompress(push.raw)) for push in pyroscope.accepted)
    assert count > 16000
    # Their size alone would have let more than that go in one request.
    assert size / count * 20000 < 1 << 20


@pytest.mark.quick("pyroscope-400-False", "parca-503-True")
@pytest.mark.parametrize("kind, status, is_retried", [
    ("pyroscope", 500, True), ("pyroscope", 429, True), ("pyroscope", 400, False),
    ("pyroscope", 307, False), ("parca", 503, True), ("parca", 500, False),
    ("otlp", 502, True), ("otlp", 500, False)])
def test_retry_rules(stacktap, spinner, store, kind, status, is_retried):
    server = store(kind).start()
    server.failures.append((status, {"Location": server.url + "/elsewhere"}, b"no \x1b[2Jroom"))
    agent = Agent(stacktap, "-p", spinner.pid, *server.flags, "--interval", "30m", "--service=shop")
    taken = run_for(agent, spinner, 0.05)
    assert [request.body for request in server.attempts[1:]] == [
        server.attempts[0].body] * is_retried
    assert server.total() == taken * is_retried
    assert ("1 of 1 profiles were not delivered" in agent.said) == (not is_retried)
    assert f"a profile of shop with status {status}: no \\x1b[2Jroom" in agent.said


@pytest.mark.slow
def test_otlp_waits_as_told_and_does_not_repeat_a_partial_success(stacktap, spinner, store):
    otlp = store("otlp").start()
    otlp.failures += [(429, {"Retry-After": "1"}, b""),
                      (200, {"Content-Type": "application/x-protobuf"},
                       b"\x0a\x07\x08\x01\x12\x03old")]
    agent = Agent(stacktap, "-p", spinner.pid, *otlp.flags, "--interval", "30m")
    run_for(agent, spinner, 0.05)
    first, second = otlp.attempts
    assert second.time - first.time >= 1 and first.body == second.body
    assert "1 of 1 profiles were not delivered" in agent.said


@pytest.mark.quick("pyroscope-page", "parca-json")
@pytest.mark.parametrize("kind, reply, words", [
    *(pytest.param(kind, WEB_PAGE, "200 and a web page", id=f"{kind}-page")
      for kind in ("pyroscope", "parca", "otlp")),
    pytest.param("pyroscope", (200, {}, b""), "no content type", id="untyped"),
    pytest.param("pyroscope", (202, {"Content-Type": "application/proto"}, b""), "202", id="202"),
    pytest.param("otlp", (200, {"Content-Type": "text/html"}, b""), "a web page", id="otlp-empty"),
    pytest.param("otlp", (202, {}, b"ok"), "no content type", id="otlp-text"),
    pytest.param("parca", (200, {"Content-Type": "application/json"}, b'{"login": "/sso"}'),
                 "application/json", id="parca-json"),
    pytest.param("otlp", (200, {"Content-Type": "application/x-protobuf"}, b"<html>" * 9999),
                 "application/x-protobuf", id="otlp-body")])
def test_only_the_protocol_s_reply_is_a_delivery(stacktap, spinner, store, kind, reply, words):
    server = store(kind).start()
    server.failures.append(reply)
    agent = Agent(stacktap, "-p", spinner.pid, *server.flags, "--interval", "30m")
    run_for(agent, spinner, 0.05)
    assert len(server.attempts) == 1
    assert words in agent.said and f"not {kind}'s reply; check that the URL" in agent.said
    assert re.search(r"(\d+) of \1 profiles were not delivered", agent.said)


def test_a_path_that_leads_to_the_ui_is_a_failure(stacktap, spinner, store):
    parca = store("parca").start()
    agent = Agent(stacktap, "-p", spinner.pid, *OFTEN, "--push", f"parca={parca.url}/targets")
    wait_until(lambda: agent.deliveries("parca", "failed"), "a push fails")
    assert not agent.deliveries("parca", "delivered")


@pytest.mark.quick("parameters", "204")
@pytest.mark.parametrize("kind, reply", [
    pytest.param("parca", (200, {"Content-Type": "Application/JSON; charset=utf-8"}, b"{ }\n"),
                 id="parameters"),
    *(pytest.param("otlp", (status, {}, b""), id=str(status)) for status in (200, 202, 204))])
def test_usual_variants_of_a_reply_are_deliveries(stacktap, spinner, store, kind, reply):
    server = store(kind).start()
    server.failures.append(reply)
    agent = Agent(stacktap, "-p", spinner.pid, *server.flags)
    run_for(agent, spinner, 0.05)
    assert server.attempts and kind not in agent.said


@pytest.mark.slow
def test_an_outage_behind_a_proxy_uses_up_no_attempts(stacktap, spinner, store, tmp_path):
    certificate = make_certificate(tmp_path, host="store.test")
    pyroscope = store("pyroscope", certificate).start()
    with Proxy(pyroscope.server_port) as proxy:
        agent = Agent(stacktap, "-p", spinner.pid, *OFTEN, "--push", "pyroscope=https://store.test",
                      "--push-ca", certificate[0], env={"https_proxy": proxy.url})
        # This status ends a profile's third attempt, so two that counted before would be too many.
        pyroscope.failures.append((500, {}, b"starting"))
        wait_until(lambda: len(proxy.asked) >= 2, "two attempts have failed")
        proxy.is_open.set()
        wait_until(lambda: pyroscope.accepted, "a push is accepted")
        assert agent.stop() == pyroscope.total()
    assert set(proxy.asked) == {"store.test:443"} and "not delivered" not in agent.said


@pytest.mark.slow
def test_what_waited_out_an_outage_is_delivered(stacktap, spinner, store):
    pyroscope = store("pyroscope")
    agent = Agent(stacktap, "-p", spinner.pid, *OFTEN, *pyroscope.flags)
    wait_until(lambda: agent.metric("stacktap_delivery_retries_total", destination="pyroscope") > 1,
               "two attempts have failed")
    pyroscope.start()
    assert agent.stop() == pyroscope.total() > 0


@pytest.mark.slow
def test_a_store_that_hangs_holds_nothing_up(stacktap, spinner, store):
    stuck, sound = store("pyroscope").start(), store("parca").start()
    stuck.is_responsive.clear()
    agent = Agent(stacktap, "-p", spinner.pid, *OFTEN, *stuck.flags, *sound.flags,
                  "--queue-size", "8K")
    wait_until(lambda: agent.deliveries("pyroscope", "dropped") > 1, "the queue overflows")
    assert agent.metric("stacktap_queue_bytes", destination="pyroscope") <= 8192
    # The store never answers, and stacktap ends all the same.
    assert agent.stop() == sound.total()
    assert "pyroscope: " in agent.said and "were not delivered" in agent.said
    assert "lost" not in agent.said


@pytest.mark.slow
def test_a_full_queue_keeps_the_newest(stacktap, spinner, store):
    late, sound = store("pyroscope"), store("parca").start()
    agent = Agent(stacktap, "-p", spinner.pid, *OFTEN, *late.flags, *sound.flags,
                  "--queue-size", "4K")
    wait_until(lambda: agent.deliveries("pyroscope", "dropped"), "the queue overflows")
    late.start()
    agent.stop()
    assert late.accepted[0].profile.time_nanos > sound.accepted[0].profile.time_nanos
    last, expected = late.accepted[-1].profile, sound.accepted[-1].profile
    assert (last.time_nanos, repr(last)) == (expected.time_nanos, repr(expected))


def test_credentials_reach_only_their_store(stacktap, store, tmp_path):
    pyroscope, parca, otlp = (store(kind).start() for kind in ("pyroscope", "parca", "otlp"))
    basic = base64.b64encode(b"user:hunter2").decode()
    pyroscope.failures.append((401, {}, f"bad header Basic {basic}".encode()))
    parca.failures.append((401, {}, b"unknown token sesame"))
    (tmp_path / "auth").write_text("user:hunter2\n")
    agent = Agent(stacktap, *OFTEN, "-v", *pyroscope.flags, *parca.flags, *otlp.flags,
                  "--push-auth", "pyroscope=auth", "--", "sh", "-c",
                  f"env > inherited; exec {DEBIAN_PYTHON} {PROGRAMS}/spin.py",
                  env={"STACKTAP_PARCA_AUTH": "sesame"})
    wait_until(lambda: pyroscope.accepted and parca.accepted and otlp.accepted, "all have pushes")
    assert pyroscope.accepted[0].headers["Authorization"] == f"Basic {basic}"
    assert parca.accepted[0].headers["Authorization"] == "Bearer sesame"
    assert "Authorization" not in otlp.accepted[0].headers

    (tmp_path / "auth").write_text("rotated")
    wait_until(lambda: pyroscope.accepted[-1].headers["Authorization"] == "Bearer rotated",
               "the new token is used")
    agent.process.terminate()
    said = agent.said + agent.process.finish(128 + signal.SIGTERM).stderr
    assert said.count("status 401") == 2
    for secret in "hunter2", basic, "sesame":
        assert secret not in said + (tmp_path / "inherited").read_text()


def test_the_store_s_certificate_is_verified(stacktap, spinner, store, tmp_path):
    certificate = make_certificate(tmp_path)
    parca = store("parca", certificate).start()
    doubter = Agent(stacktap, "-p", spinner.pid, *OFTEN, *parca.flags)
    wait_until(lambda: doubter.metric("stacktap_delivery_retries_total", destination="parca"),
               "a push fails")
    doubter.process.end()
    assert not parca.attempts
    agent = Agent(stacktap, "-p", spinner.pid, *parca.flags, "--push-ca", certificate[0])
    assert run_for(agent, spinner, 0.1) == parca.total() > 0


def test_old_files_are_removed_and_no_others(stacktap, spinner, tmp_path):
    def plant(name, size, age):
        path = tmp_path / "kept" / name
        path.write_bytes(bytes(size))
        os.utime(path, (time.time() - age,) * 2)
        return path

    (tmp_path / "kept").mkdir()
    beyond_size = plant("stacktap-20200101T000001.000Z.pb.gz", 60000, 0)
    staying = [plant("stacktap-20200101T000002.000Z.pb.gz", 60000, 0),
               plant("stacktap-20200101-000000.pb.gz", 200000, 9999), plant("notes", 1, 9999)]
    expired = plant("stacktap-20200101T000003.000Z.pb.gz", 1, 9999)
    stacktap.run("serve", "-p", spinner.pid, "-d", "100ms", "--dir", "kept", "--keep-for", "1h",
                 "--keep-size", "100K")
    assert not beyond_size.exists() and not expired.exists()
    assert all(path.exists() for path in staying) and len(os.listdir(tmp_path / "kept")) == 4


@pytest.mark.parametrize("flags, status, words", [
    ("--push http://127.0.0.1:0", 2, "pyroscope, parca or otlp"),
    ("--push parca=file:///dev/null", 2, "URL is not valid"),
    ("--push parca=http://me:hunter2@127.0.0.1:0", 2, "--push-auth"),
    ("--push parca=http://127.0.0.1:0 --push-auth parca=absent", 1, "cannot read absent"),
    ("--push parca=http://127.0.0.1:0 --label a-b=c", 2, "not a valid name"),
    ("--push parca=http://127.0.0.1:0 --label service_name=c", 2, "--service"),
    ("--push parca=http://127.0.0.1:0 --label a=b --label a=c", 2, "twice"),
    ("--push parca=http://127.0.0.1:0 --otlp-threads", 2, "add --push otlp"),
    ("--listen 0 --label a=b", 2, "add --push"),
    ("--listen 0 --token-file /dev/null", 2, "empty"),
    ("--listen 0 --tls-key key", 2, "go together"),
    ("--listen example.com:0", 2, "numeric address"),
    ("--dir kept --interval 1ms", 2, "100ms"),
    ("--dir absent/kept", 1, "cannot make the directory")])
def test_bad_flags_are_explained(stacktap, absent_pid, flags, status, words):
    message = stacktap.refuses("serve", "-p", absent_pid, *flags.split(), status=status)
    assert words in message and "hunter2" not in message

"""How `serve` gets many services into a store that answers twice a second."""
import re
from collections import Counter

import pytest

from harness import pprof
from harness.agent import UNPLACED, Agent
from harness.processes import wait_until
from harness.stores import Refusal

WALL = "wall:wall:nanoseconds:wall:nanoseconds"


def for_each_kind(*in_ci):
    return pytest.mark.parametrize("kind", [
        pytest.param(kind, marks=() if kind in in_ci else pytest.mark.vm_only)
        for kind in ("pyroscope", "parca", "otlp")])


@pytest.fixture
def serve(stacktap, target, compiled):
    """Starts an agent on so many services, which all have samples in every interval."""
    def start(count, *flags, interval="500ms"):
        parent = target(compiled("many_names.c"), count - 1)
        return Agent(stacktap, "-p", parent.pid, "--children", "--mode", "wall", "-r", 19,
                     "--interval", interval, "--dir", "kept", *flags, under=UNPLACED)
    return start


def recorded(tmp_path):
    """Return each process's time in the agent's files."""
    sums = Counter()
    for path in (tmp_path / "kept").iterdir():
        for sample in pprof.read(path).samples:
            sums[sample.labels["process"]] += sample.weight
    return sums


def wait_for_intervals(agent, count):
    wait_until(lambda: agent.deliveries("dir", "delivered") >= count, "intervals have ended")


def service_of(push):
    return push.labels.get("service_name") or push.labels["service.name"]


def is_of(*services):
    return lambda push: service_of(push) in services


def copies(agent, server, tmp_path, count):
    """Return, for the first intervals, how many times the store has each service's whole profile.
    They are delivered in order, so this does not rest on the time that a shutdown allows."""
    wait_for_intervals(agent, count)
    files = [pprof.read(path) for path in sorted((tmp_path / "kept").glob("stacktap-*.gz"))[:count]]
    wait_until(lambda: server.accepted and
               server.accepted[-1].profile.time_nanos > files[-1].time_nanos, "a later one is in")
    kept = Counter((push.profile.time_nanos, service_of(push), push.profile.total())
                   for push in list(server.accepted))
    return [{name: kept[file.time_nanos, name, file.labelled(process=name).total()]
             for name in {sample.labels["process"] for sample in file.samples}}
            for file in files if file.samples]


def once_each(interval, but=()):
    return interval == {name: int(name not in but) for name in interval}


@pytest.mark.quick("pyroscope")
@for_each_kind("pyroscope", "otlp")
def test_256_services_are_all_delivered(serve, store, tmp_path, kind):
    server = store(kind).start()
    server.reads_later = True
    # A request that misses a flush takes a second, and a backlog must shrink even so.
    agent = serve(256, *server.flags, interval="2s")
    wait_for_intervals(agent, 2)
    wait_until(lambda: not agent.metric("stacktap_queue_bytes", destination=kind),
               "the queue is empty")
    agent.stop()
    server.total()
    expected = recorded(tmp_path)
    assert len(expected) == 256 and server.sums_by(WALL, "service_name") == expected
    # After two small requests an interval takes one, or two if the first leaves before its end.
    assert len(server.attempts) <= 2 + 2 * len(list((tmp_path / "kept").iterdir()))
    assert kind not in agent.said


@pytest.mark.slow
@for_each_kind("otlp")
def test_a_backlog_is_caught_up(serve, store, tmp_path, kind):
    server = store(kind)
    agent = serve(40, *server.flags)
    wait_for_intervals(agent, 3)
    server.start()
    assert all(map(once_each, copies(agent, server, tmp_path, 3)))
    assert not agent.deliveries(kind, "failed") and len(server.accepted) > 10 * len(server.attempts)


@pytest.mark.slow
def test_an_outage_costs_one_profile_at_a_time(serve, store):
    pyroscope = store("pyroscope").start()
    pyroscope.failures += [(500, {}, b"down")] * 3
    agent = serve(20, *pyroscope.flags)
    wait_until(lambda: pyroscope.accepted, "a push is accepted")
    assert agent.deliveries("pyroscope", "failed") == 1


@pytest.mark.quick("parca")
@for_each_kind("pyroscope", "parca")
def test_a_refused_service_costs_no_other_and_doubles_none(serve, store, tmp_path, kind):
    server = store(kind).start()
    server.refuses, server.flush_seconds = is_of("job7"), 0
    agent = serve(20, *server.flags)
    assert all(once_each(each, but={"job7"}) for each in copies(agent, server, tmp_path, 3))
    agent.stop()
    assert "status 400" in agent.said

    lost, sent = map(int, re.search(r"(\d+) of (\d+) profiles were not", agent.said).groups())
    # Pyroscope leaves open what became of the rest of the first request that it refuses.
    unclear = re.search(r"some or all of (\d+)", agent.said) if kind != "parca" else None
    assert lost == sent - len(server.accepted) + (int(unclear[1]) - 1 if unclear else 0)


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [None, Refusal(400, "not valid")], ids=["named", "unnamed"])
def test_refused_services_stop_costing_those_behind_them(serve, store, tmp_path, refusal):
    otlp, refused = store("otlp").start(), {f"job{number}" for number in range(2, 39, 3)}
    otlp.takes_turns, otlp.flush_seconds = True, 0
    otlp.refuses, otlp.refusal = is_of(*refused), refusal
    agent = serve(40, *otlp.flags, interval="200ms")
    wait_until(lambda: len({push.profile.time_nanos for push in list(otlp.accepted)}) > 4,
               "five intervals have been tried")
    intervals = copies(agent, otlp, tmp_path, int(agent.deliveries("dir", "delivered")) + 2)
    assert max(max(interval.values()) for interval in intervals) == 1
    assert once_each(intervals[-1], but=refused)


@pytest.mark.slow
def test_a_service_that_fails_behind_alloy_doubles_others_only_once(serve, store, tmp_path):
    alloy = store("pyroscope").start()
    alloy.is_behind_alloy, alloy.flush_seconds, alloy.refuses = True, 0, is_of("job7")
    agent = serve(20, *alloy.flags, interval="200ms")
    intervals = copies(agent, alloy, tmp_path, 8)
    counts = Counter(count for interval in intervals for name, count in interval.items()
                     if name != "job7")
    requests = [request.body for request in list(alloy.attempts) if b"job7" in request.body]
    assert counts.keys() <= {1, 2} and counts[2] < requests[0].count(b"service_name")
    assert all(body.count(b"service_name") == 1 for body in requests[1:])
    # Once others have been taken, it no longer holds them up with further attempts.
    assert len(set(requests[-3:])) == 3


@pytest.mark.slow
def test_a_request_over_a_quota_goes_again_in_parts(serve, store):
    pyroscope = store("pyroscope").start()
    pyroscope.flush_seconds = 0
    pyroscope.failures.append((429, {}, b"limit reached for usage group"))
    serve(20, *pyroscope.flags)
    wait_until(lambda: len(pyroscope.attempts) > 9, "it has been sent again")
    counts = [request.body.count(b"service_name") for request in pyroscope.attempts[:10]]
    assert counts[:9] == [8] + [1] * 8 and counts[9] > 1


@pytest.mark.slow
def test_a_series_that_was_refused_goes_alone(serve, store):
    pyroscope = store("pyroscope").start()
    pyroscope.refuses, pyroscope.flush_seconds = is_of("job7"), 0
    agent = serve(20, *pyroscope.flags)

    def suspected():
        return [request.body for request in pyroscope.attempts if b"job7" in request.body]

    wait_until(lambda: len(suspected()) >= 3, "it has been sent three times")
    assert [body.count(b"service_name") for body in suspected()[1:3]] == [1, 1]
    pyroscope.refuses = lambda push: False
    wait_until(lambda: suspected()[-1].count(b"service_name") > 1, "it is batched again")
    agent.stop()


@pytest.mark.slow
def test_a_request_that_is_too_large_is_halved(serve, store, tmp_path):
    otlp = store("otlp").start()
    otlp.failures.append((413, {}, b"too large"))
    agent = serve(8, *otlp.flags, interval="1s")
    assert all(map(once_each, copies(agent, otlp, tmp_path, 1)))
    assert not otlp.failures and not agent.deliveries("otlp", "failed")


@pytest.mark.slow
def test_a_partial_success_is_counted_by_profile(serve, store):
    otlp = store("otlp").start()
    otlp.failures.append((200, {"Content-Type": "application/x-protobuf"}, b"\x0a\x02\x08\x03"))
    agent = serve(8, *otlp.flags, interval="1s")
    wait_for_intervals(agent, 1)
    agent.stop()
    assert f"3 of {8 + len(otlp.accepted)} profiles were not delivered" in agent.said


@pytest.mark.vm_only
def test_a_receiver_that_takes_series_in_turn_gets_few_at_a_time(serve, store):
    otlp = store("otlp").start()
    otlp.takes_turns = True
    agent = serve(40, *otlp.flags)
    wait_until(lambda: len(otlp.attempts) > 3, "three requests are answered")
    assert not agent.metric("stacktap_delivery_retries_total", destination="otlp")
    assert agent.deliveries("otlp", "delivered") >= 20

"""How `serve` gets many services into a store that answers twice a second."""
import re
from collections import Counter

import pytest

from harness import pprof
from harness.agent import UNPLACED, Agent
from harness.processes import wait_until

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


def is_of(service):
    return lambda push: service in (push.labels.get("service_name"),
                                    push.labels.get("service.name"))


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
    wait_until(lambda: agent.deliveries(kind, "delivered") >= 120, "the backlog is delivered")
    agent.stop()
    assert server.sums_by(WALL, "service_name") == recorded(tmp_path)
    assert "not delivered" not in agent.said and len(server.accepted) > 10 * len(server.attempts)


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
    server.refuses = is_of("job7")
    agent = serve(20, *server.flags)
    wait_for_intervals(agent, 4)
    agent.stop()
    expected = recorded(tmp_path)
    del expected["job7"]
    assert server.sums_by(WALL, "service_name") == expected
    assert "status 400" in agent.said

    lost, sent = map(int, re.search(r"(\d+) of (\d+) profiles were not", agent.said).groups())
    refused = sent - len(server.accepted)
    # Pyroscope leaves open what became of the rest of the first request that it refuses.
    assert lost == refused if kind == "parca" else refused <= lost < refused + 64


@pytest.mark.slow
def test_a_series_that_was_refused_goes_alone(serve, store):
    pyroscope = store("pyroscope").start()
    pyroscope.refuses = is_of("job7")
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
    wait_for_intervals(agent, 1)
    agent.stop()
    assert otlp.sums_by(WALL, "service_name") == recorded(tmp_path) and "otlp" not in agent.said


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

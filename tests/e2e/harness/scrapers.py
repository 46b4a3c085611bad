"""Stand-ins for Grafana Alloy and Parca as scrapers, set up by the files in packaging/scrape."""
import gzip
import re
import time
from urllib.parse import urlencode

from harness import pprof
from harness.push_requests import Push, check_parca_ids
from harness.tools import ROOT


def shipped(name):
    text = (ROOT / "packaging/scrape" / name).read_text()
    return re.sub(r"(?m)^\s*(//|#).*", "", text)


def forward(store, target, body):
    """Both hand their store the profile whole, under the target's public labels."""
    check_parca_ids(body)
    labels = {"__name__": "process_cpu", "job": "stacktap", "instance": "machine"} | {
        key: value for key, value in target.items() if not key.startswith("__")}
    push = Push({}, labels, pprof.parse(body), len(gzip.decompress(body)))
    store.keep(push, time.monotonic())
    return push


def scrape(agent, store, target, seconds):
    parameters = {key.removeprefix("__param_"): value for key, value in target.items()
                  if key.startswith("__param_")}
    response = agent.get("/debug/pprof/profile?" + urlencode(parameters | {"seconds": seconds}))
    assert response.status == 200, response.body
    assert response.headers["Content-Type"] == "application/octet-stream"
    return forward(store, target, response.body)


def scrape_as_alloy(agent, store, seconds):
    target = dict(re.findall(r'"(\w+)"\s*= "([^"]*)"', shipped("alloy.alloy")))
    return scrape(agent, store, {"service_name": "unspecified"} | target, seconds)


def scrape_as_parca(agent, store, seconds):
    labels = re.search(r"labels: \{(.*)\}", shipped("parca.yaml"))[1]
    return scrape(agent, store, dict(re.findall(r"(\w+): (\w+)", labels)), seconds)


def relabel_as_shipped(labels):
    rule = dict(re.findall(r"(\w+): \[?([^\s\]]+)", shipped("pyroscope.yaml").partition("- ")[2]))
    assert rule["action"] == "replace"
    value = labels.get(rule["source_labels"], "")
    return labels | {rule["target_label"]: value} if re.fullmatch(rule["regex"], value) else labels

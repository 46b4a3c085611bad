"""Running `stacktap serve`, and asking it over HTTP."""
import http.client
import os
import re
import subprocess

from harness import pprof
from harness.processes import TIMEOUT, read_until
from harness.stacktap import RATE

GREETING = re.compile(r"listening on (https?)://(.*):(\d+)\n")
# Under this, the container or unit that the tests may be running in is no part of a cgroup's path.
UNPLACED = ("unshare", "--cgroup")


def without_proxies():
    return {name: value for name, value in os.environ.items()
            if not name.lower().endswith("_proxy")}


def make_certificate(directory, name="server", host=None):
    """Return the paths of a self-signed certificate for 127.0.0.1 and `host`, and of its key."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={name}", "-addext",
                    "subjectAltName=IP:127.0.0.1" + (f",DNS:{host}" if host else ""),
                    "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


class Agent:
    """`stacktap serve` at RATE on a free port. `tls` is the SSLContext to ask it with."""

    def __init__(self, stacktap, *arguments, env=None, tls=None, **options):
        self.process = stacktap.start("serve", "--listen", 0, "-r", RATE, *arguments,
                                      env=without_proxies() | (env or {}), **options)
        self.tls = tls
        self.said = ""
        while not (greeting := GREETING.search(self.said)):
            self.said += read_until(self.process.stderr.fileno(), b"\n").decode()
        self.host, self.port = greeting[2], int(greeting[3])
        self.url = f"{greeting[1]}://127.0.0.1:{self.port}"

    def ask(self, path, method="GET", body=None, **headers):
        """Send a request, and return the connection for answer()."""
        connection = (http.client.HTTPSConnection("127.0.0.1", self.port, timeout=TIMEOUT,
                                                  context=self.tls) if self.tls
                      else http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT))
        connection.request(method, path, body, headers)
        return connection

    def get(self, path, *arguments, **headers):
        return answer(self.ask(path, *arguments, **headers))

    def profile(self, query="seconds=1", kind="profile"):
        return profile_from(self.ask(f"/debug/pprof/{kind}?{query}"))

    def metric(self, name, **labels):
        pairs = ",".join(f'{key}="{value}"' for key, value in labels.items())
        lines = self.get("/metrics").body.decode().splitlines()
        values = dict(line.split() for line in lines if not line.startswith("#"))
        return float(values[f"{name}{{{pairs}}}" if pairs else name])

    def deliveries(self, destination, result):
        return self.metric("stacktap_deliveries_total", destination=destination, result=result)

    def stop(self):
        """End it as a service manager would, and return the number of samples that it took."""
        self.process.terminate()
        self.said += self.process.finish().stderr
        return int(re.search(r"([\d,]+) samples? in", self.said)[1].replace(",", ""))


def answer(connection):
    """Return the response, with its `body` read."""
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def profile_from(connection):
    response = answer(connection)
    assert response.status == 200, response.body
    return pprof.parse(response.body)

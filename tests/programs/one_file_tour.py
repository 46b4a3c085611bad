"""Run each command of ROOT/stacktap inside ROOT, on spin.py, and print what they gave as JSON.

It is for a guest, which has a network of its own. ROOT also holds server.crt and server.key.

usage: one_file_tour.py ROOT
"""
import contextlib
import http.client
import http.server
import json
import signal
import ssl
import subprocess
import sys
from pathlib import Path

root = Path(sys.argv[1])
cleanup = contextlib.ExitStack()
seen = {}


def start(*command):
    process = subprocess.Popen([str(word) for word in command], text=True, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE)
    cleanup.callback(process.kill)
    return process


def stacktap(*arguments):
    return start("unshare", "--mount", "sh", "-ec", 'cd "$0"; mount --bind /proc proc; '
                 'mount --bind /sys sys; exec chroot . /stacktap "$@"', root, *arguments)


def finish(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output


def line_with(text, stream):
    return next(line for line in stream if text in line)


class Store(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        seen["pushed"] = self.path
        self.send_response(200)
        self.end_headers()


def serve(pid):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(root / "server.crt", root / "server.key")
    store = http.server.HTTPServer(("127.0.0.1", 0), Store)
    store.socket = context.wrap_socket(store.socket, server_side=True)
    agent = stacktap("serve", "-p", pid, "--listen", 0, "--tls-cert", "server.crt", "--tls-key",
                     "server.key", "--push", f"pyroscope=https://127.0.0.1:{store.server_port}",
                     "--push-ca", "server.crt", "--interval", 1)
    port = int(line_with("listening on", agent.stderr).rpartition(":")[2])
    store.handle_request()
    store.server_close()
    connection = http.client.HTTPSConnection(
        "127.0.0.1", port, context=ssl.create_default_context(cafile=root / "server.crt"))
    connection.request("GET", "/debug/pprof/profile?seconds=5")
    (root / "pulled.pb.gz").write_bytes(connection.getresponse().read())
    agent.kill()


with cleanup:
    target = start(sys.executable, "-B", Path(__file__).with_name("spin.py"))
    line_with("ready", target.stdout)
    finish(stacktap("record", "-p", target.pid, "-d", 5, "-o", "recorded.pb.gz"))
    for command in (["doctor"], ["generate", "man"], ["dump", "-f", "json", target.pid],
                    ["top", "-p", target.pid, "-d", 3, "--frames", "python"],
                    ["convert", "recorded.pb.gz", "-f", "folded"]):
        seen[command[0]] = finish(stacktap(*command))
    serve(target.pid)
    watch = stacktap("watch", "-p", target.pid, "--on", "crash", "-f", "json")
    line_with("Ctrl-C ends it", watch.stderr)
    target.send_signal(signal.SIGABRT)
    seen["watch"] = finish(watch)
print(json.dumps(seen))

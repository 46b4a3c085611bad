"""Web servers of the conda prefix `web`, on a port that the kernel chooses."""
import json
import os
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from harness.latency import LATENCY
from harness.tools import conda_prefix


class Server:
    """It has answered a request for `first_path`."""

    def __init__(self, spawn, arguments, folder=LATENCY, first_path="/"):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.address = listener.getsockname()
            words = arguments.format(fd=listener.fileno()).split()
            self.pid = spawn(conda_prefix("web") / "bin/python", "-B", "-m", *words,
                             env=os.environ | {"PYTHONPATH": str(folder)},
                             pass_fds=[listener.fileno()]).pid
        self.get(first_path)

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(opener.open("http://%s:%d" % self.address + path))

    def get_at_once(self, paths):
        with ThreadPoolExecutor(len(paths)) as clients:
            list(clients.map(self.get, paths))

"""A proxy for https_proxy, whose tunnels all lead to one port of this machine."""
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        is_open = self.server.is_open.is_set()
        self.server.asked.append(self.path)
        self.send_response(200 if is_open else 503)
        self.end_headers()
        if is_open:
            with socket.create_connection(("127.0.0.1", self.server.far_port)) as far:
                self.relay({self.connection: far, far: self.connection})

    @staticmethod
    def relay(peers):
        while True:
            for source in select.select(list(peers), [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                peers[source].sendall(data)

    def log_message(self, *arguments):
        pass


class Proxy(ThreadingHTTPServer):
    """Until `is_open` is set it answers 503, as if the far side were down."""

    def __init__(self, far_port):
        super().__init__(("127.0.0.1", 0), Handler)
        self.far_port, self.asked, self.is_open = far_port, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

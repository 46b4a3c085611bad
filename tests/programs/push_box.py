"""Answer each push as Pyroscope would, and keep it in the current directory for another to read.

The file `url` says where it listens, and each *.push is a pickle of a request's headers and body.
"""
import os
import pickle
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with open("new", "wb") as file:
            pickle.dump((dict(self.headers), body), file)
        os.rename("new", f"{time.time_ns()}.push")
        self.send_response(200)
        self.send_header("Content-Type", "application/proto")
        self.send_header("Content-Length", "0")
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Handler)
with open("url", "w") as file:
    file.write(f"http://127.0.0.1:{server.server_port}")
server.serve_forever()

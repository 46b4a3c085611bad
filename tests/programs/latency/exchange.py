"""A client and a server thread that compute and wait by turns.

For each line of input it runs for that many seconds, and prints the number of requests.
"""
import json
import socket
import sys
import threading
import time

DOCUMENT = [{"id": number, "name": "item %d" % number} for number in range(200)]


def serve(connection):
    while connection.recv(1):
        json.loads(json.dumps(DOCUMENT))
        connection.send(b"!")


client, server = socket.socketpair()
threading.Thread(target=serve, args=[server], daemon=True).start()
for line in sys.stdin:
    requests, end = 0, time.monotonic() + float(line)
    while time.monotonic() < end:
        client.send(b"?")
        client.recv(1)
        requests += 1
    print(requests, flush=True)

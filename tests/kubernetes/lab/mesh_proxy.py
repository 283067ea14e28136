"""A mesh's sidecar: accepts on every port of a pod, and only then tries the port that was meant."""

import socket
import threading
from contextlib import suppress

PORT = 15006
SO_ORIGINAL_DST = 80


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def relay(client: socket.socket) -> None:
    port = int.from_bytes(client.getsockopt(socket.SOL_IP, SO_ORIGINAL_DST, 16)[2:4])
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
        threading.Thread(target=pump, args=(client, server)).start()
        pump(server, client)


listener = socket.create_server(("", PORT))
while True:
    threading.Thread(target=relay, args=(listener.accept()[0],)).start()

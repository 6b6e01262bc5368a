"""A SOCKS5 proxy on loopback that records where clients ask to go, and takes them all to one local port."""
import socket

from .chaos import Service

BY_NAME = 3


class Socks(Service):
    def __init__(self, port):
        self.destinations = []
        super().__init__(0, [port])
        self.address = f"127.0.0.1:{self.server_address[1]}"

    def finish_request(self, client, address):
        def read(count):
            return client.recv(count, socket.MSG_WAITALL)
        read(read(2)[1])  # the ways in which it could log in
        client.sendall(bytes([5, 0]))
        form = read(4)[3]
        if form == BY_NAME:
            self.destinations.append(read(read(1)[0]).decode())
        elif form == 1:
            self.destinations.append(socket.inet_ntop(socket.AF_INET, read(4)))
        else:
            self.destinations.append(socket.inet_ntop(socket.AF_INET6, read(16)))
        read(2)  # the port
        client.sendall(bytes([5, 0, 0, 1]) + bytes(6))
        super().finish_request(client, address)

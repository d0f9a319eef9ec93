"""A stand-in for the part of a network card that listens while its machine sleeps. QEMU's cards have none."""

import socket
import threading


class Card:
    def __init__(self, machine, mac):
        self.heard = []
        self._machine = machine
        self._magic = b"\xff" * 6 + bytes.fromhex(mac.replace(":", "")) * 16
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def _listen(self):
        while packet := self._socket.recv(2048):
            if packet == self._magic:
                self._machine.switch_on()
            self.heard.append(packet)

    def close(self):
        self._socket.sendto(b"", ("127.0.0.1", self.port))
        self._thread.join()
        self._socket.close()

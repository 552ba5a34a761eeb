"""Hosts, each a network namespace, on a switch that can drop, delay and watch their frames.

The switch is a thread that moves frames between TAP devices, since many kernels lack netem. Nothing
is attached to the machine's own network, and all of it ends with this process."""

import contextlib
import ctypes
import fcntl
import heapq
import itertools
import os
import select
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import tap

CLONE_NEWNET, TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x40000000, 0x400454CA, 0x2, 0x1000
ETHERNET_HEADER, IPV4, ARP, TCP = 14, b"\x08\x00", b"\x08\x06", 6
FRAMES_A_TURN = 64
MTU = 65000  # so that a watcher sees most messages whole


class Host:
    """Moves the calling thread into a new namespace. `prefix` runs a command there."""

    def __init__(self, name, number):
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
            raise tap.Skip(f"no network namespaces: {os.strerror(ctypes.get_errno())}")
        self.name, self.address = name, f"192.0.2.{number}"
        self.mac = bytes([2, 0, 0, 0, 0, number])
        self.namespace = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.prefix = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{self.namespace}"]
        self.port = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(self.port, TUNSETIFF, struct.pack("16sH22x", b"eth0", IFF_TAP | IFF_NO_PI))
        setup = f"""link set lo up
            link set eth0 address {self.mac.hex(":")} mtu {MTU} up
            address add {self.address}/24 broadcast + dev eth0\n"""
        subprocess.run(["ip", "-batch", "-"], input=setup, text=True, check=True)


@dataclass
class Segment:
    """Of TCP. `port` is the sender's."""

    sender: str
    receiver: str
    port: int
    data: bytes


def checksum(data):
    return (-int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF).to_bytes(2, "big")


def shortened(frame, by):
    """As if its sender had put the last bytes into a later segment."""
    packet = bytearray(frame[ETHERNET_HEADER:-by])
    tcp = (packet[0] & 15) * 4
    packet[2:4] = len(packet).to_bytes(2, "big")
    packet[10:12] = packet[tcp + 16 : tcp + 18] = bytes(2)
    packet[10:12] = checksum(packet[:tcp])
    pseudo_header = packet[12:20] + struct.pack("!HH", TCP, len(packet) - tcp)
    packet[tcp + 16 : tcp + 18] = checksum(pseudo_header + packet[tcp:])
    return frame[:ETHERNET_HEADER] + packet


class Network(threading.Thread):
    """The calling thread, and those that it starts later, become the host "clients".

    Each of `watchers` sees every segment that passes, on the switch's thread. It may shorten
    the segment's data, and one that is left with none is dropped."""

    def __init__(self, names):
        super().__init__(daemon=True)
        self.hosts = {"clients": Host("clients", 1)}
        for number, name in enumerate(names, 2):
            with ThreadPoolExecutor(1) as other_thread:
                self.hosts[name] = other_thread.submit(Host, name, number).result()
        self.by_mac = {host.mac: host for host in self.hosts.values()}
        self.cuts, self.delays, self.watchers = [], [], []
        self.dropped = self.delayed = 0
        self.on_the_way, self.order, self.is_wanted = [], itertools.count(), True
        self.start()

    def close(self):
        self.is_wanted = False
        self.join()
        for host in self.hosts.values():
            os.close(host.port)
            os.close(host.namespace)

    def cut(self, senders, receivers, both_ways=True):
        """Returns what heals it."""
        pairs = set(itertools.product(senders, receivers))
        pairs |= set(itertools.product(receivers, senders) if both_ways else ())
        self.cuts.append(pairs)
        return lambda: self.cuts.remove(pairs)

    def delay(self, name, seconds):
        """Of each frame to or from that host. Returns what ends it."""
        self.delays.append((name, seconds))
        return lambda: self.delays.remove((name, seconds))

    def what_arrives(self, sender, receiver, frame):
        if frame[12:14] != IPV4:
            return frame if frame[12:14] == ARP else None  # so that a cut is silent
        if any((sender.name, receiver.name) in pairs for pairs in list(self.cuts)):
            self.dropped += 1
            return None
        packet = frame[ETHERNET_HEADER:]
        if packet[9] != TCP:
            return frame
        tcp = packet[(packet[0] & 15) * 4 :]
        port, data = int.from_bytes(tcp[:2], "big"), tcp[(tcp[12] >> 4) * 4 :]
        segment = Segment(sender.name, receiver.name, port, data)
        for watch in list(self.watchers) if data else ():
            watch(segment)
        if len(segment.data) == len(data):
            return frame
        return shortened(frame, len(data) - len(segment.data)) if segment.data else None

    def take(self, sender, frame):
        known = self.by_mac.get(frame[:6])
        for receiver in [known] if known else self.hosts.values():
            if receiver is not sender and (left := self.what_arrives(sender, receiver, frame)):
                ends = sender.name, receiver.name
                seconds = sum(each for name, each in list(self.delays) if name in ends)
                self.delayed += seconds > 0
                due = time.monotonic() + seconds
                heapq.heappush(self.on_the_way, (due, next(self.order), receiver.port, left))

    def run(self):
        by_port = {host.port: host for host in self.hosts.values()}
        while self.is_wanted:
            left = self.on_the_way[0][0] - time.monotonic() if self.on_the_way else 1
            for port in select.select(by_port, [], [], min(max(left, 0), 0.05))[0]:
                with contextlib.suppress(BlockingIOError):
                    for _ in range(FRAMES_A_TURN):
                        self.take(by_port[port], os.read(port, 1 << 17))
            while self.on_the_way and self.on_the_way[0][0] <= time.monotonic():
                os.write(*heapq.heappop(self.on_the_way)[2:])

"""Prints the seconds that HyperQueue takes for COUNT tasks that run `true`, all in one job.

Its server listens on every interface, so it runs in a network namespace that has only loopback."""

import fcntl
import importlib
import socket
import struct
import sys
import tempfile
import time

SET_INTERFACE_FLAGS, INTERFACE_IS_UP = 0x8914, 1


def raise_loopback() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this under `unshare --map-root-user --net --uts`")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_IS_UP))
    socket.sethostname("localhost")


def main(count: int, cores: int) -> None:
    raise_loopback()
    hyperqueue = importlib.import_module("hyperqueue")
    worker = hyperqueue.cluster.WorkerConfig(cores)
    with (
        tempfile.TemporaryDirectory() as folder,
        hyperqueue.LocalCluster(folder, worker) as cluster,
    ):
        client = cluster.client()
        for size in 100, count:  # the first warms it up
            job = hyperqueue.Job()
            for _ in range(size):
                job.program(["/bin/true"], stdout=None, stderr=None)
            start = time.perf_counter()
            client.wait_for_jobs([client.submit(job)])
            seconds = time.perf_counter() - start
    print(seconds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Clients that keep their own books, and turn to another coordinator when one does not answer."""

import contextlib
import http.client
import itertools
import json
import time

from cluster import LEASE
from motleyd import ENDED
from traders import Trader

MOST_UNENDED, CALLS_A_TURN = 32, 25


class Customer(Trader):
    def __init__(self, cluster, seed, owner, token):
        super().__init__(cluster.front, f"{seed}-{owner}", owner, token)
        self.addresses = [each.address for each in cluster.coordinators]
        self.daemon, self.repeats, self.calls = True, 0, itertools.count()
        self.asked, self.unended, self.endings = {}, [], {}

    def turn_to_next(self):
        self.addresses.append(self.addresses.pop(0))

    def call_once(self, method, path, body):
        connection = http.client.HTTPConnection(self.addresses[0], timeout=LEASE / 2)
        with (
            contextlib.closing(connection),
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            connection.request(method, path, body, {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            return response.status, response.read()
        return 503, "no answer"

    def call(self, method, path, body=None, refusals=()):
        end, was_repeated = time.monotonic() + 90, False
        if next(self.calls) % CALLS_A_TURN == 0:
            self.turn_to_next()
        while True:
            status, content = self.call_once(method, path, body)
            if status in refusals:
                self.doubts += was_repeated
                return None
            if status == 200:
                return json.loads(content)
            assert status == 503 and time.monotonic() < end, f"{method} {path}: {status} {content}"
            was_repeated, self.repeats = True, self.repeats + 1
            self.turn_to_next()
            time.sleep(0.02)

    def submit(self, key):
        """An output of 100 kB is a file in the shared folder, and travels by itself."""
        dice = self.random
        does = {
            "ms": dice.choice([0, 0, 10, 10, 30, 30, 100, 400]),
            "bytes": dice.choice([0, 0, 100_000]),
        }
        does["bytes"] += does["bytes"] and dice.randrange(1000)
        job = {"kind": "probe", "parameters": does, "budget": dice.choice([None, "50"])}
        job_id = self.call("POST", "/v1/jobs", json.dumps(job | {"idempotency_key": key}))["id"]
        self.jobs.append(job_id)
        self.unended.append(job_id)
        self.asked[job_id] = does

    def look(self, _):
        if self.unended:
            job = self.call("GET", f"/v1/jobs/{self.unended[0]}")
            self.unended.append(self.unended.pop(0))
            if job["state"] in ENDED:
                self.endings[self.unended.pop()] = job

    def step(self, key):
        steps = [self.deposit, self.cancel, self.order, self.order]
        if self.owner == "paula":  # who only sells
            time.sleep(0.3)
        else:
            steps += [self.look] * 12 + [self.submit] * 16 * (len(self.unended) < MOST_UNENDED)
        self.random.choice(steps)(key)
        time.sleep(0.005)

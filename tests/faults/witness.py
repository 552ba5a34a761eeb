"""Evidence that does not rest on the coordinators' word: the results that workers put on the wire,
and what the database's triggers saw."""

import base64
import collections
import json
import pprint
from pathlib import Path

from jobs.rig import cid_of


class Witness:
    def __init__(self, cluster):
        self.cluster = cluster
        self.sent = collections.defaultdict(dict)  # job: {CID of the report: generation}
        cluster.query(Path(__file__).with_suffix(".sql").read_text())
        cluster.network.watchers.append(self.watch)

    def watch(self, segment):
        if b'"outcome":"completed"' not in segment.data:
            return
        try:
            body = json.loads(segment.data[segment.data.index(b'{"node":') :])
        except ValueError:  # it is in several segments, which is rare
            return
        for result in body["batch"]["results"]:
            if result["outcome"] == "completed":
                report = cid_of(base64.b64decode(result["files"]["report"]["data"]))
                self.sent[str(result["job"])][report] = result["generation"]

    def check(self, jobs):
        """Each job was recorded once and paid once, for the run that still had its lease then.
        Returns the counts of what that was checked on."""
        seen = collections.defaultdict(list)
        for what, job_id, generation, transaction in self.cluster.query("TABLE witnessed"):
            seen[what, job_id].append((int(generation), transaction))
        checked = {row[0] for row in self.cluster.query("SELECT id FROM jobs WHERE line ~ 't$'")}
        logs = collections.defaultdict(str)
        for job_id, *words in self.cluster.query("SELECT job, text FROM job_logs ORDER BY number"):
            logs[job_id] += f"\n{'|'.join(words)}"
        counts = collections.Counter(checks=len(checked))
        for job in jobs:
            recorded, released, paid = (
                seen[what, job["id"]] for what in ("recorded", "released", "paid")
            )
            facts = (
                f"{pprint.pformat(job)}\nreleased: {released}\nrecorded: {recorded}\npaid: {paid}"
            )
            facts += logs[job["id"]]
            assert len(recorded) == 1, f"not recorded once: {facts}"
            assert len(set(paid)) <= 1, f"paid twice: {facts}"
            counts["run again"] += len(released) > 1
            if job["state"] != "completed":
                continue
            assert paid, f"not paid: {facts}"
            metered = {generation for generation, _ in seen["metered", job["id"]]}
            if metered <= {paid[0][0]} and job["id"] not in checked:  # or another run took the time
                seconds = sum(line["seconds"] for line in job["receipt"] if line["device"] == "cpu")
                assert 0 < seconds * 1000 <= job["duration_ms"] + 0.001, f"overpaid: {facts}"
            ending, sent = recorded[0][1], self.sent[job["id"]]
            assert paid[0][1] == ending, f"not paid with its result: {facts}"
            if generation := sent.get(job["outputs"]["report"]):
                assert (generation, ending) in released, f"{generation} had no lease: {facts}"
                assert paid[0][0] == generation or job["id"] in checked, f"paid to another: {facts}"
                counts["traced to their lease"] += 1
                counts["late results refused"] += len(set(sent.values()) - {generation, paid[0][0]})
        return counts

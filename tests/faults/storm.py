"""Faults, several at a time, in an order and of lengths that a seed gives."""

import collections
import heapq
import itertools
import random
import signal
import time

from cluster import LEASE


class Storm:
    """Each fault takes its victim, and returns what ends it."""

    def __init__(self, cluster, seed):
        self.cluster, self.network, self.random = cluster, cluster.network, random.Random(seed)
        self.members = cluster.coordinators + cluster.workers
        self.down, self.counts = set(), collections.Counter()

    def kill(self, victim):
        victim.kill()
        self.down.add(victim)

        def revive():
            self.down.remove(victim)
            victim.launch()

        return revive

    def pause(self, victim):
        victim.signal(signal.SIGSTOP)
        return lambda: victim.signal(signal.SIGCONT)

    def isolate(self, victim):
        return self.network.cut([victim.name], self.network.hosts)

    def deafen(self, victim):
        return self.network.cut(self.network.hosts, [victim.name], both_ways=False)

    def mute(self, victim):
        return self.network.cut([victim.name], self.network.hosts, both_ways=False)

    def delay(self, victim):
        longest = 0.6 if victim in self.cluster.workers else 0.04  # a write is many round trips
        return self.network.delay(victim.name, self.random.uniform(0.005, longest))

    def cut_from_database(self, victim):
        return self.network.cut([victim.name], ["database"])

    def lose_database_answers(self, victim):
        return self.network.cut(["database"], [victim.name], both_ways=False)

    def split(self, victim):
        """It and half of the workers are on one side, and the clients on both."""
        workers = self.random.sample(self.cluster.workers, len(self.cluster.workers) // 2)
        side = {each.name for each in [victim, *workers]}
        return self.network.cut(side, set(self.network.hosts) - side - {"clients"})

    def deal(self):
        """Every fault for every kind of victim, and more for workers, whose leases are at stake."""
        cluster = self.cluster
        common = [self.kill, self.pause, self.isolate, self.deafen, self.mute, self.delay]
        own = [self.cut_from_database, self.lose_database_answers, self.split]
        cards = [(fault, cluster.workers) for fault in common + [self.pause, self.isolate] * 4]
        cards += [(fault, cluster.coordinators) for fault in common + own + [self.kill]]
        cards += [(each, [cluster.database]) for each in (self.kill, self.pause, self.isolate)]
        cards.append((self.delay, [cluster.database]))
        self.random.shuffle(cards)
        return cards

    def plan(self):
        """A heap of (time, order, what to do). A victim has one fault at a time."""
        events, free_at, now = [], collections.defaultdict(float), 1
        order, endings = itertools.count(), {}

        def begin(fault, victim):
            self.counts[fault.__name__] += 1
            endings[victim] = fault(victim)

        for fault, victims in self.deal():
            now = max(now + self.random.uniform(0.2, 2), min(free_at[each] for each in victims))
            victim = self.random.choice([each for each in victims if free_at[each] <= now])
            leases = (2, 3.5) if victims is self.cluster.workers else (1.1, 1.8)
            leases = (0, 1.2) if fault == self.kill else leases
            free_at[victim] = now + LEASE * self.random.uniform(*leases)
            events.append((now, next(order), lambda f=fault, v=victim: begin(f, v)))
            events.append((free_at[victim], next(order), lambda v=victim: endings.pop(v)()))
        heapq.heapify(events)
        return events

    def supervise(self):
        """A coordinator that cannot reach its store at the start ends, and is started again, as a
        service manager would. No daemon may end for any other reason."""
        for member in self.members:
            if member not in self.down and (status := member.process.poll()) is not None:
                last = member.log_file.read_text().splitlines()[-1]
                assert status > 0 and "the store" in last, f"{member.name}: status {status}: {last}"
                member.launch()

    def rage(self):
        events, start = self.plan(), time.monotonic()
        while events:
            self.supervise()
            if time.monotonic() - start < events[0][0]:
                time.sleep(0.02)
            else:
                heapq.heappop(events)[2]()

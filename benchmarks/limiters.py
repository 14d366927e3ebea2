"""The three common kinds of server-side rate limiter.

Each allows `rate` units per second over `window_seconds`. `try_acquire` returns 0 if it accepts
the request, and otherwise the seconds until it would.
"""

from collections import deque


class TokenBucket:
    def __init__(self, rate, window_seconds=1.0):
        self.rate = rate
        self.window_seconds = window_seconds
        self.available = rate * window_seconds
        self.last_refill_time = None

    def try_acquire(self, now, amount=1):
        if self.last_refill_time is not None:
            refill = (now - self.last_refill_time) * self.rate
            self.available = min(self.rate * self.window_seconds, self.available + refill)
        self.last_refill_time = now
        if self.available < amount:
            return (amount - self.available) / self.rate
        self.available -= amount
        return 0


class FixedWindow:
    def __init__(self, rate, window_seconds=1.0):
        self.rate = rate
        self.window_seconds = window_seconds
        self.window_index = None
        self.used = 0

    def try_acquire(self, now, amount=1):
        if now // self.window_seconds != self.window_index:
            self.window_index = now // self.window_seconds
            self.used = 0
        if self.used + amount > self.rate * self.window_seconds:
            return self.window_seconds - now % self.window_seconds
        self.used += amount
        return 0


class SlidingWindow:
    def __init__(self, rate, window_seconds=1.0):
        self.rate = rate
        self.window_seconds = window_seconds
        self.accepted = deque()  # (time, amount)
        self.used = 0

    def try_acquire(self, now, amount=1):
        while self.accepted and self.accepted[0][0] <= now - self.window_seconds:
            self.used -= self.accepted.popleft()[1]
        if self.used + amount > self.rate * self.window_seconds:
            return self.accepted[0][0] + self.window_seconds - now
        self.accepted.append((now, amount))
        self.used += amount
        return 0


LIMITERS = {"bucket": TokenBucket, "fixed": FixedWindow, "sliding": SlidingWindow}

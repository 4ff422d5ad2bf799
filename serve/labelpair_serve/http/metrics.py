"""What the server counts for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_TOKENS = tuple(2**power for power in range(5, 16))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "labelpair_requests",
            "Status 499 means that the client left.",
            ["route", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "labelpair_request_seconds",
            "From arrival to reply.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.batch_tokens = Histogram(
            "labelpair_batch_tokens", "Tokens in each batch.", buckets=_TOKENS, registry=registry
        )
        self.queue = Gauge("labelpair_queue_requests", "Requests that wait or run.", registry=registry)

"""Counts what the engine does, over every model that the server has had."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from kcpp.engine.values import Event, Finished, FinishReason

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 150, 600)


class Tally:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.last_finished: Finished | None = None
        self._running: set[int] = set()
        running = Gauge("kcpp_replies_running", "Replies that have joined the batch and not ended.", registry=registry)
        running.set_function(self._running.__len__)
        self._replies = Counter("kcpp_replies", "Replies that have ended.", ["reason"], registry=registry)
        for reason in FinishReason:
            self._replies.labels(reason.name.lower())
        self._tokens = {
            name: Counter(f"kcpp_{name}", meaning, registry=registry)
            for name, meaning in {
                "prompt_tokens": "Tokens in the prompts of ended replies.",
                "reused_tokens": "Prompt tokens that came from the cache.",
                "read_tokens": "Prompt tokens that were read.",
                "generated_tokens": "Tokens that were written.",
                "drafted_tokens": "Tokens that were guessed ahead and checked.",
                "accepted_drafts": "Drafted tokens that were right.",
            }.items()
        }
        self._seconds = {
            name: Histogram(f"kcpp_{name}", meaning, buckets=_SECONDS, registry=registry)
            for name, meaning in {
                "queue_seconds": "A reply's wait for a place in the batch.",
                "prompt_seconds": "The time to read a reply's prompt.",
                "generation_seconds": "The time to write a reply.",
            }.items()
        }
        self.responses = Counter("kcpp_http_responses", "Answers begun.", ["route", "status"], registry=registry)

    def happened(self, request_id: int, event: Event) -> None:
        if not isinstance(event, Finished):
            self._running.add(request_id)
            return
        self._running.discard(request_id)
        self.last_finished = event
        self._replies.labels(event.reason.name.lower()).inc()
        for name, counter in self._tokens.items():
            counter.inc(getattr(event.usage, name))
        for name, histogram in self._seconds.items():
            histogram.observe(getattr(event.usage, name))

"""What a worker does when it is asked to open an embedding model or a reranker."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from kcpp.engine import wire
from kcpp.engine.embedding_values import EmbedRequest
from kcpp.engine.native_embedder import NativeEmbedder

# Each call holds a thread while it waits, and only calls that have one can share a pass.
_MOST_CALLS = 128


def serve_embedder(opening: wire.Call, calls: Iterator[wire.Call], send: Callable[[wire.Answer], None]) -> None:
    opened = wire.answer_to(opening, lambda: NativeEmbedder(*opening.arguments))
    if opened.error:
        send(opened)
        return
    embedder: NativeEmbedder = opened.value
    wanted: set[int] = set()

    def embed(call: wire.Call, request: EmbedRequest) -> None:
        send(wire.answer_to(call, lambda: embedder.embed(request, lambda _: call.call_id in wanted)))
        wanted.discard(call.call_id)

    send(wire.Answer(opening.call_id, embedder.info))
    with ThreadPoolExecutor(_MOST_CALLS) as threads:
        for call in calls:
            if call.method == "cancel":
                wanted.discard(call.arguments[0])
            elif call.method == wire.PULSE:
                send(wire.Answer(call.call_id, embedder.pulse()))
            else:
                wanted.add(call.call_id)
                threads.submit(embed, call, *call.arguments)
        wanted.clear()
    embedder.close()

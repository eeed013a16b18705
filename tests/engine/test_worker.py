import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from kcpp.engine import wire
from kcpp.engine.worker import Dispatcher


def test_a_cancel_neither_waits_for_a_slow_submit_nor_is_lost_by_overtaking_it():
    happened, may_finish = [], threading.Event()
    model = mock.Mock(
        submit=lambda request_id, _request: may_finish.wait(30) and happened.append(("submitted", request_id)),
        cancel=lambda request_id: happened.append(("cancelled", request_id)),
    )
    with ThreadPoolExecutor(1) as threads:
        dispatcher = Dispatcher(model, mock.Mock(), threads)
        dispatcher.dispatch(wire.Call(10, "submit", (2, None)))
        dispatcher.dispatch(wire.Call(11, "cancel", (1,)))
        dispatcher.dispatch(wire.Call(12, "cancel", (2,)))
        may_finish.set()
    assert happened[0] == ("cancelled", 1)
    assert happened[-2:] == [("submitted", 2), ("cancelled", 2)]

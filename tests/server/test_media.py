"""An image that an agent cannot take out of its history becomes a note, in every dialect."""

import pytest

from tests.support.conversations import WEATHER, WEATHER_FUNCTION, WEATHER_TOOL, said

NOTE = "[Left out: this server cannot show images to the model, only text.]"
SCRIPT = "[[seen]]"
AS_URL = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
AS_BLOCK = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
AS_INPUT = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}


BODIES = [
    ("/v1/chat/completions", AS_URL, lambda parts: {"messages": [*said("Look"), {"role": "tool", "content": parts}]}),
    ("/v1/chat/completions", AS_URL, lambda parts: {"messages": said(parts), "tools": [WEATHER_TOOL]}),
    ("/v1/messages", AS_BLOCK, lambda parts: {"messages": said([{"type": "tool_result", "content": parts}])}),
    (
        "/v1/messages",
        AS_BLOCK,
        lambda parts: {"messages": said(parts), "tools": [{"name": "get_weather", "input_schema": WEATHER}]},
    ),
    ("/v1/responses", AS_INPUT, lambda parts: {"input": ["Look", {"type": "function_call_output", "output": parts}]}),
    ("/v1/responses", AS_INPUT, lambda parts: {"input": said(parts), "tools": [WEATHER_FUNCTION]}),
]


def prompt_tokens(server, route, body):
    response = server.post(route, body | {"stream": False})
    assert (response.status_code, '"seen"' in response.text) == (200, True), response.text
    timings = response.json()["timings"]
    return timings["cache_n"] + timings["prompt_n"]


@pytest.mark.parametrize(("route", "image", "body_with"), BODIES)
def test_the_model_reads_a_note_in_an_images_place(instant_server, route, image, body_with):
    counts = [prompt_tokens(instant_server, route, body_with([SCRIPT, part])) for part in (image, NOTE)]
    assert counts[0] == counts[1]


def test_so_it_does_for_ollamas_list_of_images(instant_server):
    results = [{"content": SCRIPT, "images": ["AAAA"]}, {"content": f"{SCRIPT}\n{NOTE}"}]
    bodies = [{"messages": [*said("Look"), {"role": "tool"} | result]} for result in results]
    assert len({prompt_tokens(instant_server, "/api/chat", body) for body in bodies}) == 1


def test_the_note_stands_where_the_image_stood(instant_server):
    body = {"messages": [*said("Look"), {"role": "tool", "content": ["before", AS_URL, "after"]}]}
    assert f"before\n{NOTE}\nafter" in instant_server.post("/api/extra/tokencount", body).json()["prompt"]

"""Images and audio in every dialect. The scripted model's reply depends on each of their cells, and on its place."""

import contextlib

import pytest

from tests.support.clients import anthropic_client, ollama_client, openai_client
from tests.support.conversations import WEATHER, WEATHER_FUNCTION, WEATHER_TOOL, said
from tests.support.media_files import data_url, encoded, noise, tone, wav
from tests.support.scripted import scripted_model
from tests.support.servers import Server
from tests.support.tiny_projectors import projector_of_width, tiny_media_model

CAT, DOG, BELL = noise(1), noise(2), wav(tone(440))
PICTURE_TOKENS, SOUND_TOKENS = 26, 24
GREEDY = {"temperature": 0, "max_tokens": 12}
NOTE = "[Left out: this server cannot show images to this model.]"
SCRIPT = "[[seen]]"


def text(words):
    return {"type": "text", "text": words}


def as_url(file):
    return {"type": "image_url", "image_url": {"url": data_url(file)}}


def as_block(file):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": encoded(file)}}


def as_input(file):
    return {"type": "input_image", "image_url": data_url(file)}


def as_audio(file):
    return {"type": "input_audio", "input_audio": {"data": encoded(file), "format": "wav"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeing")
    projector_of_width(folder / "mmproj-scripted.gguf", 64)
    with contextlib.closing(Server(scripted_model(folder, microseconds_per_token=0), "--debugmode")) as running:
        yield running


def chat(server, *parts):
    return openai_client(server).chat.completions.create(model="", messages=said(list(parts)), **GREEDY)


def reply(server, *parts):
    return chat(server, *parts).choices[0].message.content


def test_the_reply_depends_on_which_picture_stands_where(server):
    orders = [(text("A"), as_url(CAT), text("B")), (text("A"), as_url(DOG), text("B")), (as_url(CAT), text("AB"))]
    assert len({reply(server, *parts) for parts in orders}) == len(orders)
    plain = chat(server, text("AB")).usage.prompt_tokens
    both = chat(server, text("A"), as_url(CAT), as_audio(BELL), text("B")).usage.prompt_tokens
    assert both == plain + PICTURE_TOKENS + SOUND_TOKENS


def test_every_dialect_gives_the_model_the_same_chat(server):
    expected = reply(server, as_url(CAT), text("What is it?"))
    messages = said([as_block(CAT), text("What is it?")])
    answer = anthropic_client(server).messages.create(model="", messages=messages, max_tokens=12, extra_body=GREEDY)
    assert answer.content[0].text == expected
    parts = [as_input(CAT), {"type": "input_text", "text": "What is it?"}]
    response = openai_client(server).responses.create(model="", input=said(parts), temperature=0, max_output_tokens=12)
    assert response.output_text == expected
    ollama, options = ollama_client(server), {"temperature": 0, "num_predict": 12}
    messages = [{"role": "user", "content": "What is it?", "images": [CAT]}]
    assert ollama.chat("scripted", messages, options=options).message.content == expected
    assert ollama.generate("scripted", "What is it?", images=[CAT], options=options).response == expected


def test_the_same_pixels_in_another_file_are_found_in_the_cache(server):
    first = chat(server, as_url(noise(3)), text("What is it?"))
    again = chat(server, as_url(noise(3, kind="BMP")), text("What is it?"))
    assert again.usage.prompt_tokens_details.cached_tokens == first.usage.prompt_tokens - 1


def test_a_stored_response_keeps_its_picture(server):
    client = openai_client(server)
    first = client.responses.create(model="", input=said([as_input(noise(4))]), max_output_tokens=4)
    second = client.responses.create(model="", input="And?", previous_response_id=first.id, max_output_tokens=4)
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.input_tokens > PICTURE_TOKENS


def test_kobolds_files_go_to_their_markers_or_after_the_memory(server):
    def written(prompt, **fields):
        return server.generate(prompt, temperature=0, max_length=12, **fields)["text"]

    files = {"images": [encoded(CAT), data_url(DOG)]}
    marker = "<__media__>"
    expected = written("Story", memory="Notes", **files)
    assert written(f"Notes{marker * 2}Story", **files) == written("Notes[img-0][img-1]Story", **files) == expected
    assert expected not in (written("Notes[img-1][img-0]Story", **files), written("Story", memory="Notes"))
    assert written("A[img-2]B", audio=[encoded(BELL)], **files) == written(
        "[img][img]A[img]B", audio=[encoded(BELL)], **files
    )


def test_counting_tokens_includes_them_and_shows_none_of_their_data(server):
    counted = server.post("/api/extra/tokencount", {"messages": said([text("A"), as_url(CAT)])}).json()
    assert "A[image]<|im_end|>" in counted["prompt"]
    assert counted["value"] == chat(server, text("A"), as_url(CAT)).usage.prompt_tokens
    messages = said([text("A"), as_block(CAT)])
    assert anthropic_client(server).messages.count_tokens(model="", messages=messages).input_tokens == counted["value"]
    assert "A[image]" in server.output()
    assert encoded(CAT)[:40] not in server.output()


def test_the_info_routes_say_what_the_model_takes(server, instant_server):
    for each, takes in ((server, True), (instant_server, False)):
        version = each.get("/api/extra/version").json()
        assert (version["vision"], version["audio"]) == (takes, takes)
        assert each.get("/props").json()["modalities"] == {"vision": takes, "audio": takes}
        assert ("vision" in each.post("/api/show", {}).json()["capabilities"]) == takes
        assert ("image" in each.get("/v1/models").json()["data"][0]["architecture"]["input_modalities"]) == takes


def test_a_sound_reaches_llama_cpp_and_is_cached(tmp_path):
    model, _ = tiny_media_model("ultravox", tmp_path)
    with contextlib.closing(Server(model, "--threads", 1, scripted=False)) as hearing:
        plain = chat(hearing, text("What is it?")).usage
        first, again = (chat(hearing, as_audio(BELL), text("What is it?")).usage for _ in range(2))
    assert first.prompt_tokens >= plain.prompt_tokens + 187  # what a real Ultravox makes of up to 30 s
    assert again.prompt_tokens_details.cached_tokens == first.prompt_tokens - 1


def refusal(server, route, body):
    response = server.post(route, body)
    assert response.status_code == 400, response.text
    return response.text


def test_no_url_is_fetched_and_no_path_is_read(server, tmp_path):
    (path := tmp_path / "cat.png").write_bytes(CAT)
    for address in (f"{server.url}/icon.svg", path.as_uri(), str(path), "cat.png", "~/cat.png"):
        for route, body in (
            ("/v1/chat/completions", {"messages": said([{"type": "image_url", "image_url": {"url": address}}])}),
            ("/v1/messages", {"messages": said([{"type": "image", "source": {"type": "url", "url": address}}])}),
            ("/v1/responses", {"input": said([{"type": "input_image", "image_url": address}])}),
            ("/api/chat", {"messages": [{"role": "user", "images": [address]}]}),
            ("/api/v1/generate", {"prompt": "", "images": [address]}),
        ):
            assert "fetches no URL and reads no path" in refusal(server, route, body)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (as_url(b"%PDF-1.7"), "neither an image (JPEG"),
        (as_url(CAT[:200]), "attachment 2: the image is damaged"),
        ({"type": "image_url", "image_url": "data:image/png;base64,!!!!"}, "not valid base64"),
        ({"type": "image_url", "image_url": 5}, "holds no data"),
        ({"type": "input_image", "file_id": "file-1"}, "holds no data"),
        ({"type": "video_url", "video_url": data_url(CAT)}, "videos are not supported"),
    ],
)
def test_a_bad_file_gets_its_cause(server, part, cause):
    assert cause in refusal(server, "/v1/chat/completions", {"messages": said([as_url(DOG), part])})


def test_a_jpeg_is_not_taken_for_a_path_however_its_base64_is_written(server):
    digits = encoded(noise(5, kind="JPEG"))
    assert digits.startswith("/9j/")
    spellings = (digits, digits.rstrip("=").translate(str.maketrans("+/", "-_")), f"{digits[:76]}\r\n{digits[76:]}\n")
    assert len({server.generate("Hi", images=[each], temperature=0, max_length=8)["text"] for each in spellings}) == 1


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/v1/chat/completions", {"messages": said([as_url(CAT)])}),
        ("/v1/chat/completions", {"messages": said([as_audio(BELL)])}),
        ("/v1/messages", {"messages": said([as_block(CAT)])}),
        ("/v1/responses", {"input": said([as_input(CAT)])}),
        ("/api/chat", {"messages": [{"role": "user", "images": [encoded(CAT)]}]}),
        ("/api/generate", {"prompt": "Hi", "images": [encoded(CAT)]}),
        ("/api/v1/generate", {"prompt": "Hi", "audio": [encoded(BELL)]}),
    ],
)
def test_a_model_that_reads_only_text_refuses_them(instant_server, route, body):
    assert "--mmproj" in refusal(instant_server, route, body)


AGENTS = [
    ("/v1/chat/completions", as_url, lambda parts: {"messages": [*said("Look"), {"role": "tool", "content": parts}]}),
    ("/v1/chat/completions", as_url, lambda parts: {"messages": said(parts), "tools": [WEATHER_TOOL]}),
    ("/v1/messages", as_block, lambda parts: {"messages": said([{"type": "tool_result", "content": parts}])}),
    (
        "/v1/messages",
        as_block,
        lambda parts: {"messages": said(parts), "tools": [{"name": "get_weather", "input_schema": WEATHER}]},
    ),
    ("/v1/responses", as_input, lambda parts: {"input": ["Look", {"type": "function_call_output", "output": parts}]}),
    ("/v1/responses", as_input, lambda parts: {"input": said(parts), "tools": [WEATHER_FUNCTION]}),
]


def prompt_tokens(server, route, body):
    response = server.post(route, body | {"stream": False})
    assert (response.status_code, '"seen"' in response.text) == (200, True), response.text
    timings = response.json()["timings"]
    return timings["cache_n"] + timings["prompt_n"]


@pytest.mark.parametrize(("route", "image", "body_with"), AGENTS)
def test_an_agents_image_is_seen_or_else_becomes_a_note(server, instant_server, route, image, body_with):
    plain, seen = (prompt_tokens(server, route, body_with([SCRIPT, *more])) for more in ([], [image(CAT)]))
    assert seen == plain + PICTURE_TOKENS
    counts = [prompt_tokens(instant_server, route, body_with([SCRIPT, part])) for part in (image(CAT), NOTE)]
    assert counts[0] == counts[1]


def test_so_it_is_with_ollamas_list_of_images(server, instant_server):
    results = [{"content": SCRIPT, "images": [encoded(CAT)]}, {"content": SCRIPT}, {"content": f"{NOTE}\n{SCRIPT}"}]
    seen, plain, noted = ({"messages": [*said("Look"), {"role": "tool"} | result]} for result in results)
    assert prompt_tokens(server, "/api/chat", seen) == prompt_tokens(server, "/api/chat", plain) + PICTURE_TOKENS
    assert prompt_tokens(instant_server, "/api/chat", seen) == prompt_tokens(instant_server, "/api/chat", noted)


def test_a_note_stands_where_the_file_stood(instant_server):
    parts = ["before", as_url(CAT), "between", {"type": "file", "file": {}}]
    body = {"messages": [*said("Look"), {"role": "tool", "content": parts}]}
    prompt = instant_server.post("/api/extra/tokencount", body).json()["prompt"]
    assert f"before\n{NOTE}\nbetween\n[Left out: files are not supported" in prompt

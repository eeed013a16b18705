"""Each limit of docs/limits.md: a large input within it is served, and one past it is refused at little cost."""

import io
import json
import struct
import zipfile
import zlib

import pytest

from tests.support.conversations import said
from tests.support.media_files import RATE, encoded, noise, silent_mp3, tone, wav
from tests.support.tiny_projectors import tiny_media_model

GENERATE, CHAT, IMPORT = "/api/v1/generate", "/v1/chat/completions", "/app/import?name=a.json"


def reply(**fields):
    return GENERATE, {"prompt": "Once", "max_length": 1} | fields


def chat(**fields):
    return CHAT, {"messages": said("Hi"), "max_tokens": 1} | fields


def raw(value):
    return GENERATE, b'{"prompt": "Once", "max_length": 1, "unknown": ' + value + b"}"


def called_with(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return chat(messages=[*said("Hi"), {"role": "assistant", "tool_calls": [call]}, *said("And?")])


def nested(depth, key="items"):
    return json.loads(f'{{"{key}":' * depth + "{}" + "}" * depth)


def wide(members):
    return {f"k{number}": {} for number in range(members)}


def schema_of(members):
    return {"type": "object", "properties": wide(members), "required": list(wide(members))}


def png_that_claims(width, height):
    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    return noise(1)[:12] + header + struct.pack(">I", zlib.crc32(header)) + noise(1)[33:]


def zip_of_zeros(megabytes):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("card.json", bytes(megabytes << 20))
    return file.getvalue()


WITHIN = {
    "body": lambda: raw(b'"' + b"a" * (31 << 20) + b'"'),
    "nesting": lambda: raw(b"[" * 199 + b"]" * 199),
    "values": lambda: raw(b"[" + b"[]," * 1_900_000 + b"0]"),
    "prompt": lambda: reply(prompt="word " * 1_000_000, max_context_length=64),
    "messages": lambda: chat(messages=said("Hi") * 10_001, max_context_length=256),
    "stops": lambda: reply(stop=[f"stop number {number}" for number in range(4096)]),
    "bans": lambda: reply(banned_tokens=[f"phrase number {number}" for number in range(100_000)]),
    "grammar": lambda: reply(grammar="root ::= " + "|".join(f'"word {number}"' for number in range(10_000))),
    "schema": lambda: reply(json_schema=schema_of(1000)),
    "arguments": lambda: called_with(json.dumps(wide(100))),
    "prediction": lambda: reply(prediction="1" * (30 << 20)),
    "pixels": lambda: reply(images=[encoded(noise(1, 2000, 1500, "JPEG"))]),
    "import": lambda: ("/app/import?name=a.txt", b"A line of the story.\n" * 500_000),
}
PAST = {
    "body": (lambda: raw(b'"' + b"a" * (32 << 20) + b'"'), "larger than the 32 MB"),
    "nesting": (lambda: raw(b"[" * 1_000_000), "more than 200 levels"),
    "values": (lambda: raw(b"[" + b"[]," * 10_000_000 + b"0]"), "more than 4,000,000 values"),
    "keys": (lambda: raw(json.dumps(wide(1_000_001)).encode()), "more than 1,000,000 keys"),
    "bad entries": (lambda: reply(stop=[[]] * 1_000_000), "stop"),
    "prompt": (lambda: reply(prompt="word " * 1_000_000, context_overflow="error"), "maximum context length"),
    "replies": (lambda: ("/v1/completions", {"prompt": ["a"] * 257}), "more than 256 replies"),
    "copies": (lambda: ("/v1/completions", {"prompt": ["a"] * 256, "memory": "m" * (8 << 20)}), "--maxrequestsize"),
    "many stops": (lambda: reply(stop=["a"] * 4097), "at most 4096"),
    "stops": (lambda: reply(stop=["a" * 250_001]), "at most 250,000 characters"),
    "breakers": (lambda: reply(dry_multiplier=1, dry_sequence_breakers=[f"b{n}" for n in range(257)]), "256"),
    "a breaker": (lambda: reply(dry_multiplier=1, dry_sequence_breakers=["b" * 257]), "256"),
    "a ban": (lambda: reply(banned_tokens=["a" * 16_385]), "16384"),
    "bans": (lambda: reply(banned_tokens=["a"] * 1_000_001), "1000000"),
    "a pattern": (lambda: reply(banned_tokens=[{"pattern": "((a{1000}){1000}){1000}"}]), "10000 steps"),
    "grammar": (lambda: reply(grammar='root ::= "' + "a" * (1 << 20) + '"'), "grammar"),
    "repeats": (lambda: reply(grammar='root ::= (("a"{2000}){2000}){2000}'), "grammar"),
    "groups": (lambda: reply(grammar="root ::= " + "(" * 100_000), "128"),
    "schema depth": (lambda: reply(json_schema=nested(129)), "at most 128 deep"),
    "schema width": (lambda: reply(json_schema=schema_of(2001)), "2000 members"),
    "optional": (lambda: reply(json_schema={"type": "object", "properties": wide(257)}), "256"),
    "enum": (lambda: reply(json_schema={"enum": list(range(10_001))}), "10000"),
    "triggers": (
        lambda: reply(grammar='root ::= "a"', grammar_triggers=[f"w{n}" for n in range(65)]),
        "64",
    ),
    "argument depth": (lambda: called_with("[" * 1_000_000 + '"\\u0041"' + "]" * 1_000_000), "200 levels"),
    "argument width": (lambda: called_with(json.dumps(wide(500_000))), "20000 members"),
    "variables": (lambda: chat(chat_template_kwargs={"a": wide(500_000)}), "20000 members"),
    "tools": (
        lambda: chat(tools=[{"type": "function", "function": {"name": "f", "parameters": wide(10**5)}}]),
        "20000",
    ),
    "pixels": (lambda: reply(images=[encoded(png_that_claims(9000, 9000))]), "--visionmaxmegapixels"),
    "embeddings": (lambda: ("/v1/embeddings", {"input": ["a"] * 32_769}), "send fewer"),
    "import nesting": (lambda: (IMPORT, b"[" * 1_000_000), "nested too deeply"),
    "import": (lambda: (IMPORT, zip_of_zeros(257)), "larger than 256 MB"),
}


def send(server, route, body):
    return server.post(route, data=body if isinstance(body, bytes) else json.dumps(body))


@pytest.mark.parametrize("name", WITHIN)
def test_a_large_input_is_served(server, name):
    request = WITHIN[name]()
    with server.within(cpu_seconds=20):
        response = send(server, *request)
    assert response.status_code == 200, response.text
    assert '"error"' not in response.text[:2000]


@pytest.mark.parametrize("name", PAST)
def test_one_past_its_limit_is_refused_with_the_cause(server, name):
    make, cause = PAST[name]
    request = make()
    with server.within(cpu_seconds=10):
        response = send(server, *request)
    assert (response.status_code in (400, 413), cause in response.text) == (True, True), response.text[:300]
    assert server.generate("[[served]]")["text"] == "served"


def test_an_import_that_needs_more_memory_than_there_is_changes_nothing(start_capped_server):
    server = start_capped_server()
    assert "more memory than is free" in send(server, IMPORT, b"[" + b"[]," * 20_000_000 + b"0]").text
    assert server.get("/app/stories").json() == {"stories": []}


def test_a_long_sound_is_refused_before_it_is_decoded(start_capped_server, tmp_path):
    server = start_capped_server(model=tiny_media_model("ultravox", tmp_path)[0])
    assert send(server, *reply(audio=[encoded(wav(tone(440, 60 * RATE)))])).status_code == 200
    with server.within(cpu_seconds=10):
        assert "--audiomaxseconds" in send(server, *reply(audio=[encoded(silent_mp3(5000))])).text


def test_the_queue_has_an_end(start_scripted_server):
    server = start_scripted_server("--parallelrequests", 1)
    body = {"prompt": "Once", "max_length": 8000}
    taken = [server.post("/api/extra/generate/stream", body, stream=True) for _ in range(257)]
    refused = server.post(GENERATE, body)
    assert ({each.status_code for each in taken}, refused.status_code) == ({200}, 503)
    assert "--multiuser" in refused.text
    for each in taken:
        each.close()

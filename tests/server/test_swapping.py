"""Swapping by the admin routes and by a request's model, unloading, and what /health and /metrics say of it."""

import contextlib
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import gguf
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.scripted import scripted_model
from tests.support.servers import Server, events_of, wait_until

ENDLESS = {"prompt": "Once", "max_length": 8000}
FILES = ["Small.KCPPS", "a.gguf", "b.gguf", "bad.kcpps", "base.kcppt", "more/c.gguf", "unloadable.kcpps"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scripted_file):
    folder = tmp_path_factory.mktemp("outer") / "models"
    (folder / "more" / "deeper").mkdir(parents=True)
    for name in ("a.gguf", "b.gguf", "more/c.gguf", "more/deeper/d.gguf", ".hidden.gguf", "../outside.gguf", "x.txt"):
        shutil.copy(scripted_file, folder / name)
    small = {"model_param": "b.gguf", "contextsize": 512, "password": "late", "cli": True, "genlimit": 3}
    (folder / "Small.KCPPS").write_text(json.dumps(small | {"onready": f"touch {folder}/ran"}))
    (folder / "base.kcppt").write_text('{"contextsize": 1024, "gendefaults": {"stop": ["c"]}}')
    (folder / "bad.kcpps").write_text('{"model": "gone.gguf"}')
    (folder / "unloadable.kcpps").write_text('{"model": "b.gguf", "contextsize": 4096, "poolsize": 256}')
    return folder


@pytest.fixture(scope="module")
def shared_router(scripted_file, folder):
    with contextlib.closing(Server(scripted_file, "-c", 9000, "--routermode", "--admindir", folder)) as server:
        yield server


@pytest.fixture
def router(shared_router):
    assert shared_router.generate("[[ready]]", model="initial_model")["text"] == "ready"
    return shared_router


def swap(server, name, **fields):
    return server.post("/api/admin/reload_config", {"filename": name, **fields})


def served(server):
    name = server.get("/api/v1/model").json()["result"].removeprefix("koboldcpp/")
    return name, server.get("/api/extra/true_max_context_length").json()["value"]


def health(server):
    return server.get("/health").json()["model"]


def workers(server):
    return psutil.Process(server.process.pid).children()


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def complete(server, model):
    return server.post("/v1/completions", {"model": model, "prompt": "[[abcdef]]"})


def sent(server, path, body):
    """The connection of a request, of whose answer nothing is read."""
    url, data, client = urlsplit(server.url), json.dumps(body), socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect((url.hostname, url.port))
    client.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode())
    return client


def test_the_names_on_offer(router):
    names = [*FILES, "initial_model", "unload_model"]
    assert router.get("/api/admin/list_options").json() == names
    assert [each["id"] for each in router.get("/v1/models").json()["data"]] == ["koboldcpp/scripted", *names]


def test_no_name_leaves_the_folder(router, folder):
    outside = ["../outside.gguf", "more/../../outside.gguf", "..\\outside.gguf", str(folder.parent / "outside.gguf")]
    for name in [*outside, str(folder / "a.gguf"), "more/deeper/d.gguf", ".hidden.gguf", "a\0.gguf", "hf:a/b/c.gguf"]:
        assert swap(router, name).status_code == 400
        assert swap(router, "a.gguf", overrideconfig=name).status_code == 400
        assert complete(router, name).status_code == 404
    assert (served(router), health(router)) == (("scripted", 9000), "loaded")


def test_a_swap_lets_the_running_reply_finish_and_later_requests_wait_for_it(router):
    script = "word " * 60
    events = events_of(router.post("/api/extra/generate/stream", {"prompt": f"[[{script}]]"}, stream=True))
    first = next(events)
    (worker,) = workers(router)
    worker.suspend()
    answer, status = swap(router, "more/c.gguf").json(), health(router)
    worker.resume()
    assert (answer, status) == ({"success": True}, "loading")
    assert complete(router, "any").json()["model"] == "koboldcpp/c"
    assert "".join(event["token"] for event in (first, *events)) == script
    assert (served(router), len(workers(router))) == (("c", 9000), 1)


def test_a_config_lies_over_its_base_and_changes_nothing_of_the_server(router, folder):
    assert swap(router, "Small.KCPPS", baseconfig="base.kcppt", wait=True).json() == {"success": True}
    assert served(router) == ("b", 512)
    assert [router.generate(f"[[{text}]]")["text"] for text in ("abcdef", "uvwxyz")] == ["ab", "uvw"]
    wait_until(lambda: "`onready` command, which is not run" in router.output())
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "cause", "keeps_its_process"),
    [("bad.kcpps", "gone.gguf does not exist", True), ("unloadable.kcpps", "--poolsize", False)],
)
def test_a_failed_swap_leaves_the_old_model_serving(router, name, cause, keeps_its_process):
    before = workers(router)
    response = swap(router, name, wait=True)
    assert (response.status_code, cause in response.text) == (503, True)
    assert (served(router), health(router)) == (("scripted", 9000), "loaded")
    assert (workers(router) == before) == keeps_its_process
    assert router.generate("[[still here]]")["text"] == "still here"


def test_each_request_gets_the_model_that_it_names(router):
    names = ["a.gguf", "b.gguf:latest", "a.gguf", "bad.kcpps", "b.gguf"]
    with ThreadPoolExecutor(len(names)) as clients:
        answers = [each.json().get("model") for each in clients.map(lambda name: complete(router, name), names)]
    assert answers == ["koboldcpp/a", "koboldcpp/b", "koboldcpp/a", None, "koboldcpp/b"]


def test_a_client_that_leaves_while_it_waits_calls_its_swap_off(router):
    before, seen = workers(router), len(router.output())
    with router.post("/api/extra/generate/stream", ENDLESS, stream=True):
        with sent(router, "/v1/completions", {"model": "a.gguf", "prompt": "Hi"}):
            wait_until(lambda: "Swapping to a.gguf once" in router.output()[seen:])
        assert router.post("/api/extra/tokencount", {"prompt": "Hi"}).ok
    assert (complete(router, "any").json()["model"], workers(router)) == ("koboldcpp/scripted", before)


def test_an_id_that_a_client_saw_earlier_brings_its_model_back(router):
    names = ["a.gguf", "koboldcpp/scripted", "koboldcpp/a:latest", "koboldcpp/never-loaded"]
    answers = [complete(router, name).json()["model"].removeprefix("koboldcpp/") for name in names]
    assert answers == ["a", "scripted", "a", "a"]


@pytest.mark.parametrize(("seconds", "still_open"), [(600, 1), (1, 0)])
def test_a_client_that_stops_reading_holds_up_no_swap_and_is_cut_off(
    start_scripted_server, tmp_path, seconds, still_open
):
    model = scripted_model(tmp_path, microseconds_per_token=0)
    server = start_scripted_server("--admin", "--reqtimeout", seconds, model=model)
    # Far more than the system buffers.
    with sent(server, "/v1/completions", {"prompt": "Once", "max_length": 4000, "stream": True, "logprobs": 20}):
        wait_until(lambda: metrics(server)["kcpp_requests_under_way",] == 1)
        assert swap(server, "initial_model", wait=True).json() == {"success": True}
        wait_until(lambda: metrics(server)["kcpp_requests_under_way",] == still_open)


def test_unloading_by_name(router):
    swap(router, "unload_model", wait=True)
    assert (served(router)[0], health(router), workers(router)) == ("inactive", "none", [])
    assert router.get("/api/extra/version").json()["llm"] is False
    response = complete(router, "any")
    assert (response.status_code, "No model is loaded" in response.text) == (503, True)


def test_metrics_count_across_swaps(router):
    before = metrics(router)
    assert complete(router, "a.gguf").json()["usage"]["prompt_tokens"] == 11
    router.get("/no/such/route")
    gained = {key: value - before.get(key, 0) for key, value in metrics(router).items()}
    expected = {
        ("kcpp_prompt_tokens_total",): 11,
        ("kcpp_generated_tokens_total",): 7,
        ("kcpp_replies_total", "end_token"): 1,
        ("kcpp_generation_seconds_count",): 1,
        ("kcpp_model_loads_total",): 1,
        ("kcpp_model_loaded", "koboldcpp/a"): 1,
        ("kcpp_http_responses_total", "/v1/completions", "200"): 1,
        ("kcpp_http_responses_total", "unknown", "404"): 1,
    }
    assert {key: gained[key] for key in expected} == expected
    with router.post("/api/extra/generate/stream", ENDLESS, stream=True):
        wait_until(lambda: metrics(router)["kcpp_replies_running",] == 1)


def test_a_server_without_a_model_takes_one_and_stops_in_the_midst_of_a_swap(start_scripted_server, folder):
    flags = ["--admin", "--admindir", folder, "--baseconfig", folder / "base.kcppt", "--reqtimeout", 1]
    server = start_scripted_server("--nomodel", *flags, model=None)
    assert complete(server, "a.gguf").status_code == 503
    swap(server, "a.gguf", wait=True)
    assert served(server) == ("a", 1024)
    (worker,) = workers(server)
    worker.suspend()
    with ThreadPoolExecutor() as clients:
        running = clients.submit(server.post, "/api/v1/generate", {"prompt": "[[done]]"})
        wait_until(lambda: metrics(server)["kcpp_requests_under_way",] == 1)
        swap(server, "b.gguf")
        assert complete(server, "any").status_code == 504
        worker.resume()
        assert running.result().json()["results"][0]["text"] == "done"
    (loading,) = wait_until(lambda: set(workers(server)) - {worker})
    assert server.stop() == 0
    assert not loading.is_running()


def test_an_idle_model_is_unloaded_and_comes_back(start_scripted_server, tmp_path, scripted_file):
    model = shutil.copy(scripted_file, tmp_path / "idle.gguf")
    server = start_scripted_server("--adminunloadtimeout", 0.2, "-c", 2048, model=model)
    script = "longer than the timeout " * 8
    assert server.generate(f"[[{script}]]")["text"] == script
    wait_until(lambda: not workers(server))
    assert (served(server), health(server)) == (("idle", 2048), "unloaded")

    model.write_bytes(gguf.GGUF_MAGIC.to_bytes(4, "little"))
    assert complete(server, "any").status_code == 503
    assert (server.get("/health").status_code, health(server)) == (503, "failed")
    shutil.copy(scripted_file, model)
    assert server.generate("[[back]]")["text"] == "back"
    assert server.get("/health").status_code == 200

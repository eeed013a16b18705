"""The password, foreign pages and names, HTTPS, and the limits on requests."""

import contextlib
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from aiohttp import web

from kcpp.server import admission
from kcpp.server.access import ADMIN_PREFIX, OPEN_PATHS
from kcpp.server.modules import MODULES
from kcpp.server.settings import ServerSettings
from tests.support.servers import Server, events_of, run_kcpp, wait_until

KEY, ADMIN_KEY = {"Authorization": "Bearer sesame"}, {"Authorization": "Bearer root"}
ENDLESS = {"prompt": "Once", "max_length": 8000}
ROUTES = sorted({(route.method, route.path) for module in MODULES for route in module.routes})


@pytest.fixture(scope="module")
def guarded(scripted_file):
    keys = ["--password", "sesame", "--adminpassword", "root", "--admin"]
    others = ["--alloworigin", "https://App.example:443/", "null", "--allowhost", "*.home.example"]
    limits = ["--maxrequestsize", 1, "--parallelrequests", 1, "--multiuser", 2]
    with contextlib.closing(Server(scripted_file, *keys, *others, *limits)) as server:
        yield server


def status_of(server, method, path, headers=None):
    path = re.sub(r"{.*?}", "x", path)
    return requests.request(method.replace("*", "POST"), server.url + path, headers=headers, timeout=60).status_code


def under_way(server):
    return float(re.search(r"^kcpp_requests_under_way (.*)", server.get("/metrics", headers=KEY).text, re.MULTILINE)[1])


def test_every_route_but_the_listed_ones_needs_the_password(guarded):
    answered = {(method, path) for method, path in ROUTES if status_of(guarded, method, path) != 401}
    assert answered == {("GET", path) for path in OPEN_PATHS} & set(ROUTES)
    assert len(ROUTES) - len(answered) > 30


def test_the_manual_lists_the_open_routes():
    manual = (Path(__file__).resolve().parents[2] / "docs" / "server.md").read_text()
    listed = manual.partition("These answer a `GET` without a key")[2].split("\n\n")[1]
    assert set(re.findall(r"`(/.*?)`", listed)) == set(OPEN_PATHS)


def test_admin_routes_need_the_admin_password_however_they_are_spelled(guarded):
    routes = [(method, path) for method, path in ROUTES if path.startswith(ADMIN_PREFIX)]
    spelled = [(method, form.format(path)) for method, path in routes for form in ("{}", "/v1{}/", "/{}")]
    assert {status_of(guarded, method, path, KEY) for method, path in spelled} == {401}
    assert status_of(guarded, "GET", "/v1/api/admin/list_options/", ADMIN_KEY) == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (KEY, 200),
        (ADMIN_KEY, 200),
        ({"Authorization": "bearer  sesame"}, 200),
        ({"x-api-key": "sesame", "Authorization": "Bearer unused"}, 200),
        ({"Authorization": "Bearer sesam"}, 401),
        ({"Authorization": "Bearer sésame"}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"Authorization": "sesame"}, 401),
        ({"x-api-key": ""}, 401),
    ],
)
def test_where_the_key_may_be(guarded, headers, status):
    assert guarded.post("/api/v1/generate", {"prompt": "[[hi]]"}, headers=headers).status_code == status


def test_a_client_without_the_key_learns_only_that_it_needs_one(guarded):
    assert guarded.get("/api/extra/version").json().items() >= {"protected": True, "admin": 2}.items()
    assert guarded.get("/api/v1/model").json() == {"result": "koboldcpp/protected-model"}
    assert guarded.get("/api/v1/model", headers=KEY).json() == {"result": "koboldcpp/scripted"}
    refusal = guarded.post("/api/v1/generate", {"prompt": "Hi"})
    assert refusal.json()["detail"].items() >= {"error": "Unauthorized", "type": "unauthorized"}.items()
    assert refusal.headers["WWW-Authenticate"] == "Bearer"
    assert "sesame" not in guarded.output()


def test_the_password_from_the_environment_guards_the_admin_routes_too(start_scripted_server, monkeypatch):
    monkeypatch.setenv("KCPP_PASSWORD", "sesame")
    server = start_scripted_server("--admin")
    assert [status_of(server, "GET", "/api/admin/list_options", headers) for headers in ({}, KEY)] == [401, 200]


def test_admin_routes_and_shutdown_are_off_by_default(scripted_server):
    for response, flag in [
        (scripted_server.get("/api/admin/list_options"), "--admin"),
        (scripted_server.post("/api/extra/shutdown"), "--singleinstance"),
    ]:
        assert (response.status_code, response.json()["success"], flag in response.text) == (403, False, True)


@pytest.mark.parametrize("origin", ["https://other.example", "http://127.0.0.1:1", "null"])
def test_a_foreign_page_is_refused_and_told_the_flag(scripted_server, origin):
    for method in ("POST", "OPTIONS"):
        url = f"{scripted_server.url}/api/v1/generate"
        response = requests.request(method, url, data="{}", headers={"Origin": origin}, timeout=60)
        assert response.status_code == 403
        assert f"--alloworigin {origin}" in response.text
        assert "Access-Control-Allow-Origin" not in response.headers
    wait_until(lambda: scripted_server.output().count(f"--alloworigin {origin}") == 1)


@pytest.mark.parametrize("origin", ["https://app.example", "null"])
def test_an_allowed_page_passes_the_preflight_and_can_read_a_refusal(guarded, origin):
    asking = {"Origin": origin, "Access-Control-Request-Headers": "authorization, genkey"}
    preflight = requests.options(f"{guarded.url}/v1/completions", headers=asking, timeout=60)
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (200, "authorization, genkey")
    refusal = guarded.post("/v1/completions", headers={"Origin": origin})
    assert (refusal.status_code, refusal.headers["Access-Control-Allow-Origin"]) == (401, origin)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:5001", 200),
        ("[::1]:80", 200),
        ("192.0.2.7", 200),
        ("LLM.home.example:8443", 200),
        ("rebound.example", 403),
        ("localhost.rebound.example", 403),
        ("127.0.0.1.rebound.example:5001", 403),
    ],
)
def test_the_names_that_the_server_answers_to(guarded, host, status):
    response = guarded.get("/health", headers={"Host": host, "Origin": f"http://{host}"})
    assert (response.status_code, "--allowhost" in response.text) == (status, status == 403)


def test_listening_beyond_loopback_warns_unless_there_is_a_password(start_scripted_server):
    assert "Set --password" in start_scripted_server("--host", "0.0.0.0", "--nomodel", model=None).output()
    assert "Warning" not in start_scripted_server("--host", "0.0.0.0", "--password", "x").output()


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_the_limit(guarded, chunked):
    body = b'{"prompt": "' + b"x" * (1 << 20) + b'"}'
    response = guarded.post("/api/extra/tokencount", data=iter([body]) if chunked else body, headers=KEY)
    assert (response.status_code, "1 MB that --maxrequestsize" in response.text) == (413, True)


def test_a_full_queue_refuses_and_a_waiting_client_that_leaves_frees_its_place(guarded):
    def start():
        return guarded.post("/api/extra/generate/stream", ENDLESS, headers=KEY, stream=True)

    with start(), start() as waiting:
        refusal = start()
        assert (refusal.status_code, refusal.json()["detail"]["type"]) == (503, "service_unavailable")
        assert guarded.post("/api/v1/generate", ENDLESS).status_code == 401
        assert guarded.post("/api/extra/tokencount", {"prompt": "Hi"}, headers=KEY).status_code == 200
        waiting.close()
        wait_until(lambda: under_way(guarded) == 1)
        with start() as admitted:
            assert admitted.status_code == 200
    wait_until(lambda: under_way(guarded) == 0)


def test_the_usual_queue_takes_64_clients(scripted_server):
    with ThreadPoolExecutor(64) as clients:
        texts = clients.map(lambda number: scripted_server.generate(f"[[{number}]]")["text"], range(64))
    assert list(texts) == [str(number) for number in range(64)]


def test_the_rate_limit_counts_generations_alone(start_scripted_server):
    server = start_scripted_server("--ratelimit", 3600)
    server.generate("[[one]]")
    refusal = server.post("/api/v1/generate", {"prompt": "[[two]]"})
    assert (refusal.status_code, 1 <= int(refusal.headers["Retry-After"]) <= 3600) == (429, True)
    assert server.post("/api/extra/tokencount", {"prompt": "Hi"}).status_code == 200


def test_the_rate_limit_is_for_one_address_and_runs_out(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(admission, "time", clock)
    gate = admission.Admission(ServerSettings(rate_limit=3))

    def is_admitted(address, second):
        clock.monotonic = lambda: second
        with contextlib.suppress(web.HTTPTooManyRequests), gate.place(address, 1):
            return True
        return False

    attempts = [("here", 0), ("here", 2.9), ("there", 2.9), ("here", 3), ("there", 3)]
    assert [is_admitted(*attempt) for attempt in attempts] == [True, False, True, True, False]


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pem")
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=kcpp"
    for name, locking in {"own": "-nodes", "other": "-nodes", "locked": "-passout pass:secret"}.items():
        command = f"{making} -addext subjectAltName=IP:127.0.0.1 {locking} -keyout {name}.key -out {name}.crt"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def test_https_with_a_second_instance_that_takes_over_and_a_download_from_it(start_scripted_server, pem):
    flags = ["--ssl", pem / "own.crt", pem / "own.key", "--singleinstance", "--password", "sesame"]
    first = start_scripted_server(*flags)
    with pytest.raises(requests.ConnectionError):
        requests.get(first.url.replace("https:", "http:"), timeout=60)
    second = start_scripted_server(*flags, "--port", first.url.rpartition(":")[2])
    assert (first.process.wait(30), second.url) == (0, first.url)
    options = {"headers": KEY, "verify": pem / "own.crt", "stream": True}
    events = events_of(second.post("/api/extra/generate/stream", {"prompt": "[[safe]]"}, **options))
    assert "".join(event["token"] for event in events) == "safe"

    fetching = ["--config", f"{second.url}/health", "--exportconfig", pem / "fetched"]
    assert "certificate is not trusted" in run_kcpp(*fetching).stderr
    result = run_kcpp(*fetching, "--nocertify")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["own.crt", "gone.key"], "cannot read gone.key"),
        (["own.crt", "other.key"], "is not that of the certificate"),
        (["own.key", "own.crt"], "a certificate and then its key"),
        (["locked.crt", "locked.key"], "has a passphrase"),
    ],
)
def test_bad_tls_files_stop_the_start(pem, files, words):
    result = run_kcpp("--nomodel", "--port", 0, "--ssl", *files, cwd=pem)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("kcpp: --ssl: ")
    assert words in result.stderr

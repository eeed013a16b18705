"""The OpenAPI document and its page, and what Schemathesis makes of the document."""

import contextlib
import os
import re
import subprocess
import sys

import jsonschema_rs
import pytest
import requests

from kcpp.server import stories
from kcpp.server.described import description_of
from kcpp.server.modules import MODULES
from tests.support.adapters import lora_file
from tests.support.scripted import scripted_model
from tests.support.servers import Server
from tests.support.tiny_berts import bert_file

PAGES = {"/", "/assets/{name}", "/icon.svg", "/manifest.json", "/lcpp", "/noscript", "/openapi.json"}
PAGES |= {"/api", "/docs", "/v1", "/api/v1", "/api/latest"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Every feature is on, and the model takes no time."""
    folder = tmp_path_factory.mktemp("documented")
    model = scripted_model(folder, microseconds_per_token=0)
    features = ("--savedatafile", folder / "saves", "--multiplayer", "--admin", "--admindir", folder)
    features += ("--embeddingsmodel", bert_file(folder), "--rerankmodel", bert_file(folder, "reranker", labels=1))
    lora_file(folder / "pirate.gguf")
    with contextlib.closing(Server(model, "--contextsize", 2048, "--genlimit", 16, *features)) as started:
        yield started


@pytest.fixture(scope="module")
def document(server):
    return server.get("/openapi.json").json()


def operations(document):
    return [(method, path, operation) for path, item in document["paths"].items() for method, operation in item.items()]


def test_every_route_is_documented_unless_it_is_the_apps_own_or_a_page_or_unsupported(server, document):
    routes = [
        route for module in MODULES if module is not stories for route in module.routes if route.path not in PAGES
    ]
    for route in routes:
        if description_of(route.handler):
            assert document["paths"][re.sub(r":[^}]*", "", route.path)][route.method.lower()]["summary"], route.path
        else:
            method = route.method.replace("*", "POST")
            url = server.url + re.sub(r"\{.*\}", "any", route.path)
            assert requests.request(method, url, timeout=60).status_code == 501, route.path


def test_every_example_fits_its_schema_and_works(server, document):
    # The swap comes last, since it leaves no conversation whose state could be saved.
    for method, path, operation in sorted(operations(document), key=lambda each: "reload_config" in each[1]):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if body:
            jsonschema_rs.validate(body["schema"] | {"components": document["components"]}, body["example"])
        if "{" not in path and path != "/api/extra/shutdown":
            response = requests.request(method, server.url + path, json=body and body["example"], timeout=60)
            assert response.status_code == 200, (path, response.text)
            assert response.headers["Content-Type"].partition(";")[0] in operation["responses"]["200"]["content"], path


def test_a_field_is_documented_as_it_is_declared(document):
    fields = document["components"]["schemas"]["GenerationSettings"]["properties"]
    assert fields["top_p"].items() >= {"type": "number", "minimum": 0, "maximum": 1, "default": 0.92}.items()
    assert (fields["max_tokens"]["type"], fields["max_tokens"]["x-alias-of"]) == ("integer", "max_length")
    assert document["paths"]["/ping"]["get"]["security"] == []
    assert {"bearer": []} in document["paths"]["/api/v1/generate"]["post"]["security"]


def test_the_page_shows_every_route_and_loads_nothing_from_elsewhere(server, document):
    page = server.get("/api/v1")
    assert page.url == server.url + "/api"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert all(f"<code>{path}</code>" in page.text for path in document["paths"])
    links = re.findall(r'(?:href|src)="([^"]*)"', page.text)
    assert {link for link in links if not link.startswith("#")} == {"/icon.svg", "/openapi.json"}
    assert all(f'id="{link[1:]}"' in page.text for link in links if link.startswith("#"))


def test_schemathesis_finds_no_server_error(server, tmp_path):
    examples = os.environ.get("KCPP_FUZZ_EXAMPLES")
    amount = ["--max-examples", examples] if examples else ["--max-examples", "8", "--seed", "1"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *amount]
    command += ["--checks", "not_a_server_error", "--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    command += ["--generation-database", "none", "--no-shrink", "--no-color"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 100
    assert "model's process ended" not in server.output()

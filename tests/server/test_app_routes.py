"""The browser app's routes: access, conflicts, files, the view of the prompt, and reuse of the cache."""

import contextlib
import random
from unittest import mock

import pytest
from aiohttp.test_utils import make_mocked_request

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.server import stories as app_routes
from kcpp.server.stories._guard import comes_from_this_computer
from tests.stories import samples
from tests.support.app_client import StoryInTab, Tab, chain, new_id, node
from tests.support.media_files import noise
from tests.support.servers import Server
from tests.support.tiny_projectors import projector_of_width


@pytest.fixture
def tab(scripted_server):
    return Tab(scripted_server)


@pytest.fixture(scope="module")
def guarded():
    """It has a password, and no model."""
    with contextlib.closing(Server(None, "--nomodel", "--password", "key", "--maxrequestsize", 1)) as server:
        server.headers = {"Authorization": "Bearer key", "X-Forwarded-For": "192.0.2.1"}
        yield Tab(server)


def every_route():
    return [
        (route.method, route.path.removeprefix("/app/").replace("{id:[A-Za-z0-9_-]{1,64}}", "a"))
        for route in app_routes.routes
    ]


def test_every_route_needs_the_password_and_with_none_serves_only_this_computer(guarded, tab):
    for method, path in every_route():
        assert guarded.request(method, path, headers={}).status_code == 401, path
        refused = tab.request(method, path + "/", headers={"X-Forwarded-For": "192.0.2.1"})
        assert (refused.status_code, "--password" in refused.text) == (403, True), path
    assert guarded.call("GET", "library")["items"]


def test_a_site_that_may_use_the_model_cannot_read_the_stories():
    with contextlib.closing(Server(None, "--nomodel", "--alloworigin", "*")) as server:
        refused = Tab(server).request("GET", "backup", headers={"Origin": "https://elsewhere.invalid"})
        assert (refused.status_code, "--password" in refused.text) == (403, True)
        assert Tab(server).request("GET", "stories", headers={"Origin": server.url}).status_code == 200


@pytest.mark.parametrize(
    ("peer", "is_ours"),
    [("127.0.0.1", True), ("::1", True), ("::ffff:127.0.0.1", True), ("192.0.2.7", True), ("192.0.2.8", False)],
)
def test_which_addresses_are_this_computer(peer, is_ours):
    ends = {"peername": (peer, 4000), "sockname": ("192.0.2.7", 5001)}
    transport = mock.Mock(get_extra_info=ends.get)
    assert comes_from_this_computer(make_mocked_request("GET", "/app/stories", transport=transport)) is is_ours


def test_without_a_model_stories_work_and_a_reply_says_why_not(guarded):
    assert guarded.create().reply("Hello")["error"] == "No model is loaded"
    assert guarded.call("GET", "controls")["model"] is None
    too_large = guarded.import_file("a.txt", b"word " * 300_000)
    assert (too_large.status_code, "--maxrequestsize" in too_large.text) == (413, True)


def test_a_tab_hears_of_anothers_change_and_cannot_overwrite_it_unseen(tab):
    story = tab.create()
    other = StoryInTab(Tab(tab.server), story.id)
    with other.events() as events:
        assert next(events)["story"]["memory"] == ""
        story.set(memory="Mine", title="Named")
        assert next(events).items() >= {"client": tab.client, "set": {"memory": "Mine", "title": "Named"}}.items()
        assert next(events) == {"type": "stories"}
    refused = tab.request("PATCH", story.path, other.body(set={"memory": "Theirs"}))
    assert (refused.status_code, refused.json()["conflict"]) == (409, {"rev": story.rev, "fields": {"memory": "Mine"}})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"set": {"sampler": {"temperature": -1}}}, "temperature: should be greater"),
        ({"set": {"sampler": {"n": 3}}}, "no setting n"),
        ({"set": {"colour": "red"}}, "set.colour: is not known"),
        ({"set": {"bans": [3]}}, "entry 1"),
        ({"add": [{"id": "a"}]}, "add.0.parent: is missing"),
    ],
)
def test_bad_input_is_named(tab, change, reason):
    story = tab.create()
    refused = tab.request("PATCH", story.path, story.body(**change))
    assert (refused.status_code, reason in refused.text) == (400, True), refused.text
    assert tab.request("PATCH", "stories/nonesuch", story.body()).status_code == 404


def test_a_card_greets_and_the_view_shows_the_exact_prompt(tab):
    card = tab.import_file("zoe.png", samples.png_card(chara=samples.V2_CARD)).json()["items"][0]
    assert tab.request("GET", f"files/{card['avatar']}").content == samples.PICTURE
    story = tab.create(character=card["id"], persona=tab.save_item("persona", "Ada"), note="Slow", note_depth=0)
    assert [each["text"] for each in story.nodes().values()] == ["Come in, Ada.", "Wipe your feet."]
    preview = story.preview(draft="a [[Yes]]")
    kinds = ["template", "system", "character", "examples", "template", "history", "note", "template"]
    assert [section["kind"] for section in preview["sections"]] == kinds
    ending = "Come in, Ada.<|im_end|>\n<|im_start|>user\na [[Yes]]\n\n[Slow]<|im_end|>\n<|im_start|>assistant\n"
    assert story.prompt(draft="a [[Yes]]").endswith(ending)
    stats = story.reply("a [[Yes]]")["stats"]
    assert stats["prompt_tokens"] == preview["tokens"] == sum(section["tokens"] for section in preview["sections"])
    preview = story.preview(draft="b [[No]]")
    assert preview["last"] == stats
    assert (
        sum(section["reused"] for section in preview["sections"]) == story.reply("b [[No]]")["stats"]["reused_tokens"]
    )


def test_a_chat_takes_another_template_and_leaves_out_what_is_hidden(tab):
    story = tab.create(add=(messages := chain("One", "Two", "[[>Yes\nUSER: No]]")), template="Vicuna")
    story.change(update=[{"id": messages[1]["id"], "hidden": True}])
    assert story.prompt() == "\nUSER: One\nUSER: [[>Yes\nUSER: No]]\nASSISTANT: "
    assert story.reply()["text"].strip() == "Yes"


def test_attachments_reach_the_prompt_or_are_refused(tab):
    text, picture = tab.upload("<b>.TXT", "Tidé\r\n".encode("utf-16")), tab.upload("a.txt", samples.PICTURE)
    assert (text["kind"], picture["type"]) == ("text", "image/png")
    story = tab.create(add=[node("Read", files=[text["id"], picture["id"]])])
    assert story.open()["files"] == {text["id"]: text, picture["id"]: picture}
    assert '<file name="<b>.TXT">\nTidé\n</file>\n\n[The image file a.txt is attached, but' in story.prompt()
    assert tab.request("GET", f"files/{text['id']}").headers["Content-Disposition"].startswith("attachment")
    assert "it is a PDF" in tab.request("POST", "files?name=a.pdf", data=b"%PDF-1.7").text


def test_a_model_that_sees_is_given_the_picture(start_scripted_server, tmp_path):
    projector_of_width(projector := tmp_path / "mmproj.gguf", 64)
    tab = Tab(start_scripted_server("--mmproj", projector))
    story = tab.create(add=[node("[[A square]]", files=[tab.upload("a.png", noise(1))["id"]])])
    assert "user\n[image]\n\n[[A square]]" in story.prompt()
    expected, reply = story.preview()["tokens"], story.reply()
    assert (reply["text"], reply["stats"]["prompt_tokens"]) == ("A square", expected)


def test_exports_and_a_backup_travel_to_another_server(tab, guarded):
    story = guarded.create(add=chain(word := new_id()), title='Zoë / "1"')
    assert "UTF-8''Zo%C3%AB%20%20%20%201.md" in story.export("markdown").headers["Content-Disposition"]
    for data in (story.export("json").content, guarded.request("GET", "backup").content):
        assert tab.import_file("file", data).status_code == 200
    assert [each["title"] for each in tab.call("GET", f"search?q={word}")["results"]] == ['Zoë / "1"'] * 2


def test_the_controls_come_from_the_declaration_and_every_preset_works(tab):
    described = tab.call("GET", "controls")
    controls = {each["name"]: each for group in described["groups"] for each in group["controls"]}
    declared = {"help": GenerationSettings.model_fields["top_p"].description, "default": 0.92, "min": 0, "max": 1}
    assert controls["top_p"].items() >= declared.items()
    assert (
        tab.create(sampler={name: each["default"] for name, each in controls.items()}).reply("[[Hi]]")["text"] == "Hi"
    )
    for preset in (each for each in tab.call("GET", "library")["items"] if each["built_in"]):
        assert tab.call("GET", f"library/{preset['id']}")["data"]["sampler"].keys() <= controls.keys()
        assert tab.create(preset=preset["id"]).reply("[[Hi]]")["text"] == "Hi"


@pytest.mark.parametrize("kind", ["chat", "story"])
def test_by_default_a_full_context_is_mostly_reused_though_the_lore_changes(instant_server, kind):
    tab = Tab(instant_server)
    book = tab.save_item("lorebook", "Keys", entries=[{"keys": [f"#{i}#"], "content": f"Lore {i}"} for i in range(12)])

    def reuse(**fields):
        chance = random.Random(1)
        lines = ["".join(chance.choices("abcdef ", k=50)) + "\n" for _ in range(100)]
        sampler = {"max_length": 10, "exact_cache": True, "sampler_seed": 1}
        story = tab.create(
            kind, chain(*lines), memory=new_id(), note="Slow", lorebooks=[book], sampler=sampler, **fields
        )
        turns = [story.reply(f"\n{lines[i]}#{i}#")["stats"] for i in range(9)][1:]
        assert story.preview()["oldest"]["dropped"] > 0
        assert not any(each["trimmed_tokens"] for each in turns)
        return [each["reused_tokens"] / each["prompt_tokens"] for each in turns]

    assert sum(share > 0.85 for share in reuse()) >= 6
    assert max(reuse(lore_place="as_written")) < 0.1


def test_a_real_model_answers_from_the_lore_and_scores_its_words(real_server):
    tab = Tab(real_server)
    book = tab.save_item("lorebook", "Pets", entries=[{"keys": ["dog"], "content": "The dog's name is Biscuit."}])
    story = tab.create(lorebooks=[book], scores=True, preset="builtin-greedy", sampler={"max_length": 16})
    expected = story.preview(draft="What is the dog's name?")["tokens"]
    reply = story.reply("What is the dog's name?")
    assert ("Biscuit" in reply["text"], reply["stats"]["prompt_tokens"]) == (True, expected)
    tokens = story.scores(reply["id"])
    assert "".join(token["top"][0]["text"] for token in tokens) == reply["text"]
    assert all(reply["text"][token["start"] : token["end"]] == token["top"][0]["text"] for token in tokens)

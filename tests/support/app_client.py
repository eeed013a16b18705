"""Talks to the browser app's routes, as one tab does."""

import contextlib
import json
import secrets

import requests

from tests.support.servers import events_of, wait_until


def new_id():
    return secrets.token_hex(6)


def node(text, parent=None, role="user", **fields):
    return {"id": new_id(), "parent": parent, "role": role, "text": text, **fields}


def chain(*texts, parent=None):
    """Nodes in a row, the user's and the model's in turn."""
    nodes = []
    for index, text in enumerate(texts):
        nodes.append(node(text, nodes[-1]["id"] if nodes else parent, ("user", "assistant")[index % 2]))
    return nodes


class Tab:
    def __init__(self, server):
        self.server, self.client = server, new_id()

    def request(self, method, path, body=None, **options):
        options = {"headers": self.server.headers, "timeout": 120, **options}
        return requests.request(method, f"{self.server.url}/app/{path}", json=body, **options)

    def call(self, method, path, body=None, **options):
        response = self.request(method, path, body, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def create(self, kind="chat", add=(), **fields):
        story_id, leaf = new_id(), {"leaf": add[-1]["id"]} if add else {}
        self.call("PUT", f"stories/{story_id}", {"client": self.client, "kind": kind, "set": leaf | fields, "add": add})
        return StoryInTab(self, story_id)

    def save_item(self, kind, name, **data):
        body = {"client": self.client, "rev": 0, "kind": kind, "name": name, "data": data}
        return self.call("PUT", f"library/{new_id()}", body)["id"]

    def upload(self, name, data):
        return self.call("POST", "files", params={"name": name}, data=data)

    def import_file(self, name, data, key=None):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        return self.request("POST", "import", params={"name": name, "key": key or new_id()}, data=data)


class StoryInTab:
    def __init__(self, tab, story_id):
        self.tab, self.id, self.path = tab, story_id, f"stories/{story_id}"
        self.rev = self.open()["story"]["rev"]

    def open(self):
        return self.tab.call("GET", self.path)

    def fields(self):
        return self.open()["story"]

    def nodes(self):
        return {each["id"]: each for each in self.open()["nodes"]}

    def body(self, **change):
        return {"client": self.tab.client, "rev": self.rev, **change}

    def change(self, **change):
        self.rev = self.tab.call("PATCH", self.path, self.body(**change))["rev"]

    def set(self, **fields):
        self.change(set=fields)

    def begin(self, text=None, count=1, **order):
        """Gives the ids of the replies. `text` is a user's node to add first."""
        if text is not None:
            added = node(text, self.fields()["leaf"])
            order = {"add": [added], "set": {"leaf": added["id"]}} | order
        order = order if "continue" in order else {"replies": [new_id() for _ in range(count)]} | order
        if "start" in order:
            order["text"] = order.pop("start")
        self.rev = self.tab.call("POST", f"{self.path}/generate", self.body(**order))["rev"]
        return order.get("replies") or [order["continue"]]

    def ended(self, node_id):
        return wait_until(lambda: (found := self.nodes()[node_id]).get("status") != "writing" and found)

    def reply(self, text=None, **order):
        return self.ended(self.begin(text, **order)[0])

    def stop(self, **body):
        self.tab.call("POST", f"{self.path}/stop", body)

    def scores(self, node_id):
        return self.tab.call("POST", f"{self.path}/scores", {"nodes": [node_id]})["scores"][node_id]

    def preview(self, **query):
        return self.tab.call("POST", f"{self.path}/prompt", query)

    def prompt(self, **query):
        return "".join(section["text"] for section in self.preview(**query)["sections"])

    def export(self, form):
        response = self.tab.request("GET", f"{self.path}/export", params={"format": form})
        assert response.status_code == 200, response.text
        return response

    @contextlib.contextmanager
    def events(self):
        with self.tab.request("GET", "events", params={"story": self.id}, stream=True) as response:
            yield events_of(response)

"""A chat template is a program that comes with a model, and a request chooses its input."""

TEMPLATE = """
{%- for outer in range(outer_rounds | default(0)) %}{% for inner in range(1000) %}
{%- for innermost in range(1000) %}{% endfor %}{% endfor %}{% endfor %}
{{- ' ' * (spaces | default(0)) }}
{%- for message in messages %}{{ message.role }}: {{ message.content }}
{% endfor %}assistant:"""


def test_a_template_that_runs_away_is_stopped(start_scripted_server, tmp_path):
    (tmp_path / "loops.jinja").write_text(TEMPLATE)
    server = start_scripted_server("--jinjatemplate", tmp_path / "loops.jinja")

    def chat(**variables):
        body = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1, "chat_template_kwargs": variables}
        return server.post("/v1/chat/completions", body)

    assert "takes more than 5 s" in chat(outer_rounds=100_000).json()["error"]["message"]
    assert "at most 100000 items" in chat(outer_rounds=100_001).json()["error"]["message"]
    assert "at most 100000 items" in chat(spaces=100_001).json()["error"]["message"]
    assert chat(spaces=100).status_code == 200

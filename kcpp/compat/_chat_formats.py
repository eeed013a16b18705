"""What `chat_format` may name, as Jinja."""

_SPLIT_SYSTEM = (
    "{% set system = messages[0].content if messages[0].role == 'system' else '' %}"
    "{% set turns = messages[1:] if messages[0].role == 'system' else messages %}"
)


def _turns(turn: str, opening: str) -> str:
    return "{% for each in messages %}" + turn + "{% endfor %}{% if add_generation_prompt %}" + opening + "{% endif %}"


def _instructions(system: str, between: str) -> str:
    return (
        f"{_SPLIT_SYSTEM}{{% for each in turns %}}{{% if each.role == 'assistant' %}} {{{{ each.content }}}}"
        f"{{{{ eos_token }}}}{{% else %}}{{{{ bos_token if loop.first else {between} }}}}[INST] "
        f"{{% if loop.first and system %}}{system}{{% endif %}}"
        f"{{{{ each.content }}}} [/INST]{{% endif %}}{{% endfor %}}"
    )


_CHATML = _turns(
    "<|im_start|>{{ each.role }}\n{{ each.content }}<|im_end|>{{ '\\n' }}", "<|im_start|>assistant{{ '\\n' }}"
)
_LLAMA_3_HEADER = "<|start_header_id|>%s<|end_header_id|>{{ '\\n\\n' }}"

# Each with the texts that end a turn, since another model's vocabulary has no token for them.
_FORMATS = {
    "chatml": (_CHATML, ["<|im_end|>"]),
    "chatml-function-calling": (_CHATML, ["<|im_end|>"]),
    "qwen": (_CHATML, ["<|im_end|>"]),
    "llama-2": (_instructions("<<SYS>>\n{{ system }}\n<</SYS>>{{ '\\n\\n' }}", "bos_token"), []),
    "mistral-instruct": (_instructions("{{ system }}{{ '\\n\\n' }}", "''"), []),
    "llama-3": (
        _turns(_LLAMA_3_HEADER % "{{ each.role }}" + "{{ each.content }}<|eot_id|>", _LLAMA_3_HEADER % "assistant"),
        ["<|eot_id|>"],
    ),
    "gemma": (
        _turns(
            "<start_of_turn>{{ 'model' if each.role == 'assistant' else 'user' }}\n"
            "{{ each.content }}<end_of_turn>{{ '\\n' }}",
            "<start_of_turn>model{{ '\\n' }}",
        ),
        ["<end_of_turn>"],
    ),
    "zephyr": (_turns("<|{{ each.role }}|>\n{{ each.content }}</s>{{ '\\n' }}", "<|assistant|>{{ '\\n' }}"), ["</s>"]),
}
_OWN = "chat_template."


def chat_format_options(name: str | None) -> tuple[dict[str, str], list[str]]:
    """The keywords of a chat that render it so, and its stop strings."""
    if name is None or name == f"{_OWN}default":
        return {}, []
    if name.startswith(_OWN):
        return {"template_name": name.removeprefix(_OWN)}, []
    if name not in _FORMATS:
        known = ", ".join(_FORMATS)
        raise ValueError(f"chat_format {name!r} is not supported. Leave it out for the model's own, or use: {known}.")
    template, stops = _FORMATS[name]
    return {"chat_template": template}, stops

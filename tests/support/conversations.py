"""Messages and a tool that the dialects' tests share."""

import json

WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER_FUNCTION = {"name": "get_weather", "description": "The weather in a city", "parameters": WEATHER}
WEATHER_TOOL = {"type": "function", "function": WEATHER_FUNCTION}


def said(content):
    return [{"role": "user", "content": content}]


def call_text(name, arguments):
    """How the scripted model writes a call."""
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"


def calling(*cities):
    return "\n".join(call_text("get_weather", {"city": city}) for city in cities)

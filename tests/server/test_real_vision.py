"""SmolVLM-256M, converted from safetensors, with the projector that the server finds beside it."""

import contextlib

from PIL import Image, ImageDraw

from tests.support.clients import openai_client
from tests.support.conversations import said
from tests.support.media_files import data_url, saved
from tests.support.real_models import VISION_MODEL, fetched
from tests.support.servers import Server

# One tile and its overview, where the model's own setting makes 17 of this picture.
FLAGS = ("--contextsize", 1024, "--threads", 1, "--visionmaxtokens", 64)


def test_it_describes_a_drawing_and_a_follow_up_reads_only_what_is_new():
    drawing = Image.new("RGBA", (256, 256))
    ImageDraw.Draw(drawing).ellipse((48, 48, 208, 208), "red")
    picture = {"type": "image_url", "image_url": {"url": data_url(saved(drawing))}}
    messages = said([picture, {"type": "text", "text": "What is in this image?"}])
    model = fetched(VISION_MODEL)
    with contextlib.closing(Server(model, *FLAGS, scripted=False)) as server:
        ask = openai_client(server).chat.completions.create
        first = ask(model="", messages=messages, temperature=0, max_tokens=24)
        description = first.choices[0].message.content
        assert "red" in description.lower()
        assert "circle" in description.lower()
        messages += [{"role": "assistant", "content": description}, *said("What color is the background?")]
        second = ask(model="", messages=messages, temperature=0, max_tokens=12)
    assert "white" in second.choices[0].message.content.lower()
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens

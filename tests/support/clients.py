"""The official clients, pointed at a test's own server."""

import anthropic
import ollama
import openai


def openai_client(server, **options):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0, **options)


def anthropic_client(server, **options):
    return anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0, **options)


def ollama_client(server, **options):
    return ollama.Client(host=server.url, **options)

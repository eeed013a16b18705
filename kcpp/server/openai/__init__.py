"""OpenAI's API."""

from kcpp.server.openai import completions, models, responses

routes = [*models.routes, *completions.routes, *responses.routes]
setup = responses.setup

"""KoboldCpp's routes for what kcpp does not do. They say so, where a 404 would suggest a wrong address."""

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp.server.errors import error_response

_COMFY_UI = "/history /history/{id} /view /upload/image /models/checkpoints /models/loras".split()  # noqa: SIM905
_PATHS = {
    "web search": "/api/extra/websearch",
    "the MCP proxy": "/mcp",
    "image generation": "/sdapi/v1/{name} /v1/images/generations /images/generations /sdui /prompt /object_info "
    f"/system_stats /ws {' '.join(prefix + path for prefix in ('', '/api') for path in _COMFY_UI)}",
    "speech to text": "/api/extra/transcribe /v1/audio/transcriptions /audio/transcriptions",
    "text to speech": "/api/extra/tts /v1/audio/speech /audio/speech /v1/audio/voices /audio/voices /tts_to_audio "
    "/speakers /speakers_list /get_tts_settings /set_tts_settings /voice/check /voice/speakers /voice/vits",
    "music generation": "/api/extra/music/prepare /api/extra/music/generate /musicui",
}


def _refusing(feature: str) -> Handler:
    async def refuse(_request: web.Request) -> web.Response:
        return error_response(501, f"kcpp does not support {feature}")

    return refuse


async def _slots(_request: web.Request) -> web.Response:
    message = "kcpp does not support llama-server's slots"
    return web.json_response({"error": {"code": 501, "message": message, "type": "not_supported_error"}}, status=501)


routes = [
    web.get("/slots", _slots),
    *(web.route("*", path, _refusing(feature)) for feature, paths in _PATHS.items() for path in paths.split()),
]

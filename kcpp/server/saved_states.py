"""KoboldCpp's numbered states: copies in RAM of the conversation that was used last."""

from aiohttp import web
from pydantic import Field

from kcpp._settings import Settings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.remote import RemoteModel
from kcpp.server.bodies import read_body
from kcpp.server.described import described
from kcpp.server.state import use_model

routes = web.RouteTableDef()


class _SlotField(Settings):
    slot: int = Field(0, ge=0)
    """From 0, and below the number of slots: 5, or what --smartcache says."""


async def _model_and_slot(request: web.Request) -> tuple[RemoteModel, int]:
    slot = _SlotField.parse(await read_body(request)).slot
    served = await use_model(request)
    slots = served.flags[LoadSettings].state_slots
    # KoboldCpp would use slot 0 instead, and overwrite what is there.
    if slot >= slots:
        raise web.HTTPBadRequest(text=f"slot: should be below {slots}; --smartcache N gives N slots")
    return served.model, slot


@routes.post("/api/admin/check_state")
@described(
    "Admin", gives={"success": True, "old_states": [{"tokens": 0, "size": 0}], "new_state_size": 0, "new_tokens": 0}
)
async def check_state(request: web.Request) -> web.Response:
    """What each slot holds, and what would be saved now. Sizes are in bytes."""
    served = await use_model(request)
    slots = [await served.model.describe_state(slot) for slot in range(served.flags[LoadSettings].state_slots)]
    current = await served.model.describe_state(None)
    return web.json_response(
        {
            "success": True,
            "old_states": [{"tokens": state.tokens, "size": state.size} for state in slots],
            "new_state_size": current.size,
            "new_tokens": current.tokens,
        }
    )


@routes.post("/api/admin/save_state")
@described(
    "Admin", takes=[_SlotField], example={"slot": 0}, gives={"success": True, "new_state_size": 23040, "new_tokens": 1}
)
async def save_state(request: web.Request) -> web.Response:
    """Copies the conversation that was used last into a slot."""
    model, slot = await _model_and_slot(request)
    saved = await model.save_state(slot)
    return web.json_response({"success": True, "new_state_size": saved.size, "new_tokens": saved.tokens})


@routes.post("/api/admin/load_state")
@described("Admin", takes=[_SlotField], example={"slot": 0}, gives={"success": True, "new_tokens": 1})
async def load_state(request: web.Request) -> web.Response:
    """Puts a slot's conversation back into the pool. The slot keeps it too."""
    model, slot = await _model_and_slot(request)
    return web.json_response({"success": True, "new_tokens": (await model.load_state(slot)).tokens})


@routes.post("/api/admin/clear_state")
@described("Admin", gives={"success": True})
async def clear_state(request: web.Request) -> web.Response:
    """Empties every slot."""
    await (await use_model(request)).model.clear_states()
    return web.json_response({"success": True})

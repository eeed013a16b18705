"""Well-known instruct formats, under the names that KoboldCpp's config files have for them."""

from kcpp.server.instruct._adapter import Adapter, Tags


def _format(system: str, user: str, assistant: str, **others: str) -> Adapter:
    """Each turn is written with {} in place of its text."""
    turns = {"system": system, "user": user, "assistant": assistant}
    tags = dict(others)
    for role, turn in turns.items():
        tags[f"{role}_start"], tags[f"{role}_end"] = turn.split("{}")
    return Adapter(Tags.parse(tags))


def _by_role(turn: str, system: str = "system", assistant: str = "assistant", **others: str) -> Adapter:
    return _format(
        turn.replace("ROLE", system), turn.replace("ROLE", "user"), turn.replace("ROLE", assistant), **others
    )


_CHATML = "<|im_start|>ROLE\n{}<|im_end|>\n"
_COMMAND_R = "<|START_OF_TURN_TOKEN|><|%s_TOKEN|>{}<|END_OF_TURN_TOKEN|>"
_GEMMA = _by_role("<start_of_turn>ROLE\n{}<end_of_turn>\n", system="user", assistant="model")

ALPACA = Adapter(Tags())
BUILT_IN = {
    "Alpaca": ALPACA,
    "ChatML": _by_role(_CHATML),
    "ChatML-NoThink": _by_role(_CHATML, assistant_gen="<|im_start|>assistant\n<think>\n\n</think>\n\n"),
    "Command-R": _format(_COMMAND_R % "SYSTEM", _COMMAND_R % "USER", _COMMAND_R % "CHATBOT"),
    "Gemma-2": _GEMMA,
    "Gemma-3": _GEMMA,
    "Llama-2-Chat": _format("<<SYS>>\n{}\n<</SYS>>\n\n", "[INST] {}", " [/INST]{} </s><s>"),
    "Llama-3": _by_role("<|start_header_id|>ROLE<|end_header_id|>\n\n{}<|eot_id|>"),
    "Llama-4": _by_role("<|header_start|>ROLE<|header_end|>\n\n{}<|eot|>"),
    "Metharme": _by_role("<|ROLE|>{}", assistant="model"),
    "Mistral-V1": _format("{}\n\n", " [INST] {}", " [/INST]{}</s>"),
    "Mistral-V2-V3": _format("{}\n\n", "[INST] {}", "[/INST]{}</s>"),
    "Mistral-V3-Tekken": _format("{}\n\n", "[INST]{}", "[/INST]{}</s>"),
    "Mistral-V7": _format("[SYSTEM_PROMPT] {}[/SYSTEM_PROMPT]", "[INST] {}", "[/INST]{}</s>"),
    "Mistral-V7-Tekken": _format("[SYSTEM_PROMPT]{}[/SYSTEM_PROMPT]", "[INST]{}", "[/INST]{}</s>"),
    "Phi-3": _by_role("<|ROLE|>\n{}<|end|>\n"),
    "Vicuna": _format("{}\n", "\nUSER: {}", "\nASSISTANT: {}"),
}


def plain_name(name: str) -> str:
    return name.strip().lower().removesuffix(".json")


def built_in(name: str) -> Adapter | None:
    return next((adapter for known, adapter in BUILT_IN.items() if known.lower() == plain_name(name)), None)

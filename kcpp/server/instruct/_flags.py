"""The flags that choose the instruct format."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from kcpp._bounded import read_small_file
from kcpp._errors import RequestError
from kcpp._settings import Flag, InputFile, Settings
from kcpp.server.instruct._adapter import Candidate, candidates_in
from kcpp.server.instruct._built_in import BUILT_IN, built_in, plain_name
from kcpp.server.json_flags import EMBEDDED_JSON, blaming, is_written_out, parse_json, read_json

_GROUP = "chat format"


def _is_a_name(value: str) -> bool:
    """A file of the user's own wins over a built-in adapter of that name."""
    is_known = plain_name(value) in ("", "autoguess") or built_in(value) is not None
    return is_known and not Path(value).is_file()


class InstructFlags(Settings):
    chatcompletionsadapter: Annotated[
        str,
        EMBEDDED_JSON,
        Flag("--chatcompletionsadapter", _GROUP, "ADAPTER"),
        InputFile(unless=lambda value: is_written_out(value) or _is_a_name(value)),
    ] = "AutoGuess"
    """Tags for chats and placeholders: a JSON file or object, or a name such as ChatML. Default: the model's own."""
    jinja: Annotated[bool, Flag("--jinja", _GROUP)] = False
    """Format chats without tools by the Jinja template, even if an adapter is named. With none, that is the default."""
    jinja_tools: Annotated[bool, Flag("--jinja_tools --jinja-tools --jinjatools", _GROUP)] = False
    """The same, for chats with tools too."""
    jinja_kwargs: Annotated[
        str, EMBEDDED_JSON, Flag("--jinja_kwargs --jinja-kwargs --jinjakwargs --chat-template-kwargs", _GROUP, "JSON")
    ] = ""
    """Variables for the template, under those of a request's `chat_template_kwargs`. Implies --jinja."""
    jinjatemplate: Annotated[str, Flag("--jinjatemplate --chat-template-file", _GROUP, "FILE"), InputFile()] = ""
    """A Jinja template in place of the model's own. Implies --jinja_tools."""
    jinjathink: Annotated[
        Literal["default", "true", "false"],
        BeforeValidator(lambda value: str(value).lower() or "default"),
        Flag("--jinjathink", _GROUP, "SWITCH"),
    ] = "default"
    """`true` or `false` sets the template's variable `enable_thinking`; `default` leaves it alone."""

    def check(self) -> None:
        _ = self.adapters, self.template, self.variables

    def prefers_jinja(self, has_tools: bool) -> bool:
        return self.jinja_tools or bool(self.jinjatemplate) or (not has_tools and bool(self.jinja or self.jinja_kwargs))

    @cached_property
    def adapters(self) -> list[Candidate]:
        value = self.chatcompletionsadapter
        if _is_a_name(value):
            return [Candidate((), adapter)] if (adapter := built_in(value)) else []
        with blaming("chatcompletionsadapter", value):
            try:
                return candidates_in(read_json(value))
            except FileNotFoundError:
                raise RequestError(f"is no file, and none of {', '.join(BUILT_IN)}") from None

    @cached_property
    def template(self) -> str:
        if not self.jinjatemplate:
            return ""
        with blaming("jinjatemplate", self.jinjatemplate):
            try:
                text = read_small_file(Path(self.jinjatemplate).expanduser()).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise RequestError("is not UTF-8; save it as UTF-8") from None
            if "{{" not in text or "\0" in text:
                raise RequestError("is no Jinja template in UTF-8")
            return text.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def variables(self) -> dict[str, Any]:
        try:
            given = parse_json(self.jinja_kwargs or "{}")
        except RequestError as error:
            raise RequestError(error.problem, "jinja_kwargs") from None
        if not isinstance(given, dict):
            raise RequestError("should be a JSON object", "jinja_kwargs")
        return given | ({} if self.jinjathink == "default" else {"enable_thinking": self.jinjathink == "true"})

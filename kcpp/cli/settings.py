"""The flags of the program itself. The model's and the server's are declared beside what they set."""

from typing import Annotated

from pydantic import Field, field_validator

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX, Flag, InputFile, Settings
from kcpp.engine.quantize import FILE_TYPES
from kcpp.server.json_flags import EMBEDDED_JSON


class ModelChoice(Settings):
    model: Annotated[list[str], Flag("--model -m", "model", "MODEL")] = []  # noqa: RUF012
    """A GGUF or older GGML file, a folder of safetensors, a URL, or hf:OWNER/REPO[/FILE|:QUANT]."""
    forced_version: Annotated[int, Flag("--forceversion", "model", bare="0")] = Field(0, ge=0)
    """Read a file from before GGUF as this version, by KoboldCpp's numbers. Default: 0, which detects it."""
    no_model: Annotated[bool, Flag("--nomodel", "model")] = False
    """Serve without a model, until one is swapped in."""
    use_cpu: Annotated[bool, Flag("--usecpu --noblas", "hardware")] = False
    """Use no GPU, whatever --gpulayers says."""
    autofit: Annotated[bool, Flag("--autofit --fit -fit", "hardware")] = False
    """Put as many layers on the GPU as fit, whatever --gpulayers and the other flags for placement say."""


class FileSettings(Settings):
    config: Annotated[str, Flag("--config", "files", "FILE")] = ""
    """Read flags from a .kcpps or .kcppt file or URL. Those on the command line win."""
    export_config: Annotated[str, Flag("--exportconfig", "files", "FILE")] = ""
    """Write the flags to a .kcpps file and exit."""
    export_template: Annotated[str, Flag("--exporttemplate", "files", "FILE")] = ""
    """Write them to a .kcppt file, without passwords or this computer's hardware settings, and exit."""
    download_dir: Annotated[str, Flag("--downloaddir", "files", "FOLDER", lasting=True)] = ""
    """Where to keep downloaded and converted models. Default: kcpp's data folder."""
    no_certify: Annotated[bool, Flag("--nocertify", "files", lasting=True)] = False
    """Download without checking the other server's certificate."""
    ignore_missing: Annotated[bool, Flag("--ignoremissing", "files")] = False
    """Start without a file that does not exist, even the model."""


class GenerationFlags(Settings):
    gendefaults: Annotated[str, EMBEDDED_JSON, Flag("--gendefaults", "generation", "JSON")] = ""
    """Settings for requests that leave them out, such as '{"temperature": 0.6}'."""
    overwrite: Annotated[bool, Flag("--gendefaultsoverwrite", "generation")] = False
    """Let --gendefaults win over the request."""
    default_length: Annotated[int | None, Flag("--defaultgenamt", "generation")] = Field(None, ge=1, le=INT32_MAX)
    """The most tokens to write for a request that does not say."""
    length_limit: Annotated[int, Flag("--genlimit --promptlimit", "generation")] = Field(0, ge=0, le=INT32_MAX)
    """The most tokens to write, whatever a request says. Also the length for --prompt and --benchmark."""
    banlist: Annotated[
        str, Flag("--banlist", "generation", "FILE"), InputFile(unless=lambda name: name == "cliches")
    ] = ""
    """Phrases to ban in every request: one on each line, or a JSON list. `cliches` is the list that ships with kcpp."""


class ProgramSettings(Settings):
    launch: Annotated[bool, Flag("--launch", "server")] = False
    """Open the chat in a browser once the model is ready."""
    show_launcher: Annotated[bool, Flag("--showgui", "server")] = False
    """Open the launcher's window with these flags, although a model is given. With --launch, it starts at once."""
    skip_launcher: Annotated[bool, Flag("--skiplauncher", "server")] = False
    """Do not open the launcher when no model is given."""
    on_ready: Annotated[str, Flag("--onready", "server", "COMMAND")] = ""
    """Run this shell command once the server is ready. Never taken from a config file."""
    prompt: Annotated[str | None, Flag("--prompt -p", "instead of serving", "TEXT")] = None
    """Print a continuation of TEXT and exit: 100 tokens, unless --genlimit or --gendefaults says otherwise."""
    cli: Annotated[bool, Flag("--cli", "instead of serving")] = False
    """Chat in the terminal. --prompt is then the system message."""
    benchmark: Annotated[str | None, Flag("--benchmark", "instead of serving", "CSV", bare="")] = None
    """Fill the context, write 100 tokens, print the speeds and exit. Adds a row to the CSV file, if one is named."""
    convert: Annotated[str, Flag("--convert", "instead of serving", "FILE")] = ""
    """Write the model to this new GGUF file and exit. Never taken from a config file."""
    quantize: Annotated[str, Flag("--quantize", "instead of serving", "TYPE")] = ""
    """The type for --convert, such as Q4_K_M or F16. Default: Q8_0 for safetensors, and an old file's own."""
    show_cache: Annotated[bool, Flag("--showcache", "instead of serving")] = False
    """List what the disk cache holds and exit."""
    clear_cache: Annotated[bool, Flag("--clearcache", "instead of serving")] = False
    """Empty the disk cache and exit."""
    unpack: Annotated[str, Flag("--unpack", "instead of serving", "FOLDER")] = ""
    """Copy the single file's contents and licences into an empty folder, from which it runs too, and exit."""
    foreground: Annotated[bool, Flag("--foreground", "output")] = False
    """On Windows, bring the console to the front at each request, so that the system does not slow it."""
    debugmode: Annotated[int, Flag("--debugmode", "output", bare="1")] = Field(0, ge=-1, le=1)
    """1, or no value: also print llama.cpp's log, prompts, replies and top candidates. -1: no request lines."""
    quiet: Annotated[bool, Flag("--quiet", "output")] = False
    """Keep prompts and replies off the console, even with --debugmode."""

    @field_validator("benchmark")
    @classmethod
    def _stdout_is_no_file(cls, path: str | None) -> str | None:
        return "" if path == "stdout" else path

    @field_validator("quantize")
    @classmethod
    def _is_a_type(cls, name: str) -> str:
        if name and name.upper() not in FILE_TYPES:
            raise ValueError(f"should be one of {', '.join(FILE_TYPES)}")
        return name.upper()

    def check(self) -> None:
        if self.quantize and not self.convert:
            raise RequestError("needs --convert FILE, which says where the result goes", "quantize")

    @property
    def serves(self) -> bool:
        return not self.cli and not self.convert and self.prompt is None and self.benchmark is None

    @property
    def shows_text(self) -> bool:
        return self.debugmode == 1 and not self.quiet

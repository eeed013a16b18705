"""The library's keywords. `make docs` writes this file from the settings' declarations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from kcpp._library.kinds import (
    AdapterChoice,
    AdapterSources,
    Drafter,
    LogitsProcessor,
    MediaFile,
    Source,
    StoppingCriterion,
    Tool,
)
from kcpp._library.results import Progress


class SamplingOptions(TypedDict, total=False):
    """How tokens are drawn."""

    temperature: float | None
    """Higher is more varied. 0 always takes the likeliest token. Default: 0.75."""
    min_p: float | None
    """Drops tokens that are less than this share as likely as the best. 0 is off. Default: 0.0."""
    top_p: float | None
    """Keeps the likeliest tokens until their probabilities add up to this. 1 is off. Default: 0.92."""
    top_k: int | None
    """Keeps this many of the likeliest tokens. Below 1 is off. Default: 100."""
    top_a: float | None
    """Drops tokens below this times the square of the best one's probability. 0 is off. Default: 0.0."""
    tfs: float | None
    """Tail-free: cuts where the sorted probabilities flatten out. Lower cuts sooner; 1 is off. Default: 1.0."""
    typical_p: float | None
    """Keeps the tokens of most ordinary surprise, until their probabilities pass this. 1 is off. Default: 1.0."""
    top_n_sigma: float | None
    """Drops tokens more than this many standard deviations below the best logit. 0 or less is off. Default: 0.0."""
    min_keep: int | None
    """No stage leaves fewer tokens than this. Default: 1."""
    dynatemp_range: float | None
    """Lets the temperature move this far each way: up when the model is unsure, down when it is sure. 0 is off.
    Default: 0.0."""
    dynatemp_exponent: float | None
    """Above 1, the temperature rises only when the model is very unsure. Default: 1.0."""
    smoothing_factor: float | None
    """Evens out the best tokens and sinks the rest. Higher is tamer; 0 is off. Default: 0.0."""
    smoothing_curve: float | None
    """Above 1, smoothing sinks the unlikely tokens more steeply. Default: 1.0."""
    xtc_probability: float | None
    """How often XTC drops every token above `xtc_threshold` but the least likely of them. 0 is off. Default: 0.0."""
    xtc_threshold: float | None
    """The probability from which XTC counts a token as obvious. Above 0.5 is off. Default: 0.2."""
    adaptive_target: float | None
    """Adaptive-p: favours tokens of about this probability. 0 or less is off. Default: -1.0."""
    adaptive_decay: float | None
    """How long adaptive-p remembers its earlier draws. Held between 0.01 and 0.99. Default: 0.9."""
    mirostat: int | None
    """1 or 2 steers the surprise towards `mirostat_tau`, in place of every stage that cuts. 0 is off. Default: 0."""
    mirostat_tau: float | None
    """The surprise to aim for, in bits. Default: 5.0."""
    mirostat_eta: float | None
    """How quickly mirostat corrects itself. Default: 0.1."""
    infill_sampler: bool | None
    """For filling in code: merges tokens that start alike, and ends the reply where the model is unsure. Default:
    False."""
    sampler_order: Sequence[int] | None
    """The stages to run: 0 top-k, 1 top-a, 2 top-p and min-p, 3 tail-free, 4 typical, 5 temperature, 6 penalties.
    Default: [6, 0, 1, 3, 4, 2, 5]."""
    repetition_penalty: float | None
    """Divides the logit of each recent token. 1 is off. If several of its names are sent, the largest counts. Default:
    1.0."""
    repetition_penalty_range: int | None
    """How many last tokens count as recent, the prompt included. Below 1 counts as 1. Default: 320."""
    rep_pen_slope: float | None
    """Weakens `repetition_penalty` in the older half of the range. 0, and 1 or more, are off. Default: 1.0."""
    presence_penalty: float | None
    """Subtracted from the logit of each recent token. Default: 0.0."""
    frequency_penalty: float | None
    """Subtracted from the logit of a recent token for each time that it stands in the range. Default: 0.0."""
    dry_multiplier: float | None
    """DRY: the penalty for a token that would extend a repeated run. 0 is off. Default: 0.0."""
    dry_base: float | None
    """That penalty grows by this factor with each further token of the run. Default: 1.75."""
    dry_allowed_length: int | None
    """Runs shorter than this are not penalised. Default: 2."""
    dry_penalty_last_n: int | None
    """How many last tokens DRY searches. 0 or less is all of them. Default: 320."""
    dry_sequence_breakers: Sequence[str] | None
    """A run ends at any of these texts, so that names and formatting may repeat."""
    banned_strings: Sequence[str | Mapping[str, Any]] | None
    """Phrases that the reply must not hold."""
    ban_cliches: bool | None
    """Also ban the clichés on the list that ships with kcpp. Default: False."""
    logit_bias: Mapping[int, float] | None
    """Added to the logits of these token ids, within -100 to 100. Minus infinity bans one."""
    custom_token_bans: Sequence[int] | None
    """Token ids that are never drawn."""
    negative_prompt: str | None
    """What the reply should steer away from."""
    guidance_scale: float | None
    """How hard it steers away. 1 is off. Default: 1.0."""
    reasoning_budget: int | None
    """The most tokens of thinking. 0 closes a thinking block at once; -1 is unlimited. Default: -1."""
    reasoning_effort: Literal["", "none", "minimal", "low", "medium", "high", "xhigh", "max", "auto"] | None
    """Sets that budget as a share of `max_tokens`: none 0, minimal 10%, low 25%, medium 50%, high unlimited."""
    reasoning_budget_message: str | None
    """Written before a closing tag that the budget forces."""
    reasoning_start: str | None
    """The tag that opens a thinking block. Empty takes the chat template's, or else `<think>`."""
    reasoning_end: str | None
    """The tag that closes it."""
    grammar: str | None
    """GBNF, or a JSON Schema as text."""
    json_schema: Any
    """A JSON Schema, or a type that pydantic knows. The reply's `parsed` is then of that type."""
    grammar_root: str | None
    """The GBNF rule to start from. Default: root."""
    grammar_triggers: Sequence[str] | None
    """Makes the grammar lazy: it applies from the first of these texts that is written, that text included."""
    seed: int | None
    """Seeds the draws. -1 picks a seed at random. Default: -1."""
    min_tokens: int | None
    """No end token is drawn before this many. A stop string still ends the reply. Default: 0."""
    ban_eos_token: bool | None
    """Never draw an end token. Default: False."""
    bypass_eos: bool | None
    """An end token may be drawn, and does not end the reply. Cancels `ban_eos_token`; has no effect under a grammar.
    Default: False."""
    logits_processors: Sequence[LogitsProcessor] | None
    """Change the logits before each draw, in order."""
    stopping_criteria: Sequence[StoppingCriterion] | None
    """Any of them ends the reply by returning true."""
    drafter: Drafter | None
    """Guesses the next tokens, which changes only the speed."""


class _ReplyOptions(SamplingOptions, total=False):
    """For completions and chats alike."""

    max_tokens: int | None
    """The most tokens to write. Default: the context's size."""
    stop: str | Sequence[str] | None
    """The reply ends at the first of these strings."""
    trim_stop: bool | None
    """Leave the stop string out of the reply. Default: True."""
    render_special: bool | None
    """Control tokens appear in the reply, by name. Default: False."""
    memory: str | None
    """Text that goes before the prompt, and stays when the prompt is trimmed."""
    max_context_length: int | None
    """A smaller context for this call, of at least 16 tokens."""
    context_overflow: Literal["auto", "trim", "error"] | None
    """What a prompt that is too long gets. Default: an error."""
    cache_prompt: bool | None
    """If false, nothing is reused or drafted, and the pool is emptied first unless another request is running. Default:
    True."""
    exact_cache: bool | None
    """Reuse only what a cold read would compute: no shifted or spliced text. Default: False."""
    cache_key: str | None
    """Shifted and spliced text is reused only among calls that have the same key."""
    prediction: str | None
    """Text that the reply may resemble, to draft from. It changes only the speed. OpenAI's object is read too."""
    logprobs: bool | None
    """Report each token's log-probability. Default: False."""
    top_logprobs: int | None
    """And this many of the likeliest alternatives. Above 0, it turns `logprobs` on. Default: 0."""
    post_sampling_probs: bool | None
    """Report the probabilities that the samplers left, not the model's own. Default: False."""
    lora: AdapterChoice | None
    """The loaded LoRAs to apply: names, or names with scales. Those that are left out are off."""
    control_vectors: AdapterChoice | None
    """The same, for control vectors."""
    images: Sequence[MediaFile] | None
    """Paths, files' bytes or Pillow's images. `<__media__>` marks a place."""
    audio: Sequence[Source | bytes] | None
    """Sounds, in the same way, after the images."""


class CompletionOptions(_ReplyOptions, total=False):
    """How a prompt is continued."""

    echo: bool | None
    """Start the reply's text with the prompt, and with `logprobs` score the prompt too. Default: False."""
    suffix: str | None
    """The text that follows the reply, for a model that was trained to fill in the middle."""
    suffix_first: bool | None
    """Put the suffix before the prefix, as some such models were trained. Default: False."""
    n_keep: int | None
    """First tokens of a plain prompt that stay when the context is full, up to 3/4 of it. -1 is that many. Default:
    0."""


class ChatOptions(_ReplyOptions, total=False):
    """How a chat is rendered and answered."""

    tools: Sequence[Tool] | None
    """Functions with annotations and a docstring, or objects in OpenAI's form."""
    tool_choice: str | Mapping[str, Any] | None
    """`auto`, `none`, `required`, a tool's name, or OpenAI's object."""
    parallel_tool_calls: bool | None
    """A reply may hold several calls. Default: True."""
    chat_template: str | None
    """Jinja, in place of the model's own template."""
    continue_assistant_turn: bool | None
    """A final assistant message is the start of the reply, which the model continues. Default: True."""
    add_generation_prompt: bool | None
    """End the prompt by opening the assistant's turn. Default: True."""
    encapsulate_thinking: bool | None
    """Give the model's thinking apart from its text, without the tags. Default: True."""
    enable_thinking: bool | None
    """Sets the template's variable of that name."""
    chat_template_kwargs: Mapping[str, Any] | None
    """Variables for the chat template."""
    template_name: str | None
    """One of the model file's named templates."""


class LoadOptions(TypedDict, total=False):
    """How a model is found, placed and run."""

    on_progress: Callable[[Progress], object] | None
    """Is told how far the load is. An exception cancels it."""
    lora: AdapterSources | None
    """LoRAs to load: sources, or sources with scales."""
    control_vectors: AdapterSources | None
    """The same, for control vectors."""
    chat_template: str | None
    """Jinja, in place of the model's own template."""
    download_dir: Source | None
    """Where to keep downloaded and converted models."""
    no_certify: bool | None
    """Download without checking the other server's certificate."""
    forced_version: int | None
    """Read a file from before GGUF as this version."""
    exact_cache: bool | None
    """Reuse only what a cold read would compute: never shift or splice."""
    no_cache: bool | None
    """Reuse nothing: read every prompt from its start."""
    smart_context: bool | None
    """Where text cannot be shifted, drop half of a nearly full prompt at once, so that the next turns are quick."""
    no_cache_refresh: bool | None
    """Do not spend idle time on reading shifted and spliced text again."""
    checkpoints: int | None
    """Points to go back to in each conversation, for sliding-window, recurrent and hybrid models. Default: 8."""
    checkpoint_interval: int | None
    """Tokens between the newest of them; older ones lie further apart. Default: 128."""
    cache_ram: int | None
    """RAM for checkpoints and conversations outside the pool. Default: half of what is spare, up to 16 GiB. In MiB."""
    no_disk_cache: bool | None
    """Keep no conversations on disk. Default: true, unless there is a `cache_dir`."""
    cache_dir: Source | None
    """Where the disk cache is. Default: in the user's cache folder."""
    cache_disk: int | None
    """The size of the disk cache, for all models together. Default: a tenth of the free space, up to 32 GiB. In MiB."""
    cache_writes: int | None
    """The most to write to the disk cache in an hour. Default: 16 GiB. In MiB."""
    threads: int | None
    """CPU threads. Default: one for each physical core."""
    batch_threads: int | None
    """CPU threads for steps of more than one token, as in a prompt. Default: as `threads`."""
    kernels: Literal["auto", "avx2", "stock"] | None
    """What computes on the CPU: auto (kcpp's own kernels), avx2 (those, without AVX-512) or stock (llama.cpp's)."""
    high_priority: bool | None
    """Let the model go before other programs, as `priority` 2."""
    priority: int | None
    """The model's claim on the CPU: -1 low, 0 normal, 1 medium, 2 high, 3 real-time."""
    numa: Literal["off", "distribute", "isolate", "numactl"] | None
    """With several memory nodes: distribute threads over all, isolate them on one, or follow numactl."""
    no_op_offload: bool | None
    """Never send weights in RAM to a GPU to read a prompt."""
    batch_size: int | None
    """Tokens of a prompt that are read in one step. -1 is the smallest, 16. Default: 512."""
    micro_batch_size: int | None
    """Tokens in one pass through the model, which decides the working memory. Default: as `batch_size`."""
    no_flash_attention: bool | None
    """Compute attention the plain way. `cache_type` then quantizes only the K cache."""
    full_window_cache: bool | None
    """Let sliding-window layers keep every token: more memory, and less to read again after an edit."""
    expert_cache: int | None
    """GPU memory for the most used of the experts that are in RAM. In MiB."""
    gpu_layers: int | Literal["all"] | None
    """Layers to put on a GPU, or `all`. Default: -1, as many as fit."""
    fit_margin: int | None
    """Memory that fitting leaves free on each GPU. Default: 1024. In MiB."""
    devices: str | Sequence[str] | None
    """The GPUs to use, as --listdevices names them and separated by commas, or `none`. Default: all."""
    split_mode: Literal["layer", "row", "tensor", "none"] | None
    """How several GPUs share the model: layer (the default), row, tensor, or none (only `main_gpu` is used)."""
    main_gpu: int | None
    """The GPU, counted from 0, for `split_mode` none, or for all but the matrices with `split_mode` row."""
    tensor_split: Sequence[float] | None
    """Each GPU's share of the model, such as 3 1. Default: by their free memory."""
    cache_in_ram: bool | None
    """Keep the K and V cache in RAM, even for layers on a GPU."""
    tensor_overrides: str | Sequence[str] | None
    """Put tensors whose names match a regular expression on a device: PATTERN=DEVICE,... such as ffn_up=CPU."""
    cpu_expert_layers: int | None
    """Keep the experts of the first N layers in RAM. With no value, those of all layers."""
    cpu_expert_parts: Literal["all", "down", "upgate"] | None
    """Which of their matrices `cpu_expert_layers` keeps there: all (the default), down, or upgate (up and gate)."""
    cache_type: Literal["f32", "f16", "bf16", "f8_e4m3", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"] | None
    """The type of the K and V cache: f16 (the default), f32, bf16, f8_e4m3, q8_0, q5_1, q5_0, q4_1, q4_0 or iq4_nl."""
    key_cache_type: Literal["f32", "f16", "bf16", "f8_e4m3", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"] | None
    """The type of the K cache alone."""
    value_cache_type: Literal["f32", "f16", "bf16", "f8_e4m3", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"] | None
    """The type of the V cache alone."""
    use_mmap: bool | None
    """Map the file in place of reading it. Processes then share it, and it may be larger than RAM."""
    no_mmap: bool | None
    """Never map the file."""
    use_mlock: bool | None
    """Lock the weights in RAM, so that they are never swapped out."""
    load_mode: Literal["auto", "none", "mmap", "mlock", "mmap+mlock", "dio"] | None
    """Those three under llama.cpp's names: auto, none, mmap, mlock or mmap+mlock; or dio, for direct I/O."""
    lazy_mode: Literal["auto", "on", "off"] | None
    """Read the huge tables of some models only as they are needed: on, off, or auto (those over 4 GiB)."""
    check_tensors: bool | None
    """Refuse a file whose weights hold a value that is not a number."""
    no_repack: bool | None
    """Keep the weights in the file's layout, although the CPU is then slower."""
    no_host: bool | None
    """Lay out weights in RAM for the CPU, and not for a GPU to read prompts with."""
    ram_budget: int | None
    """The RAM to plan with. Default: what is free when the model loads. In MiB."""
    no_memory_check: bool | None
    """Load the model even if it seems too big for memory."""
    rope_config: Sequence[float] | None
    """The RoPE frequency scale and, if a second value is given, its base. A scale of 0 leaves both automatic."""
    native_context: int | None
    """Stretch RoPE as if the model had been trained on N tokens, whatever base and scale are given."""
    rope_freq_base: float | None
    """The base alone."""
    rope_freq_scale: float | None
    """The frequency scale alone: 0.25 stretches the context four times."""
    rope_stretch: float | None
    """Its inverse: 4 stretches the context four times."""
    rope_scaling: Literal["auto", "none", "linear", "yarn"] | None
    """How the scale is applied: none, linear or yarn. Default: as the model says."""
    yarn_original_context: int | None
    """The context that YaRN stretches. This and the next four are the model's own unless given."""
    yarn_extrapolation: float | None
    """YaRN's share of extrapolation. 0 is plain interpolation."""
    yarn_attention: float | None
    """A factor on queries and keys. It counts only where the share of extrapolation is 0."""
    yarn_beta_fast: float | None
    """Dimensions that turn more often than this in the original context are not stretched."""
    yarn_beta_slow: float | None
    """Those that turn less often than this are stretched in full."""
    no_draft: bool | None
    """Write one token a step: guess none ahead, from any source."""
    draft_amount: int | None
    """The most tokens in one draft, of which 63 can be used. Each step's length is chosen by itself. Default: 32."""
    draft_model: Source | None
    """A smaller model with the same vocabulary, or an MTP, EAGLE-3 or DFlash drafter. Named as for `kcpp.load`."""
    no_mtp: bool | None
    """Do not load the model's own multi-token prediction layers."""
    draft_gpu_layers: int | Literal["all"] | None
    """The draft model's layers on a GPU, or `all`. Default: -1, as many as fit."""
    draft_tensor_split: Sequence[float] | None
    """Each GPU's share of the draft model."""
    draft_devices: str | Sequence[str] | None
    """The GPUs for the draft model. Default: those of `devices`."""
    draft_key_cache_type: (
        Literal["f32", "f16", "bf16", "f8_e4m3", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"] | None
    )
    """The type of the draft model's K cache."""
    draft_value_cache_type: (
        Literal["f32", "f16", "bf16", "f8_e4m3", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"] | None
    )
    """The type of its V cache."""
    mmproj: Source | None
    """The projector for images or audio: a file, a URL or hf:OWNER/REPO/FILE. Default: the one beside the model."""
    no_mmproj: bool | None
    """Use no projector, and fetch none."""
    mmproj_on_cpu: bool | None
    """Keep the projector off the GPU."""
    max_image_side: int | None
    """A larger image is first scaled down to this many pixels on its longer side. Default: 1024."""
    min_image_tokens: int | None
    """The fewest tokens for an image, where the model takes any size. Default: -1, the model's own."""
    max_image_tokens: int | None
    """The most tokens for an image, where the model takes any size. Default: -1, the model's own."""
    max_megapixels: int | None
    """A larger image is refused before it is decoded. Default: 64."""
    max_audio_seconds: int | None
    """Longer audio is refused before it is decoded. Default: 600."""
    context_size: int | None
    """Tokens in one conversation. Default: 8192, or what the model was trained on if that is less."""
    pool_size: int | None
    """Tokens in all conversations together. Default: one context, and up to four where memory is plentiful."""
    parallel_requests: int | None
    """Requests that generate at once; the rest wait. Default: up to 8, as memory allows."""
    no_bos_token: bool | None
    """Never put the BOS token before a prompt."""
    metadata_overrides: str | Sequence[str] | Mapping[str, str | float] | None
    """Replace the file's metadata: values by key, or as KEY=TYPE:VALUE."""
    active_experts: int | None
    """Experts that work on each token. Default: as the file says."""
    vocabulary_only: bool | None
    """Load no weights: only tokenize and render chats."""
    rpc_hosts: str | Sequence[str] | None
    """Use other machines' devices like GPUs: HOST:PORT,... where each runs --rpcmode host."""

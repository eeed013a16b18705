/* The C interface of kcpp's engine, and its manual.
 *
 * Structs   Each starts with `size`, which the caller sets to sizeof the struct. Fields are only ever appended, and
 *           a caller that was built before one was gets the behaviour from before.
 * Text      UTF-8, as a pointer and a length in bytes. It may hold NUL and needs none at its end.
 * Memory    The caller owns every argument, and may free it once the call returns. Results of varying length go
 *           into a kcpp_buffer that the caller provides.
 * Errors    A function that can fail returns a kcpp_status and describes any but KCPP_OK in `error`, which may be
 *           NULL. No exception leaves the library. llama.cpp itself can abort on a malformed model or a lost
 *           device; only a separate process contains that.
 * Threads   Any function may be called from any thread, at the same time as any other, except those that close.
 *           One thread at a time waits for a model's events.
 *
 * The Python binding is generated from this file, less its preprocessor lines: keep to plain declarations.
 */
#ifndef KCPP_EXPOSE_H
#define KCPP_EXPOSE_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(KCPP_BUILDING)
#define KCPP_API __declspec(dllexport)
#elif defined(_WIN32)
#define KCPP_API __declspec(dllimport)
#else
#define KCPP_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum kcpp_status {
    KCPP_OK = 0,
    KCPP_INVALID_ARGUMENT = 1, /* the caller's input is at fault; `field` says which */
    KCPP_LOAD_FAILED = 2,      /* the file is no model that can run here */
    KCPP_ENGINE_FAILED = 3,
    KCPP_CANCELLED = 4,        /* a callback said to stop */
    KCPP_BUFFER_TOO_SMALL = 5, /* nothing was consumed: call again with `length` bytes of room */
    KCPP_TIMED_OUT = 6,
    KCPP_STOPPED = 7,         /* kcpp_model_stop was called */
    KCPP_CONTEXT_EXCEEDED = 8 /* the prompt is too long, and may not or cannot be trimmed */
} kcpp_status;

typedef struct kcpp_error {
    size_t size;
    char field[64];        /* the setting at fault, by its name here or in docs/sampling.md; or empty */
    char message[1024];    /* one sentence for the user, cut between characters if too long; ends in NUL */
    int32_t prompt_tokens; /* these two are set with KCPP_CONTEXT_EXCEEDED only */
    int32_t prompt_room;   /* the most tokens that would fit */
} kcpp_error;

typedef struct kcpp_buffer {
    size_t size;
    void* data;
    size_t capacity; /* bytes of room at `data` */
    size_t length;   /* set by the call: bytes written, or bytes needed after KCPP_BUFFER_TOO_SMALL */
} kcpp_buffer;

/* A list of texts, which lie one after another in `bytes`. Where a pointer to one is NULL, the list is empty. */
typedef struct kcpp_strings {
    size_t size;
    const char* bytes;
    const size_t* lengths;
    size_t count;
} kcpp_strings;

/* ---- The process ---- */

typedef enum kcpp_log_level {
    KCPP_LOG_NONE = 0,
    KCPP_LOG_ERROR = 1,
    KCPP_LOG_WARNING = 2,
    KCPP_LOG_INFO = 3,
    KCPP_LOG_DEBUG = 4
} kcpp_log_level;

/* With either limit, kcpp's own CPU kernels are off. A build for one machine keeps its one CPU module. */
typedef enum kcpp_cpu_limit {
    KCPP_CPU_LIMIT_NONE = 0,    /* the best CPU module that this CPU can run */
    KCPP_CPU_LIMIT_NO_AVX2 = 1, /* AVX at most */
    KCPP_CPU_LIMIT_FAILSAFE = 2 /* the baseline, and no GPU module is loaded */
} kcpp_cpu_limit;

typedef struct kcpp_init_options {
    size_t size;
    const char* backend_folder; /* holds llama.cpp's backend modules; no other folder is searched */
    size_t backend_folder_length;
    int32_t log_level; /* a kcpp_log_level: how much of llama.cpp's log goes to standard error */
    int32_t cpu_limit; /* a kcpp_cpu_limit */
} kcpp_init_options;

/* Loads the backends. Call it before opening a model. Once it has succeeded, later calls load nothing, and set the
 * log. */
KCPP_API kcpp_status kcpp_init(const kcpp_init_options* options, kcpp_error* error);

/* Gets one line without its line break, and its kcpp_log_level. It is called on whichever thread logs. */
typedef void (*kcpp_log_callback)(int32_t level, const char* line, size_t line_length);

/* Sends llama.cpp's log to `callback` too, up to that kcpp_log_level, for the whole process. NULL ends that. */
KCPP_API void kcpp_log_to(kcpp_log_callback callback, int32_t level);

/* Writes a JSON list of {"name", "description", "free", "total"}, in bytes: the devices of `rpc_hosts`, and then the
 * GPUs. That is the order in which a model's layers go to them. */
KCPP_API kcpp_status kcpp_list_devices(const kcpp_strings* rpc_hosts, kcpp_buffer* text, kcpp_error* error);

typedef struct kcpp_rpc_options {
    size_t size;
    const char* address; /* IPV4:PORT, to listen on */
    size_t address_length;
    const kcpp_strings* devices; /* by name, where "CPU" is one; empty: the GPUs, or else the CPU */
    int32_t threads;             /* 0: one for each physical core */
} kcpp_rpc_options;

/* Writes the devices that kcpp_rpc_serve would lend, as kcpp_list_devices does. */
KCPP_API kcpp_status kcpp_rpc_devices(const kcpp_rpc_options* options, kcpp_buffer* text, kcpp_error* error);

/* Lends the devices to one client after another, and returns only if it cannot listen. The protocol has no
 * authentication and no encryption: whoever can connect can take over the process. */
KCPP_API kcpp_status kcpp_rpc_serve(const kcpp_rpc_options* options, kcpp_error* error);

/* ---- Models ---- */

typedef struct kcpp_model kcpp_model;

/* Called on the opening thread with a fraction from 0 to 1. Returning 0 cancels. */
typedef int32_t (*kcpp_progress_callback)(float fraction, void* user_data);

/* What computes on the CPU. A CPU that cannot run the choice gets the next one down. */
typedef enum kcpp_kernels {
    KCPP_KERNELS_AUTO = 0, /* kcpp's own, with the best instructions that the CPU has */
    KCPP_KERNELS_AVX2 = 1, /* kcpp's own, without AVX-512 */
    KCPP_KERNELS_STOCK = 2 /* llama.cpp's */
} kcpp_kernels;

typedef enum kcpp_reuse {
    KCPP_REUSE_APPROXIMATE = 0, /* text may also be moved, where that saves a noticeable wait */
    KCPP_REUSE_EXACT = 1,       /* only what a cold read would have computed */
    KCPP_REUSE_NONE = 2         /* as if every request had cache_prompt 0 */
} kcpp_reuse;

/* docs/smartcache.md says what is reused and stored. A budget of -1 is chosen to suit the machine. */
typedef struct kcpp_cache_options {
    size_t size;
    const char* folder; /* for the disk cache, and made when it is first needed; empty: nothing is written or read */
    size_t folder_length;
    int64_t ram_bytes;  /* for checkpoints, saved states and conversations that have left the pool */
    int64_t disk_bytes; /* for all models' files in the folder */
    int64_t disk_bytes_per_hour;
    int32_t reuse;               /* a kcpp_reuse */
    int32_t checkpoints;         /* for each conversation, where memory cannot be rewound */
    int32_t checkpoint_interval; /* tokens between them */
    int32_t refresh;             /* read approximate text again while no request is running */
    int32_t smart_context;       /* where text cannot be moved, halve a prompt that is nearly full */
} kcpp_cache_options;

/* docs/loading.md says more about the next four structs. */

typedef enum kcpp_split_mode {
    KCPP_SPLIT_LAYER = 0,
    KCPP_SPLIT_NONE = 1, /* only `main_gpu` is used */
    KCPP_SPLIT_ROW = 2,
    KCPP_SPLIT_TENSOR = 3
} kcpp_split_mode;

typedef enum kcpp_expert_parts {
    KCPP_EXPERTS_ALL = 0,
    KCPP_EXPERTS_DOWN = 1,
    KCPP_EXPERTS_UP_AND_GATE = 2
} kcpp_expert_parts;

/* Where one model's weights and cache go. */
typedef struct kcpp_placement {
    size_t size;
    int32_t gpu_layers;          /* -1: as many as fit */
    int32_t main_gpu;            /* an index into the devices; -1: not given */
    int32_t split_mode;          /* a kcpp_split_mode */
    const kcpp_strings* devices; /* as kcpp_list_devices names them; empty: all; "none": only the CPU */
    const float* tensor_split;   /* each device's share; empty: by free memory */
    size_t tensor_split_count;
    const kcpp_strings* tensor_overrides; /* each is PATTERN=DEVICE, where "CPU" is one; the first match wins */
    int32_t cpu_expert_layers;            /* the experts of this many first layers stay in RAM */
    int32_t cpu_expert_parts;             /* a kcpp_expert_parts: which of their matrices */
    int64_t fit_margin_bytes;             /* what fitting leaves free on each device; -1: 1 GiB */
    const char* key_cache_type;           /* ggml's name, such as "q8_0"; empty: "f16" */
    size_t key_cache_type_length;
    const char* value_cache_type;
    size_t value_cache_type_length;
    int32_t cache_in_ram; /* even for layers on a device */
} kcpp_placement;

typedef enum kcpp_load_mode {
    KCPP_LOAD_AUTO = 0, /* read if kcpp's kernels can pack the weights and memory allows, or else mapped */
    KCPP_LOAD_READ = 1,
    KCPP_LOAD_MAPPED = 2, /* the weights then need not fit in RAM */
    KCPP_LOAD_READ_AND_LOCKED = 3,
    KCPP_LOAD_MAPPED_AND_LOCKED = 4,
    KCPP_LOAD_DIRECT = 5 /* read past the system's file cache */
} kcpp_load_mode;

typedef enum kcpp_lazy_mode { KCPP_LAZY_AUTO = 0, KCPP_LAZY_OFF = 1, KCPP_LAZY_ON = 2 } kcpp_lazy_mode;

typedef struct kcpp_weight_options {
    size_t size;
    int32_t load_mode;       /* a kcpp_load_mode */
    int32_t lazy_mode;       /* a kcpp_lazy_mode: whether a model's huge tables are read only on demand */
    int32_t check_tensors;   /* refuse weights that are not finite */
    int32_t no_repack;       /* keep the file's layout */
    int32_t no_host;         /* lay out weights in RAM for the CPU, not for a GPU to read */
    int32_t no_memory_check; /* load what seems too big */
} kcpp_weight_options;

typedef enum kcpp_numa {
    KCPP_NUMA_OFF = 0,
    KCPP_NUMA_DISTRIBUTE = 1,
    KCPP_NUMA_ISOLATE = 2,
    KCPP_NUMA_NUMACTL = 3
} kcpp_numa;

typedef struct kcpp_compute_options {
    size_t size;
    int32_t batch_threads;    /* for steps of more than one token; 0: as `threads` */
    int32_t batch_size;       /* tokens in one step; 0: 512 */
    int32_t micro_batch_size; /* tokens in one pass; 0: as `batch_size` */
    int32_t priority;         /* from -1 to 3; of the process, or on Linux of the opening thread and the model's */
    int32_t numa;             /* a kcpp_numa; the first that a process sets stays */
    int32_t no_flash_attention;
    int32_t full_window_cache;   /* sliding-window layers keep every token */
    int32_t no_op_offload;       /* never send weights in RAM to a GPU for a prompt */
    uint64_t expert_cache_bytes; /* on the GPUs, for experts that are in RAM */
} kcpp_compute_options;

typedef enum kcpp_rope_scaling {
    KCPP_ROPE_AUTO = 0,
    KCPP_ROPE_NONE = 1,
    KCPP_ROPE_LINEAR = 2,
    KCPP_ROPE_YARN = 3
} kcpp_rope_scaling;

/* With no scaling, base or scale, a plain model's base is raised to suit a context beyond its training. */
typedef struct kcpp_rope_options {
    size_t size;
    int32_t rope_scaling; /* a kcpp_rope_scaling */
    float rope_freq_base; /* for these four, 0 is the model's own */
    float rope_freq_scale;
    int32_t native_context; /* raise any model's base as if it had been trained on this; beats base and scale */
    int32_t yarn_original_context;
    float yarn_extrapolation; /* for these four, -1 is the model's own */
    float yarn_attention;
    float yarn_beta_fast;
    float yarn_beta_slow;
} kcpp_rope_options;

/* docs/drafting.md says where drafts come from, and how they are chosen. */
typedef struct kcpp_draft_options {
    size_t size;
    const char* path; /* a GGUF file with a draft model or a trained drafter; may be empty */
    size_t path_length;
    const kcpp_placement* placement; /* of that file; NULL: the defaults */
    int32_t longest;       /* tokens in one draft, of which 63 can be used; 0: draft nothing, from any source */
    int32_t no_own_layers; /* do not load the model's multi-token prediction layers */
} kcpp_draft_options;

/* docs/media.md says how images and audio are read. */
typedef struct kcpp_media_options {
    size_t size;
    const char* projector; /* a GGUF file; empty: the model reads only text */
    size_t projector_length;
    int32_t is_optional; /* if it does not load, the model opens without it, and a note says why */
    int32_t on_cpu;
    int32_t min_image_tokens; /* where the projector takes any size; 0: its own limit */
    int32_t max_image_tokens;
    int32_t max_pixels;  /* a larger image is refused before it is decoded; 0: 2^26 */
    int32_t max_seconds; /* the same for a sound; 0: 600 */
} kcpp_media_options;

typedef struct kcpp_model_options {
    size_t size;
    const char* path; /* a GGUF file, or the first part of a split one */
    size_t path_length;
    int32_t context_size;      /* tokens in one conversation; 0: 8,192, or what the model was trained on if less */
    int32_t pool_size;         /* tokens in all conversations together; 0: by spare memory */
    int32_t parallel_requests; /* requests in one batch; 0: by spare memory */
    int32_t threads;           /* 0: one for each physical core */
    int32_t kernels;           /* a kcpp_kernels */
    int32_t no_bos_token;      /* never put BOS before a text prompt */
    uint64_t available_memory; /* bytes of RAM that are free now; 0: assume that the model fits, with none spare */
    kcpp_progress_callback on_progress; /* may be NULL */
    void* user_data;
    const kcpp_cache_options* cache;    /* NULL: the defaults, with no disk cache */
    const kcpp_placement* placement;    /* NULL: as many layers on GPUs as fit */
    const kcpp_weight_options* weights; /* for these three, NULL is the defaults */
    const kcpp_compute_options* compute;
    const kcpp_rope_options* rope;
    const kcpp_strings* metadata_overrides; /* each is KEY=TYPE:VALUE, with the type int, float, bool or str */
    const kcpp_strings* rpc_hosts;          /* each is HOST:PORT; their devices count as GPUs */
    int32_t active_experts;                 /* 0: as the file says */
    int32_t vocabulary_only;                /* load no weights: the functions for text work, and requests are refused */
    const kcpp_draft_options* drafts;       /* NULL: the defaults, with up to 32 tokens */
    const kcpp_media_options* media;        /* may be NULL */
} kcpp_model_options;

/* Works out, without loading any weights, what kcpp_model_open would choose and take. Writes a JSON object:
 *   "context_size", "pool_size", "layers", "gpu_layers"
 *   "places"           a list of {"name", "description", "weights", "context", "compute", "companions", "available"},
 *                      in bytes, for "RAM" and each device; companions are the projector and the draft model
 *   "problem"          why kcpp_model_open would refuse it as too big, and what would fit; or empty
 *   "fitting_context"  with a problem, the largest context that fits, or 0 */
KCPP_API kcpp_status kcpp_model_estimate(const kcpp_model_options* options, kcpp_buffer* text, kcpp_error* error);

/* Loads the model, warms it up and starts its scheduler thread. Any number of models can be open. */
KCPP_API kcpp_status kcpp_model_open(const kcpp_model_options* options, kcpp_model** model, kcpp_error* error);

/* Cancels every request and returns once the disk cache is written, which takes at most about a minute. Their
 * last events can be read at once; after those, kcpp_event_wait returns KCPP_STOPPED. Stopping twice is safe. */
KCPP_API void kcpp_model_stop(kcpp_model* model);

/* A number that grows while the model computes, moves a conversation or waits for its turn, even where no event
 * comes. If it stands still while a request is unfinished, the model hangs. A step on a GPU counts only at its end. */
KCPP_API uint64_t kcpp_model_pulse(kcpp_model* model);

/* Stops and frees the model. No other call on it may be running or follow. NULL is safe. */
KCPP_API void kcpp_model_close(kcpp_model* model);

typedef enum kcpp_memory_kind {
    KCPP_MEMORY_REWINDABLE = 0, /* attention over the whole conversation */
    KCPP_MEMORY_WINDOW = 1,     /* some layers keep only a sliding window */
    KCPP_MEMORY_RECURRENT = 2   /* some or all layers keep one running state */
} kcpp_memory_kind;

/* The sizes are those in force, which can differ from those asked for. */
typedef struct kcpp_model_info {
    size_t size;
    uint64_t parameters;
    uint64_t weight_bytes;
    int32_t vocabulary_size;
    int32_t trained_context;
    int32_t context_size;
    int32_t pool_size;
    int32_t parallel_requests;
    int32_t threads;
    int32_t layers;           /* the output layer included */
    int32_t gpu_layers;       /* how many of them are on a GPU */
    int32_t memory_kind;      /* a kcpp_memory_kind */
    int32_t can_shift;        /* its memory lets text be moved */
    uint64_t cache_ram_bytes; /* the budgets */
    uint64_t cache_disk_bytes;
    int32_t vision; /* it takes images */
    int32_t audio;
} kcpp_model_info;

KCPP_API kcpp_status kcpp_model_describe(const kcpp_model* model, kcpp_model_info* info, kcpp_error* error);

typedef enum kcpp_property {
    KCPP_PROPERTY_ARCHITECTURE = 0,   /* such as "llama" */
    KCPP_PROPERTY_QUANTIZATION = 1,   /* such as "Q8_0" */
    KCPP_PROPERTY_CHAT_TEMPLATE = 2,  /* the Jinja source; empty if there is none, and chats are then ChatML */
    KCPP_PROPERTY_DEVICES = 3,        /* what computes, as a line for the user */
    KCPP_PROPERTY_TEMPLATE_NAMES = 4, /* of the file's other chat templates, each followed by a line break */
    KCPP_PROPERTY_NOTES = 5,  /* on options that had no effect and on what will be slow, likewise one to a line */
    KCPP_PROPERTY_MEMORY = 6, /* what it takes, as kcpp_model_estimate writes it */
    KCPP_PROPERTY_SPECIAL_TOKENS = 7, /* a JSON object: ids by name or -1, the list "ends", and "adds_bos" */
    KCPP_PROPERTY_STATE_TERMS = 8     /* a JSON object of texts: all that the meaning of an exported state depends on */
} kcpp_property;

/* `property` is a kcpp_property. */
KCPP_API kcpp_status kcpp_model_property(const kcpp_model* model, int32_t property, kcpp_buffer* text,
                                         kcpp_error* error);

typedef struct kcpp_quantize_options {
    size_t size;
    const char* source; /* a GGUF file, or the first part of one */
    size_t source_length;
    const char* destination; /* must not exist */
    size_t destination_length;
    int32_t file_type; /* as general.file_type in GGUF, such as 15 for Q4_K_M */
    int32_t threads;   /* 0: one for each core */
} kcpp_quantize_options;

/* Writes a model in another type, with llama.cpp's quantizer. It cannot be cancelled. A fault of either file is
 * KCPP_LOAD_FAILED, and leaves no destination. */
KCPP_API kcpp_status kcpp_quantize(const kcpp_quantize_options* options, kcpp_error* error);

/* ---- Text ---- */

/* Writes int32_t ids. The text of a special token becomes that token. With `as_prompt` the result starts as a
 * request's prompt would: with BOS, or the model family's prefix. */
KCPP_API kcpp_status kcpp_tokenize(const kcpp_model* model, const char* text, size_t text_length, int32_t as_prompt,
                                   kcpp_buffer* tokens, kcpp_error* error);

/* The same, but all of the text is plain: neither a control token's name nor a mark stands for anything else. */
KCPP_API kcpp_status kcpp_tokenize_plain(const kcpp_model* model, const char* text, size_t text_length,
                                         int32_t as_prompt, kcpp_buffer* tokens, kcpp_error* error);

/* Writes the tokens' bytes, which need not be whole characters. Control tokens are left out unless
 * `render_special` is set. */
KCPP_API kcpp_status kcpp_detokenize(const kcpp_model* model, const int32_t* tokens, size_t token_count,
                                     int32_t render_special, kcpp_buffer* text, kcpp_error* error);

/* Writes the bytes that one token stands for in the middle of a text, or its name if it is a control token. */
KCPP_API kcpp_status kcpp_token_spelling(const kcpp_model* model, int32_t token, kcpp_buffer* text, kcpp_error* error);

typedef enum kcpp_tool_choice {
    KCPP_TOOL_CHOICE_AUTO = 0,
    KCPP_TOOL_CHOICE_NONE = 1,
    KCPP_TOOL_CHOICE_REQUIRED = 2
} kcpp_tool_choice;

/* docs/chat.md says how a chat is repaired, rendered, trimmed and answered. Any text but `messages` may be empty. */
typedef struct kcpp_chat {
    size_t size;
    const char* messages; /* a JSON array of messages in OpenAI's form */
    size_t messages_length;
    const char* tools; /* a JSON array of function tools in OpenAI's form */
    size_t tools_length;
    const char* required_tool; /* the name of the one tool to call, once, whatever `tool_choice` says */
    size_t required_tool_length;
    const char* template_name; /* "default", or one of KCPP_PROPERTY_TEMPLATE_NAMES */
    size_t template_name_length;
    const char* template_source; /* Jinja, in place of any of the model's templates */
    size_t template_source_length;
    const char* template_variables; /* a JSON object */
    size_t template_variables_length;
    int32_t tool_choice;             /* a kcpp_tool_choice */
    int32_t parallel_tool_calls;     /* a reply may hold several calls */
    int32_t continue_assistant_turn; /* leave a final assistant message open, to be continued */
    int32_t add_generation_prompt;   /* otherwise open a new turn for the assistant */
    int32_t separate_reasoning;      /* thinking comes apart from the text, and without its tags */
} kcpp_chat;

/* Renders the chat with the model's template, up to where the assistant's text goes on. */
KCPP_API kcpp_status kcpp_chat_render(const kcpp_model* model, const kcpp_chat* chat, kcpp_buffer* text,
                                      kcpp_error* error);

/* Writes the int32_t ids of the chat's whole prompt, as a request would read it if the context had no limit. */
KCPP_API kcpp_status kcpp_chat_tokenize(const kcpp_model* model, const kcpp_chat* chat, kcpp_buffer* tokens,
                                        kcpp_error* error);

/* Writes the GBNF that a request with this JSON Schema would follow. */
KCPP_API kcpp_status kcpp_json_schema_to_gbnf(const char* schema, size_t schema_length, kcpp_buffer* text,
                                              kcpp_error* error);

/* ---- Images and audio ---- */

typedef struct kcpp_media kcpp_media;

typedef struct kcpp_media_info {
    size_t size;
    char mark[128]; /* ends in NUL */
    uint64_t bytes; /* the most memory that it comes to hold */
    int32_t tokens;
} kcpp_media_info;

/* Decodes a file for a model that has a projector: JPEG, PNG, GIF, BMP or PPM as its pixels are stored, whatever its
 * rotation or transparency; WAV, MP3 or FLAC. While it is open, its mark stands for it in a prompt, a memory, a chat's
 * messages and a text to tokenize, where its tokens have ids below -1.
 * It is encoded when a request needs that, at most once while it is open. The cache knows it by its content. */
KCPP_API kcpp_status kcpp_media_open(const kcpp_model* model, const char* file, size_t file_length, kcpp_media** media,
                                     kcpp_media_info* info, kcpp_error* error);

/* Safe while requests use it, and for NULL. A model's weights stay in memory until all its media is closed too. */
KCPP_API void kcpp_media_close(kcpp_media* media);

/* ---- Adapters ---- */

typedef enum kcpp_adapter_kind { KCPP_ADAPTER_LORA = 0, KCPP_ADAPTER_CONTROL_VECTOR = 1 } kcpp_adapter_kind;

typedef struct kcpp_adapter_options {
    size_t size;
    const char* path; /* a GGUF file */
    size_t path_length;
    int32_t id;   /* chosen by the caller, and unlike that of any loaded adapter */
    int32_t kind; /* a kcpp_adapter_kind */
} kcpp_adapter_options;

/* Makes it available to requests, and applies it to none by itself. Running replies wait while its weights are copied.
 * KCPP_LOAD_FAILED if the file is of another kind, or for another model. */
KCPP_API kcpp_status kcpp_adapter_load(kcpp_model* model, const kcpp_adapter_options* options, kcpp_error* error);

/* Its id is free at once, and its memory once the requests that have it end. An unknown id is ignored. */
KCPP_API kcpp_status kcpp_adapter_unload(kcpp_model* model, int32_t id, kcpp_error* error);

/* Requests share a step, and anything in the cache, only where their files' contents, scales and layers are the same.
 * Those that differ take turns. */
typedef struct kcpp_adapter_use {
    size_t size;
    int32_t id;
    float scale;         /* 0 is the same as leaving it out */
    int32_t first_layer; /* a control vector is added after these layers and those between, counting from 0 */
    int32_t last_layer;  /* 0: to the end */
} kcpp_adapter_use;

/* ---- Requests ---- */

/* docs/sampling.md says what each stage does, and in which order they run. Every field counts, so zero is not
 * "default"; the comments give the value that turns a stage off. */
typedef struct kcpp_sampling {
    size_t size;
    uint64_t seed;
    const int32_t* bias_tokens;
    const float* biases; /* added to those tokens' logits; minus infinity bans one */
    size_t bias_count;
    const int32_t* sampler_order; /* empty: 6, 0, 1, 3, 4, 2, 5 */
    size_t sampler_order_count;
    const kcpp_strings* dry_sequence_breakers;
    float guidance_scale; /* 1 */
    float dry_multiplier; /* 0 */
    float dry_base;
    int32_t dry_allowed_length;
    int32_t dry_penalty_last_n;
    int32_t min_keep; /* 1 */
    float rep_pen;    /* 1 */
    int32_t rep_pen_range;
    float rep_pen_slope;
    float presence_penalty;  /* 0 */
    float frequency_penalty; /* 0 */
    int32_t top_k;           /* 0 */
    float top_a;             /* 0 */
    float tfs;               /* 1 */
    float typical;           /* 1 */
    float top_p;             /* 1 */
    float min_p;             /* 0 */
    float temperature;       /* 1; 0 takes the likeliest token */
    float dynatemp_range;    /* 0 */
    float dynatemp_exponent;
    float smoothing_factor; /* 0 */
    float smoothing_curve;
    float nsigma;           /* 0 */
    int32_t infill_sampler; /* 0 */
    float xtc_probability;  /* 0 */
    float xtc_threshold;
    float adaptive_target; /* -1 */
    float adaptive_decay;
    int32_t mirostat; /* 0 */
    float mirostat_tau;
    float mirostat_eta;
} kcpp_sampling;

typedef enum kcpp_ban_flag {
    KCPP_BAN_WHOLE_WORD = 1,
    KCPP_BAN_PATTERN = 2 /* the text is a regular expression */
} kcpp_ban_flag;

/* Phrases that the reply must not hold. A list is compiled at its first use, and kept for a while. */
typedef struct kcpp_bans {
    size_t size;
    const kcpp_strings* texts;
    const uint8_t* flags; /* kcpp_ban_flag bits for each text; NULL for none */
    const float* keep;    /* for each text, the chance that it is let stand; NULL for 0 */
} kcpp_bans;

typedef struct kcpp_grammar {
    size_t size;
    const char* text; /* GBNF, or a JSON Schema */
    size_t text_length;
    const char* root; /* the GBNF rule to start from; empty: "root" */
    size_t root_length;
    const char* prefix; /* text that the grammar has produced already, and that the reply continues */
    size_t prefix_length;
    const kcpp_strings* triggers; /* if any, the grammar applies only from the first of these to be written */
    int32_t is_schema;
} kcpp_grammar;

/* The caller's own code. It runs on the model's thread, so the batch waits for it, and it must not wait for that model.
 * Any may be NULL. A negative result fails this request alone. Each must stay callable until the request has finished.
 * `tokens` are the prompt, less images and sounds, and the reply so far; a ban can make them fewer than before. */
typedef struct kcpp_hooks {
    size_t size;
    void* user_data;
    /* Changes the logits before each draw: after guidance, and before bans, the grammar and the samplers. */
    int32_t (*process)(const int32_t* tokens, size_t token_count, float* logits, void* user_data);
    /* After each token that does not end the reply anyway, with the logits that it was drawn from. 1 ends it. */
    int32_t (*is_done)(const int32_t* tokens, size_t token_count, const float* logits, void* user_data);
    /* Guesses at most `room` next tokens, and returns how many. They are checked where that pays. */
    int32_t (*draft)(const int32_t* tokens, size_t token_count, int32_t* guesses, size_t room, void* user_data);
    /* Gets the logits after each token of the prompt from `logits_from` on, in order. Not with `score_prompt`. */
    int32_t (*read_logits)(int32_t position, const float* logits, void* user_data);
    int32_t logits_from;
} kcpp_hooks;

/* The prompt is `chat` if that is not NULL, else `tokens` if that is not NULL, else `prompt`. Token ids are used as
 * they are; text gets BOS or the model family's prefix. A prompt that leaves the reply too little room loses its
 * oldest tokens, or a chat its oldest turns, but not that opening or `memory`. A reply that fills the context goes
 * on, and the same text gives way to it, except with `refuse_overflow` or a `suffix`. */
typedef struct kcpp_request {
    size_t size;
    uint64_t id; /* chosen by the caller, and unlike that of any unfinished request */
    const kcpp_chat* chat;
    const int32_t* tokens;
    size_t token_count;
    const char* prompt;
    size_t prompt_length;
    const char* memory; /* pinned before the prompt */
    size_t memory_length;
    const char* suffix; /* if not empty, the reply is the text between the prompt and this */
    size_t suffix_length;
    const char* negative_prompt; /* for guidance, with a guidance_scale other than 1 */
    size_t negative_prompt_length;
    const char* reasoning_start; /* the tags of a thinking block; empty: the chat template's */
    size_t reasoning_start_length;
    const char* reasoning_end;
    size_t reasoning_end_length;
    const char* reasoning_budget_message; /* written before a closing tag that the budget forces */
    size_t reasoning_budget_message_length;
    const kcpp_strings* stops; /* the reply ends at the first of these; empty ones are ignored */
    const kcpp_sampling* sampling;
    const kcpp_bans* bans;       /* may be NULL */
    const kcpp_grammar* grammar; /* may be NULL */
    int32_t max_length;          /* the most tokens to generate; 0 only reads the prompt */
    int32_t min_tokens;          /* no end token is drawn before this many */
    int32_t max_context_length;  /* a smaller context for this request; 0: the model's */
    int32_t reasoning_budget;    /* the most tokens in thinking blocks; -1: unlimited */
    int32_t top_logprobs;        /* score each token, with this many alternatives; -1: no scores */
    int32_t post_sampling_probs; /* those scores are after the samplers, not the model's own */
    int32_t score_prompt;        /* score the prompt too, which is then read whole and never trimmed */
    int32_t cache_prompt;        /* 0: reuse nothing and, with no other request running, start in an empty pool */
    int32_t suffix_first;        /* the model wants the suffix before the prefix */
    int32_t ban_eos_token;       /* never draw an end token */
    int32_t bypass_eos;          /* an end token does not end the reply; cancels ban_eos_token */
    int32_t render_special;      /* control tokens appear in the text */
    int32_t trim_stop;           /* leave the stop string out of the reply */
    int32_t stream;              /* send text as it comes; otherwise all of it just before the end */
    int32_t refuse_overflow;     /* a prompt that is too long is not trimmed, but gets KCPP_CONTEXT_EXCEEDED */
    int32_t exact_cache;         /* reuse only what a cold read would have computed; scoring a prompt implies it */
    int32_t n_keep;              /* first tokens of a raw prompt that are never trimmed; -1: as many as can be */
    const char* cache_key;       /* approximate reuse stays among requests that have the same */
    size_t cache_key_length;
    int32_t explain_scores; /* scores also say what the samplers and bans did; see kcpp_token_score */
    const kcpp_adapter_use* adapters;
    size_t adapter_count;
    const char* prediction; /* text that the reply may resemble, to draft from; a cache_prompt of 0 drafts nothing */
    size_t prediction_length;
    const kcpp_hooks* hooks; /* may be NULL */
    int32_t return_tokens;   /* text events carry the reply's ids */
    int32_t score_from;      /* with `score_prompt`, this many first tokens get no score, and may be reused */
} kcpp_request;

/* Validates and tokenizes on the calling thread, then queues. A request that was accepted ends in exactly one
 * KCPP_EVENT_FINISHED. It never fails for lack of room: it waits, or pauses and resumes. */
KCPP_API kcpp_status kcpp_request_submit(kcpp_model* model, const kcpp_request* request, kcpp_error* error);

/* Ends the request within one step, with its text so far. An unknown or finished id is ignored. */
KCPP_API void kcpp_request_cancel(kcpp_model* model, uint64_t id);

/* Draws the request's first token from `logits`, one for each of the vocabulary, and computes nothing. The token is
 * -1 if the request's rules allow none. There are no events, and there can be no negative prompt. */
KCPP_API kcpp_status kcpp_request_draw(kcpp_model* model, const kcpp_request* request, const float* logits,
                                       int32_t* token, kcpp_error* error);

/* ---- Saved states ---- */

/* A numbered copy, in RAM, of the conversation that was used last. It stays until it is replaced or cleared. */
typedef struct kcpp_state_info {
    size_t size;
    uint64_t bytes;
    int32_t tokens; /* 0 if there is none */
} kcpp_state_info;

/* A negative slot describes the conversation that would be saved now. */
KCPP_API kcpp_status kcpp_state_describe(kcpp_model* model, int32_t slot, kcpp_state_info* info, kcpp_error* error);

/* Fails, and keeps what the slot held, if there is no conversation or the cache's RAM budget is too small. */
KCPP_API kcpp_status kcpp_state_save(kcpp_model* model, int32_t slot, kcpp_error* error);

/* Puts it back into the pool. A request that can use a saved state does so without this call too. */
KCPP_API kcpp_status kcpp_state_load(kcpp_model* model, int32_t slot, kcpp_error* error);

/* Empties every slot. */
KCPP_API kcpp_status kcpp_state_clear(kcpp_model* model, kcpp_error* error);

/* Called on the model's thread with more bytes. Returning 0 cancels. */
typedef int32_t (*kcpp_write_callback)(const char* bytes, size_t length, void* user_data);

/* Gives `write` the conversation that is just `tokens`, or if they are NULL the one that was used last, and then writes
 * its int32_t ids to `saved`; it needs room for the pool's size. Both stay empty if the pool has no such one. */
KCPP_API kcpp_status kcpp_state_export(kcpp_model* model, const int32_t* tokens, size_t token_count,
                                       kcpp_write_callback write, void* user_data, kcpp_buffer* saved,
                                       kcpp_error* error);

/* Checks those bytes, and puts their conversation into the pool. KCPP_PROPERTY_STATE_TERMS must be as it was. */
KCPP_API kcpp_status kcpp_state_import(kcpp_model* model, const char* state, size_t state_length, kcpp_error* error);

/* ---- Events ---- */

typedef enum kcpp_event_kind {
    KCPP_EVENT_PROGRESS = 0, /* the request has joined the batch, or more of its prompt has been read */
    KCPP_EVENT_TEXT = 1,     /* more of the reply: whole characters, which are never taken back */
    KCPP_EVENT_FINISHED = 2,
    KCPP_EVENT_PROMPT_SCORES = 3 /* once, before any text, if the request asked for them */
} kcpp_event_kind;

typedef enum kcpp_finish_reason {
    KCPP_FINISH_NONE = 0,
    KCPP_FINISH_END_TOKEN = 1,
    KCPP_FINISH_STOP_STRING = 2, /* the event's text is that string */
    KCPP_FINISH_LENGTH = 3,      /* max_length was reached, or the context is full and may not lose text */
    KCPP_FINISH_CANCELLED = 4,
    KCPP_FINISH_ERROR = 5,    /* the event's text is the cause */
    KCPP_FINISH_CONFLICT = 6, /* bans forbid all that the grammar allows; the event's text says so */
    KCPP_FINISH_CRITERION = 7 /* the hook `is_done` said so */
} kcpp_finish_reason;

/* Every event carries the request's counts and times so far.
 *
 * In a chat, a text event's buffer has three parts: `reasoning_length` bytes of thinking, more of the answer, and
 * `tool_calls_length` bytes of JSON. That is an array of objects with a call's "index" and more of its "arguments",
 * and with an "id" and a "name" that are empty in all but the call's first.
 *
 * With `return_tokens`, the last `tokens_length` bytes of a text event's buffer are int32_t ids, which no ban takes
 * back. Together they are the whole reply, with its end token or the tokens of its stop string. */
typedef struct kcpp_event {
    size_t size;
    uint64_t request_id;
    int32_t kind;              /* a kcpp_event_kind */
    int32_t finish_reason;     /* a kcpp_finish_reason */
    int32_t prompt_tokens;     /* after trimming */
    int32_t trimmed_tokens;    /* dropped because the context was full */
    int32_t reused_tokens;     /* of the prompt, found in the cache */
    int32_t read_tokens;       /* of the prompt, computed */
    int32_t generated_tokens;  /* an end token included */
    double queue_seconds;      /* from submitting to joining the batch */
    double prompt_seconds;     /* from there to the first token */
    double generation_seconds; /* from the first token to the latest */
    int32_t trimmed_messages;  /* those that the trimmed tokens made up */
    int32_t reasoning_tokens;  /* of the generated ones, in thinking blocks */
    size_t reasoning_length;
    size_t tool_calls_length;
    int32_t approximate_tokens; /* of reused_tokens, those that are not as a cold read would have left them */
    int32_t drafted_tokens;     /* guessed ahead and checked */
    int32_t accepted_drafts;    /* those of them that saved a step */
    size_t tokens_length;
} kcpp_event;

/* What took a token out of the draw. From KCPP_REMOVAL_TOP_K on, each is a stage of kcpp_sampling. */
typedef enum kcpp_removal {
    KCPP_REMOVAL_NONE = 0,
    KCPP_REMOVAL_SUPPRESSED = 1, /* the model's file rules it out */
    KCPP_REMOVAL_BAN = 2,
    KCPP_REMOVAL_END_HELD = 3, /* it would end the reply, which may not end yet */
    KCPP_REMOVAL_LOGIT_BIAS = 4,
    KCPP_REMOVAL_GRAMMAR = 5,
    KCPP_REMOVAL_TOP_K = 6,
    KCPP_REMOVAL_TOP_A = 7,
    KCPP_REMOVAL_TOP_P = 8,
    KCPP_REMOVAL_MIN_P = 9,
    KCPP_REMOVAL_TFS = 10,
    KCPP_REMOVAL_TYPICAL = 11,
    KCPP_REMOVAL_TEMPERATURE = 12,
    KCPP_REMOVAL_NSIGMA = 13,
    KCPP_REMOVAL_INFILL = 14,
    KCPP_REMOVAL_XTC = 15,
    KCPP_REMOVAL_MIROSTAT = 16
} kcpp_removal;

/* The records of a text or prompt-scores event: each token in order, followed by its alternatives. With
 * `explain_scores`, the texts that bans took back at its place come after those, up to eight of them, token by token.
 */
typedef struct kcpp_token_score {
    size_t size;
    int32_t token;
    int32_t rank;  /* 0 for the token itself; its alternatives count from 1, and each text taken back from -1 down */
    float logprob; /* not a number for a prompt's first token */
    int32_t removed_by;  /* a kcpp_removal */
    float final_logprob; /* after every stage; not a number without `explain_scores`, or if the token was forced */
    int32_t ban;         /* for a negative rank, the ban's index in the request's list; otherwise -1 */
} kcpp_token_score;

/* The records of a finished event: one for each ban that sent the reply back. */
typedef struct kcpp_ban_use {
    size_t size;
    int32_t ban; /* its index in the request's list */
    int32_t rewinds;
} kcpp_ban_use;

/* Blocks until there is an event for any of the model's requests, or for `timeout_ms` if that is not negative.
 * A request's first text and its end come at once. Other text is gathered for up to 25 ms, so that a fast model
 * does not lose its cores to the threads that deliver it. `records` receives an array, whose elements the library
 * sizes: step through it by their `size`. If either buffer is too small, both say what they need. */
KCPP_API kcpp_status kcpp_event_wait(kcpp_model* model, int32_t timeout_ms, kcpp_event* event, kcpp_buffer* text,
                                     kcpp_buffer* records, kcpp_error* error);

/* ---- Embeddings and reranking ---- */

typedef struct kcpp_embedder kcpp_embedder;

typedef enum kcpp_pooling {
    KCPP_POOLING_AUTO = 0, /* for an embedder, its file's; for a request, its embedder's */
    KCPP_POOLING_NONE = 1, /* a vector for each token */
    KCPP_POOLING_MEAN = 2,
    KCPP_POOLING_CLS = 3, /* the first token's */
    KCPP_POOLING_LAST = 4,
    KCPP_POOLING_RANK = 5 /* a reranker's score. Such an embedder gives nothing else, and no other gives this */
} kcpp_pooling;

typedef enum kcpp_attention {
    KCPP_ATTENTION_AUTO = 0,
    KCPP_ATTENTION_CAUSAL = 1,
    KCPP_ATTENTION_BIDIRECTIONAL = 2
} kcpp_attention;

typedef struct kcpp_embedder_options {
    size_t size;
    const char* path; /* a GGUF file */
    size_t path_length;
    const char* turn_folder; /* see kcpp_model_take_turns; may be empty */
    size_t turn_folder_length;
    uint64_t available_memory; /* as in kcpp_model_options, like the next three */
    int32_t threads;
    int32_t gpu_layers;
    int32_t kernels;
    int32_t context_size; /* tokens in one input, up to what the model was trained on; 0: 4,096 */
    int32_t pooling;      /* a kcpp_pooling */
    int32_t attention;    /* a kcpp_attention */
} kcpp_embedder_options;

/* Loads the model, warms it up and starts its thread. */
KCPP_API kcpp_status kcpp_embedder_open(const kcpp_embedder_options* options, kcpp_embedder** embedder,
                                        kcpp_error* error);

/* Writes what it would take, as kcpp_model_estimate does. Only "context_size", "places" and "problem" are filled in. */
KCPP_API kcpp_status kcpp_embedder_estimate(const kcpp_embedder_options* options, kcpp_buffer* text, kcpp_error* error);

/* No other call on it may be running or follow. NULL is safe. */
KCPP_API void kcpp_embedder_close(kcpp_embedder* embedder);

/* As kcpp_model_pulse. A pass on a GPU counts only at its end. */
KCPP_API uint64_t kcpp_embedder_pulse(kcpp_embedder* embedder);

/* From now on the model computes in turns with the models and embedders, in any process, that name the same existing
 * folder. Two that compute at once on the same cores each lose far more than half of their speed. */
KCPP_API kcpp_status kcpp_model_take_turns(kcpp_model* model, const char* turn_folder, size_t turn_folder_length,
                                           kcpp_error* error);

typedef struct kcpp_embedder_info {
    size_t size;
    uint64_t parameters;
    int32_t dimensions;
    int32_t context_size;
    int32_t pooling; /* a kcpp_pooling, and never KCPP_POOLING_AUTO */
    int32_t threads;
    int32_t uses_gpu;
} kcpp_embedder_info;

KCPP_API kcpp_status kcpp_embedder_describe(const kcpp_embedder* embedder, kcpp_embedder_info* info, kcpp_error* error);

/* The inputs are either texts, which get the model's opening and closing tokens, or lists of ids, which do not. */
typedef struct kcpp_embed_request {
    size_t size;
    const kcpp_strings* texts;
    const int32_t* tokens; /* the lists, one after another */
    const size_t* token_counts;
    size_t token_list_count;
    const char* query; /* NULL, except for a reranker, which gives each text one value: its logit for this query */
    size_t query_length;
    int32_t pooling;    /* a kcpp_pooling */
    int32_t dimensions; /* keep only the first so many, before the norm; 0: all */
    int32_t norm;       /* scale each vector to length 1 in this p-norm; 0: its largest value to 32,760; -1: not */
    int32_t truncate;   /* an input that is too long loses its end; otherwise the call gets KCPP_CONTEXT_EXCEEDED */
    kcpp_progress_callback on_progress; /* called on the calling thread; may be NULL */
    void* user_data;
} kcpp_embed_request;

typedef struct kcpp_embedded {
    size_t size;
    int32_t tokens; /* that were read */
    int32_t truncated_tokens;
    int32_t vectors;
} kcpp_embedded;

/* Blocks until `values` holds every input's vectors in order, as floats, and `records` a kcpp_embedded for each input.
 * The inputs of calls that run at the same time share passes, in turn. If either buffer is too small, both say what
 * they need, and nothing has been computed. */
KCPP_API kcpp_status kcpp_embed(kcpp_embedder* embedder, const kcpp_embed_request* request, kcpp_buffer* values,
                                kcpp_buffer* records, kcpp_error* error);

#ifdef __cplusplus
}
#endif

#endif

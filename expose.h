/* The C interface of kcpp's engine, and its manual.
 *
 * Structs   Each starts with `size`, which the caller sets to sizeof the struct. Fields are only ever appended.
 * Text      UTF-8, as a pointer and a length in bytes. It may hold NUL and needs none at its end.
 * Memory    The caller owns every argument, and may free it once the call returns. Results of varying length go
 *           into a kcpp_buffer that the caller provides.
 * Errors    A function that can fail returns a kcpp_status and describes any but KCPP_OK in `error`, which may be
 *           NULL. No exception leaves the library. llama.cpp itself can abort on a malformed model or a lost
 *           device; only a separate process contains that.
 * Threads   Any function may be called from any thread, at the same time as any other, except kcpp_model_close.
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
    KCPP_CANCELLED = 4,        /* the progress callback said to stop */
    KCPP_BUFFER_TOO_SMALL = 5, /* nothing was consumed: call again with `length` bytes of room */
    KCPP_TIMED_OUT = 6,
    KCPP_STOPPED = 7 /* kcpp_model_stop was called */
} kcpp_status;

typedef struct kcpp_error {
    size_t size;
    char field[64];     /* the name of the field at fault, or empty; ends in NUL */
    char message[1024]; /* one sentence for the user, cut between characters if too long; ends in NUL */
} kcpp_error;

typedef struct kcpp_buffer {
    size_t size;
    void* data;
    size_t capacity; /* bytes of room at `data` */
    size_t length;   /* set by the call: bytes written, or bytes needed after KCPP_BUFFER_TOO_SMALL */
} kcpp_buffer;

/* ---- The process ---- */

typedef struct kcpp_init_options {
    size_t size;
    const char* backend_folder; /* holds llama.cpp's backend modules; no other folder is searched */
    size_t backend_folder_length;
    int32_t verbose; /* copy llama.cpp's log to standard error */
} kcpp_init_options;

/* Loads the backends. Call it before opening a model. Once it has succeeded, later calls only set `verbose`. */
KCPP_API kcpp_status kcpp_init(const kcpp_init_options* options, kcpp_error* error);

/* ---- Models ---- */

typedef struct kcpp_model kcpp_model;

/* Called on the opening thread with a fraction from 0 to 1. Returning 0 cancels. */
typedef int32_t (*kcpp_progress_callback)(float fraction, void* user_data);

typedef struct kcpp_model_options {
    size_t size;
    const char* path; /* a GGUF file, or the first part of a split one */
    size_t path_length;
    int32_t context_size;      /* tokens in one conversation; 0: 8,192, or what the model was trained on if less */
    int32_t pool_size;         /* tokens in all conversations together; 0: by spare memory */
    int32_t parallel_requests; /* requests in one batch; 0: by spare memory */
    int32_t threads;           /* 0: one for each physical core */
    int32_t gpu_layers;        /* -1: as many as fit */
    int32_t no_bos_token;      /* never put BOS before a text prompt */
    uint64_t available_memory; /* bytes of RAM that are free now; 0: assume none is spare */
    kcpp_progress_callback on_progress; /* may be NULL */
    void* user_data;
} kcpp_model_options;

/* Loads the model, warms it up and starts its scheduler thread. Any number of models can be open. */
KCPP_API kcpp_status kcpp_model_open(const kcpp_model_options* options, kcpp_model** model, kcpp_error* error);

/* Cancels every request and returns once the scheduler has ended. Their last events can still be read; after
 * those, kcpp_event_wait returns KCPP_STOPPED. Stopping twice is safe. */
KCPP_API void kcpp_model_stop(kcpp_model* model);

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
    int32_t layers;      /* the output layer included */
    int32_t gpu_layers;  /* how many of them are on a GPU */
    int32_t memory_kind; /* a kcpp_memory_kind */
} kcpp_model_info;

KCPP_API kcpp_status kcpp_model_describe(const kcpp_model* model, kcpp_model_info* info, kcpp_error* error);

typedef enum kcpp_property {
    KCPP_PROPERTY_ARCHITECTURE = 0,  /* such as "llama" */
    KCPP_PROPERTY_QUANTIZATION = 1,  /* such as "Q8_0" */
    KCPP_PROPERTY_CHAT_TEMPLATE = 2, /* the Jinja source; empty if there is none, and chats are then ChatML */
    KCPP_PROPERTY_DEVICES = 3        /* what computes, as a line for the user */
} kcpp_property;

/* `property` is a kcpp_property. */
KCPP_API kcpp_status kcpp_model_property(const kcpp_model* model, int32_t property, kcpp_buffer* text,
                                         kcpp_error* error);

/* ---- Text ---- */

/* Writes int32_t ids. The text of a special token becomes that token. With `as_prompt` the result starts as a
 * request's prompt would: with BOS, or the model family's prefix. */
KCPP_API kcpp_status kcpp_tokenize(const kcpp_model* model, const char* text, size_t text_length, int32_t as_prompt,
                                   kcpp_buffer* tokens, kcpp_error* error);

/* Writes the tokens' bytes, which need not be whole characters. Control tokens are left out unless
 * `render_special` is set. */
KCPP_API kcpp_status kcpp_detokenize(const kcpp_model* model, const int32_t* tokens, size_t token_count,
                                     int32_t render_special, kcpp_buffer* text, kcpp_error* error);

typedef struct kcpp_chat {
    size_t size;
    const char* messages; /* a JSON array of messages in OpenAI's form */
    size_t messages_length;
    int32_t continue_assistant_turn; /* leave a final assistant message open, to be continued */
} kcpp_chat;

/* Renders the chat with the model's template, up to where the assistant's text goes on. */
KCPP_API kcpp_status kcpp_chat_render(const kcpp_model* model, const kcpp_chat* chat, kcpp_buffer* text,
                                      kcpp_error* error);

/* ---- Requests ---- */

/* The stages run in the order of these fields. Every field counts, so zero is not "default". */
typedef struct kcpp_sampling {
    size_t size;
    uint64_t seed;
    int32_t ban_eos_token; /* never draw a token that ends the reply */
    int32_t rep_pen_range; /* the penalties see this many last tokens, the prompt included; at least 1 is used */
    float rep_pen;         /* above 0; 1 is off */
    float rep_pen_slope;   /* weakens rep_pen in the older half of the range; outside (0, 1] counts as 1 */
    float presence_penalty;
    float frequency_penalty;
    int32_t top_k;     /* below 1 is off */
    float top_p;       /* 1 is off */
    float min_p;       /* 0 is off */
    float temperature; /* 0 or less takes the likeliest token */
} kcpp_sampling;

/* The prompt is `chat` if that is not NULL, else `tokens` if that is not NULL, else `prompt`. Token ids are used as
 * they are; text gets BOS or the model family's prefix. A prompt that leaves the reply too little room loses its
 * oldest tokens, but not that opening or `memory`. */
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
    const char* const* stops; /* the reply ends at the first of these; empty ones are ignored */
    const size_t* stop_lengths;
    size_t stop_count;
    const kcpp_sampling* sampling;
    int32_t max_length;         /* the most tokens to generate; at least 1 */
    int32_t max_context_length; /* a smaller context for this request; 0: the model's */
    int32_t trim_stop;          /* leave the stop string out of the reply */
    int32_t stream;             /* send text as it comes; otherwise all of it just before the end */
} kcpp_request;

/* Validates and tokenizes on the calling thread, then queues. A request that was accepted ends in exactly one
 * KCPP_EVENT_FINISHED. It never fails for lack of room: it waits, or pauses and resumes. */
KCPP_API kcpp_status kcpp_request_submit(kcpp_model* model, const kcpp_request* request, kcpp_error* error);

/* Ends the request within one step, with its text so far. An unknown or finished id is ignored. */
KCPP_API void kcpp_request_cancel(kcpp_model* model, uint64_t id);

/* ---- Events ---- */

typedef enum kcpp_event_kind {
    KCPP_EVENT_PROGRESS = 0, /* the request has joined the batch, or more of its prompt has been read */
    KCPP_EVENT_TEXT = 1,     /* more of the reply: whole characters, which are never taken back */
    KCPP_EVENT_FINISHED = 2
} kcpp_event_kind;

typedef enum kcpp_finish_reason {
    KCPP_FINISH_NONE = 0,
    KCPP_FINISH_END_TOKEN = 1,
    KCPP_FINISH_STOP_STRING = 2, /* the event's text is that string */
    KCPP_FINISH_LENGTH = 3,      /* max_length was reached, or the context is full */
    KCPP_FINISH_CANCELLED = 4,
    KCPP_FINISH_ERROR = 5 /* the event's text is the cause */
} kcpp_finish_reason;

/* Every event carries the request's counts and times so far. */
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
} kcpp_event;

/* Blocks until there is an event for any of the model's requests, or for `timeout_ms` if that is not negative.
 * A request's first text and its end come at once. Other text is gathered for up to 25 ms, so that a fast model
 * does not lose its cores to the threads that deliver it. */
KCPP_API kcpp_status kcpp_event_wait(kcpp_model* model, int32_t timeout_ms, kcpp_event* event, kcpp_buffer* text,
                                     kcpp_error* error);

#ifdef __cplusplus
}
#endif

#endif

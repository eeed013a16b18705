// Implements expose.h. It checks pointers and sizes, translates structs and turns exceptions into statuses; every
// decision is made in adapter/.
#include "expose.h"

#include "adapter/engine.h"
#include "adapter/runner/llama_backend.h"
#include "adapter/text/utf8.h"

#include <cstring>

using kcpp::InvalidArgument;

struct kcpp_model {
    kcpp::Engine engine;
};

namespace {

static_assert(static_cast<int>(kcpp::MemoryKind::window) == KCPP_MEMORY_WINDOW);
static_assert(static_cast<int>(kcpp::MemoryKind::recurrent) == KCPP_MEMORY_RECURRENT);
static_assert(static_cast<int>(kcpp::EventKind::text) == KCPP_EVENT_TEXT);
static_assert(static_cast<int>(kcpp::EventKind::finished) == KCPP_EVENT_FINISHED);
static_assert(static_cast<int>(kcpp::FinishReason::stop_string) == KCPP_FINISH_STOP_STRING);
static_assert(static_cast<int>(kcpp::FinishReason::cancelled) == KCPP_FINISH_CANCELLED);
static_assert(static_cast<int>(kcpp::FinishReason::error) == KCPP_FINISH_ERROR);

// ---- Errors ----

template <size_t Capacity> void copy_text(char (&destination)[Capacity], std::string_view text) noexcept {
    text = text.substr(0, Capacity - 1);
    destination[text.copy(destination, kcpp::whole_utf8_length(text))] = '\0';
}

kcpp_status fail(kcpp_error* error, kcpp_status status, std::string_view message,
                 std::string_view field = "") noexcept {
    if (error != nullptr && error->size >= sizeof(kcpp_error)) {
        copy_text(error->field, field);
        copy_text(error->message, message);
    }
    return status;
}

const char* explain(kcpp_status status) {
    switch (status) {
    case KCPP_BUFFER_TOO_SMALL:
        return "the result does not fit the buffer";
    case KCPP_TIMED_OUT:
        return "no event came in time";
    default:
        return "the model has been stopped";
    }
}

template <typename Body> kcpp_status guarded(kcpp_error* error, const Body& body) noexcept {
    try {
        const kcpp_status status = body();
        return status == KCPP_OK ? status : fail(error, status, explain(status));
    } catch (const InvalidArgument& exception) {
        return fail(error, KCPP_INVALID_ARGUMENT, exception.what(), exception.field);
    } catch (const kcpp::LoadFailed& exception) {
        return fail(error, KCPP_LOAD_FAILED, exception.what());
    } catch (const kcpp::LoadCancelled& exception) {
        return fail(error, KCPP_CANCELLED, exception.what());
    } catch (const std::bad_alloc&) {
        return fail(error, KCPP_ENGINE_FAILED, "out of memory");
    } catch (const std::exception& exception) {
        return fail(error, KCPP_ENGINE_FAILED, exception.what());
    } catch (...) {
        return fail(error, KCPP_ENGINE_FAILED, "an unknown failure");
    }
}

// ---- Arguments ----

template <typename Type> Type& required(Type* pointer, const char* field) {
    if (pointer == nullptr) {
        throw InvalidArgument(field, "must not be NULL");
    }
    return *pointer;
}

// Each struct has had one layout so far. When one grows, its earlier sizes must be accepted here too.
template <typename Struct> Struct& sized(Struct* pointer, const char* field) {
    if (required(pointer, field).size != sizeof(Struct)) {
        throw InvalidArgument(field, "has size " + std::to_string(pointer->size) + ", where this library expects " +
                                         std::to_string(sizeof(Struct)));
    }
    return *pointer;
}

template <typename Container, typename Element>
Container copy_of(const Element* data, size_t length, const char* field) {
    return length == 0 ? Container() : Container(&required(data, field), data + length);
}

std::string text_of(const char* data, size_t length, const char* field) {
    return copy_of<std::string>(data, length, field);
}

template <typename Container> kcpp_status write_to(kcpp_buffer* destination, const Container& content) {
    kcpp_buffer& buffer = sized(destination, "buffer");
    buffer.length = content.size() * sizeof(content[0]);
    if (buffer.length > buffer.capacity) {
        return KCPP_BUFFER_TOO_SMALL;
    }
    if (buffer.length > 0) {
        std::memcpy(&required(static_cast<char*>(buffer.data), "buffer"), content.data(), buffer.length);
    }
    return KCPP_OK;
}

kcpp::LoadOptions translate(const kcpp_model_options& given) {
    kcpp::LoadOptions options;
    options.path = text_of(given.path, given.path_length, "path");
    options.context_size = given.context_size;
    options.pool_size = given.pool_size;
    options.parallel_requests = given.parallel_requests;
    options.threads = given.threads;
    options.gpu_layers = given.gpu_layers;
    options.no_bos_token = given.no_bos_token != 0;
    options.available_memory = given.available_memory;
    if (given.on_progress != nullptr) {
        options.on_progress = [&given](float fraction) { return given.on_progress(fraction, given.user_data) != 0; };
    }
    return options;
}

kcpp::Chat translate(const kcpp_chat& given) {
    return {text_of(given.messages, given.messages_length, "messages"), given.continue_assistant_turn != 0};
}

kcpp::SamplingSettings translate(const kcpp_sampling& given) {
    kcpp::SamplingSettings settings;
    settings.seed = given.seed;
    settings.ban_eos_token = given.ban_eos_token != 0;
    settings.rep_pen_range = given.rep_pen_range;
    settings.rep_pen = given.rep_pen;
    settings.rep_pen_slope = given.rep_pen_slope;
    settings.presence_penalty = given.presence_penalty;
    settings.frequency_penalty = given.frequency_penalty;
    settings.top_k = given.top_k;
    settings.top_p = given.top_p;
    settings.min_p = given.min_p;
    settings.temperature = given.temperature;
    return settings;
}

kcpp::RequestOptions translate(const kcpp_request& given) {
    kcpp::RequestOptions options;
    options.id = given.id;
    if (given.chat != nullptr) {
        options.prompt = translate(sized(given.chat, "chat"));
    } else if (given.tokens != nullptr) {
        options.prompt = copy_of<kcpp::Tokens>(given.tokens, given.token_count, "tokens");
    } else {
        options.prompt = text_of(given.prompt, given.prompt_length, "prompt");
    }
    options.memory = text_of(given.memory, given.memory_length, "memory");
    const auto stops = copy_of<std::vector<const char*>>(given.stops, given.stop_count, "stops");
    const auto lengths = copy_of<std::vector<size_t>>(given.stop_lengths, given.stop_count, "stop_lengths");
    for (size_t index = 0; index < stops.size(); ++index) {
        options.stops.push_back(text_of(stops[index], lengths[index], "stops"));
    }
    options.sampling = translate(sized(given.sampling, "sampling"));
    options.max_length = given.max_length;
    options.max_context_length = given.max_context_length;
    options.trim_stop = given.trim_stop != 0;
    options.stream = given.stream != 0;
    return options;
}

void translate(const kcpp::Event& event, kcpp_event& result) {
    result.request_id = event.request_id;
    result.kind = static_cast<int32_t>(event.kind);
    result.finish_reason = static_cast<int32_t>(event.finish_reason);
    result.prompt_tokens = event.usage.prompt_tokens;
    result.trimmed_tokens = event.usage.trimmed_tokens;
    result.reused_tokens = event.usage.reused_tokens;
    result.read_tokens = event.usage.read_tokens;
    result.generated_tokens = event.usage.generated_tokens;
    result.queue_seconds = event.usage.queue_seconds;
    result.prompt_seconds = event.usage.prompt_seconds;
    result.generation_seconds = event.usage.generation_seconds;
}

const kcpp::Model& model_of(const kcpp_model* model) {
    return required(model, "model").engine.model();
}

} // namespace

kcpp_status kcpp_init(const kcpp_init_options* options, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp_init_options& given = sized(options, "options");
        kcpp::init_llama_backend(text_of(given.backend_folder, given.backend_folder_length, "backend_folder"),
                                 given.verbose != 0);
        return KCPP_OK;
    });
}

kcpp_status kcpp_model_open(const kcpp_model_options* options, kcpp_model** model, kcpp_error* error) {
    return guarded(error, [&] {
        required(model, "model") = nullptr;
        *model = new kcpp_model{kcpp::Engine(translate(sized(options, "options")))};
        return KCPP_OK;
    });
}

void kcpp_model_stop(kcpp_model* model) {
    if (model != nullptr) {
        model->engine.stop();
    }
}

void kcpp_model_close(kcpp_model* model) {
    delete model;
}

kcpp_status kcpp_model_describe(const kcpp_model* model, kcpp_model_info* info, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp::Model& opened = model_of(model);
        kcpp_model_info& result = sized(info, "info");
        result.parameters = opened.facts.parameters;
        result.weight_bytes = opened.facts.weight_bytes;
        result.vocabulary_size = opened.vocabulary->size();
        result.trained_context = opened.facts.trained_context;
        result.context_size = opened.facts.context_size;
        result.pool_size = opened.runner->shape().cells;
        result.parallel_requests = opened.facts.parallel_requests;
        result.threads = opened.facts.threads;
        result.layers = opened.facts.layers;
        result.gpu_layers = opened.facts.gpu_layers;
        result.memory_kind = static_cast<int32_t>(opened.runner->shape().kind);
        return KCPP_OK;
    });
}

kcpp_status kcpp_model_property(const kcpp_model* model, int32_t property, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp::ModelFacts& facts = model_of(model).facts;
        switch (property) {
        case KCPP_PROPERTY_ARCHITECTURE:
            return write_to(text, facts.architecture);
        case KCPP_PROPERTY_QUANTIZATION:
            return write_to(text, facts.quantization);
        case KCPP_PROPERTY_CHAT_TEMPLATE:
            return write_to(text, facts.chat_template);
        case KCPP_PROPERTY_DEVICES:
            return write_to(text, facts.devices);
        default:
            throw InvalidArgument("property", "is not a kcpp_property");
        }
    });
}

kcpp_status kcpp_tokenize(const kcpp_model* model, const char* text, size_t text_length, int32_t as_prompt,
                          kcpp_buffer* tokens, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp::Engine& engine = required(model, "model").engine;
        const std::string given = text_of(text, text_length, "text");
        return write_to(tokens, as_prompt != 0 ? engine.assembler().assemble(given, "").joined()
                                               : engine.model().vocabulary->tokenize(given));
    });
}

kcpp_status kcpp_detokenize(const kcpp_model* model, const int32_t* tokens, size_t token_count, int32_t render_special,
                            kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp::Vocabulary& vocabulary = *model_of(model).vocabulary;
        const auto given = copy_of<kcpp::Tokens>(tokens, token_count, "tokens");
        vocabulary.validate(given, "tokens");
        return write_to(text, vocabulary.detokenize(given, render_special != 0));
    });
}

kcpp_status kcpp_chat_render(const kcpp_model* model, const kcpp_chat* chat, kcpp_buffer* text, kcpp_error* error) {
    return guarded(
        error, [&] { return write_to(text, model_of(model).chat_template->render(translate(sized(chat, "chat")))); });
}

kcpp_status kcpp_request_submit(kcpp_model* model, const kcpp_request* request, kcpp_error* error) {
    return guarded(error, [&] {
        return required(model, "model").engine.submit(translate(sized(request, "request"))) ? KCPP_OK : KCPP_STOPPED;
    });
}

void kcpp_request_cancel(kcpp_model* model, uint64_t id) {
    if (model != nullptr) {
        model->engine.cancel(id);
    }
}

kcpp_status kcpp_event_wait(kcpp_model* model, int32_t timeout_ms, kcpp_event* event, kcpp_buffer* text,
                            kcpp_error* error) {
    return guarded(error, [&] {
        kcpp_event& result = sized(event, "event");
        sized(text, "text");
        const auto timeout = timeout_ms < 0 ? std::nullopt : std::optional(std::chrono::milliseconds(timeout_ms));
        const auto take = [&](const kcpp::Event& next) {
            translate(next, result);
            return write_to(text, next.text) == KCPP_OK;
        };
        switch (required(model, "model").engine.events().wait(timeout, take)) {
        case kcpp::WaitResult::taken:
            return KCPP_OK;
        case kcpp::WaitResult::declined:
            return KCPP_BUFFER_TOO_SMALL;
        case kcpp::WaitResult::timed_out:
            return KCPP_TIMED_OUT;
        default:
            return KCPP_STOPPED;
        }
    });
}

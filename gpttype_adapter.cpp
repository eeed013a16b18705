// Implements expose.h. It checks and translates arguments, and turns exceptions into statuses; it decides nothing.
#include "expose.h"

#include "adapter/abi/arguments.h"
#include "adapter/abi/embedding.h"
#include "adapter/abi/loading.h"
#include "adapter/abi/requests.h"
#include "adapter/abi/results.h"
#include "adapter/engine.h"
#include "adapter/runner/llama_backend.h"
#include "adapter/runner/quantize.h"
#include "adapter/runner/real_model.h"
#include "adapter/runner/rpc.h"
#include "adapter/sampling/grammar/json_schema.h"
#include "adapter/text/utf8.h"

using kcpp::InvalidArgument;
using namespace kcpp::abi;

struct kcpp_model {
    kcpp::Engine engine;
};

struct kcpp_media {
    std::shared_ptr<kcpp::Media> media;
};

struct kcpp_embedder {
    kcpp::Embedder embedder;
};

namespace {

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

kcpp_status fail(kcpp_error* error, const kcpp::ContextExceeded& exception) noexcept {
    if (error != nullptr && error->size >= sizeof(kcpp_error)) {
        error->prompt_tokens = exception.tokens;
        error->prompt_room = exception.room;
    }
    return fail(error, KCPP_CONTEXT_EXCEEDED, exception.what(), exception.field);
}

const char* explain(kcpp_status status) {
    switch (status) {
    case KCPP_BUFFER_TOO_SMALL:
        return "the result does not fit the buffer";
    case KCPP_TIMED_OUT:
        return "no event came in time";
    case KCPP_CANCELLED:
        return "the progress callback said to stop";
    default:
        return "the model has been stopped";
    }
}

template <typename Body> kcpp_status guarded(kcpp_error* error, const Body& body) noexcept {
    try {
        const kcpp_status status = body();
        return status == KCPP_OK ? status : fail(error, status, explain(status));
    } catch (const kcpp::ContextExceeded& exception) {
        return fail(error, exception);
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

std::string template_names_of(const kcpp::ModelFacts& facts) {
    std::string lines;
    for (const auto& [name, source] : facts.named_templates) {
        lines += name + "\n";
    }
    return lines;
}

const kcpp::PromptAssembler& assembler_of(const kcpp_model* model) {
    return required(model, "model").engine.assembler();
}

const kcpp::Model& model_of(const kcpp_model* model) {
    return required(model, "model").engine.model();
}

kcpp_status use_cache(kcpp_model* model, kcpp_error* error, const std::function<void(kcpp::Smartcache&)>& use) {
    return guarded(error, [&] { return required(model, "model").engine.use_cache(use) ? KCPP_OK : KCPP_STOPPED; });
}

kcpp::LogLevel log_level_of(const kcpp_init_options& given) {
    if (given.log_level < KCPP_LOG_NONE || given.log_level > KCPP_LOG_DEBUG) {
        throw InvalidArgument("log_level", "is not a kcpp_log_level");
    }
    return static_cast<kcpp::LogLevel>(given.log_level);
}

kcpp::CpuLimit cpu_limit_of(const kcpp_init_options& given) {
    if (given.cpu_limit < KCPP_CPU_LIMIT_NONE || given.cpu_limit > KCPP_CPU_LIMIT_FAILSAFE) {
        throw InvalidArgument("cpu_limit", "is not a kcpp_cpu_limit");
    }
    return static_cast<kcpp::CpuLimit>(given.cpu_limit);
}

kcpp::Devices lent_devices(const kcpp_rpc_options* options) {
    kcpp::require_llama_backend();
    return kcpp::devices_to_lend(texts_of(sized(options, "options").devices, "devices"));
}

std::string lines_of(const std::vector<std::string>& texts) {
    std::string lines;
    for (const std::string& text : texts) {
        lines += text + "\n";
    }
    return lines;
}

int slot_of(int32_t slot) {
    return slot >= 0 ? slot : throw InvalidArgument("slot", "must not be negative");
}

} // namespace

kcpp_status kcpp_init(const kcpp_init_options* options, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp_init_options& given = sized(options, "options");
        kcpp::init_llama_backend(text_of(given.backend_folder, given.backend_folder_length, "backend_folder"),
                                 log_level_of(given), cpu_limit_of(given));
        return KCPP_OK;
    });
}

void kcpp_log_to(kcpp_log_callback callback, int32_t level) {
    kcpp::forward_log(callback, static_cast<kcpp::LogLevel>(std::clamp<int32_t>(level, KCPP_LOG_NONE, KCPP_LOG_DEBUG)));
}

kcpp_status kcpp_list_devices(const kcpp_strings* rpc_hosts, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        kcpp::require_llama_backend();
        return write_to(text, kcpp::json_of(kcpp::usable_devices(texts_of(rpc_hosts, "rpc_hosts"))));
    });
}

kcpp_status kcpp_rpc_devices(const kcpp_rpc_options* options, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] { return write_to(text, kcpp::json_of(lent_devices(options))); });
}

kcpp_status kcpp_rpc_serve(const kcpp_rpc_options* options, kcpp_error* error) {
    return guarded(error, [&]() -> kcpp_status {
        const kcpp::Devices devices = lent_devices(options);
        kcpp::lend_devices(text_of(options->address, options->address_length, "address"), devices, options->threads);
    });
}

kcpp_status kcpp_model_estimate(const kcpp_model_options* options, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        return write_to(text, kcpp::json_of(kcpp::estimate_real_model(translate(sized(options, "options")))));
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

uint64_t kcpp_model_pulse(kcpp_model* model) {
    return model != nullptr ? model->engine.pulse() : 0;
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
        result.can_shift = opened.runner->shape().can_shift ? 1 : 0;
        result.cache_ram_bytes = model->engine.cache_ram_budget();
        result.cache_disk_bytes = model->engine.cache_disk_budget();
        result.vision = opened.projector && opened.projector->sees ? 1 : 0;
        result.audio = opened.projector && opened.projector->hears ? 1 : 0;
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
        case KCPP_PROPERTY_TEMPLATE_NAMES:
            return write_to(text, template_names_of(facts));
        case KCPP_PROPERTY_NOTES:
            return write_to(text, lines_of(facts.notes));
        case KCPP_PROPERTY_MEMORY:
            return write_to(text, kcpp::json_of(facts.memory));
        case KCPP_PROPERTY_SPECIAL_TOKENS:
            return write_to(text, json_of_tokens(model_of(model).vocabulary->special_tokens()));
        case KCPP_PROPERTY_STATE_TERMS:
            return write_to(text, json_of_terms(facts.state_terms));
        default:
            throw InvalidArgument("property", "is not a kcpp_property");
        }
    });
}

kcpp_status kcpp_quantize(const kcpp_quantize_options* options, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp_quantize_options& given = sized(options, "options");
        kcpp::quantize_file(text_of(given.source, given.source_length, "source"),
                            text_of(given.destination, given.destination_length, "destination"), given.file_type,
                            given.threads);
        return KCPP_OK;
    });
}

kcpp_status kcpp_tokenize(const kcpp_model* model, const char* text, size_t text_length, int32_t as_prompt,
                          kcpp_buffer* tokens, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp::Engine& engine = required(model, "model").engine;
        const std::string given = text_of(text, text_length, "text");
        return write_to(tokens, as_prompt != 0 ? engine.assembler().assemble(given, "").joined()
                                               : engine.assembler().tokenize(given));
    });
}

kcpp_status kcpp_tokenize_plain(const kcpp_model* model, const char* text, size_t text_length, int32_t as_prompt,
                                kcpp_buffer* tokens, kcpp_error* error) {
    return guarded(error, [&] {
        kcpp::Tokens result = model_of(model).vocabulary->tokenize_plain(text_of(text, text_length, "text"));
        if (as_prompt != 0) {
            const kcpp::Tokens opening = assembler_of(model).assemble(std::string("text"), "").opening;
            result.insert(result.begin(), opening.begin(), opening.end());
        }
        return write_to(tokens, result);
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

kcpp_status kcpp_token_spelling(const kcpp_model* model, int32_t token, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp::Vocabulary& vocabulary = *model_of(model).vocabulary;
        vocabulary.validate({token}, "token");
        return write_to(text, vocabulary.spelling(token));
    });
}

kcpp_status kcpp_chat_render(const kcpp_model* model, const kcpp_chat* chat, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] { return write_to(text, assembler_of(model).render(translate(sized(chat, "chat")))); });
}

kcpp_status kcpp_chat_tokenize(const kcpp_model* model, const kcpp_chat* chat, kcpp_buffer* tokens, kcpp_error* error) {
    return guarded(error, [&] {
        return write_to(tokens, assembler_of(model).assemble(translate(sized(chat, "chat")), "").joined());
    });
}

kcpp_status kcpp_media_open(const kcpp_model* model, const char* file, size_t file_length, kcpp_media** media,
                            kcpp_media_info* info, kcpp_error* error) {
    return guarded(error, [&] {
        required(media, "media") = nullptr;
        kcpp_media_info& result = sized(info, "info");
        auto opened = assembler_of(model).media().open({&required(file, "file"), file_length});
        copy_text(result.mark, kcpp::mark_of(*opened));
        result.bytes = opened->bytes();
        result.tokens = kcpp::count(opened->tokens());
        *media = new kcpp_media{std::move(opened)};
        return KCPP_OK;
    });
}

void kcpp_media_close(kcpp_media* media) {
    delete media;
}

kcpp_status kcpp_json_schema_to_gbnf(const char* schema, size_t schema_length, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        return write_to(text, kcpp::grammars::schema_to_gbnf(text_of(schema, schema_length, "json_schema")));
    });
}

kcpp_status kcpp_adapter_load(kcpp_model* model, const kcpp_adapter_options* options, kcpp_error* error) {
    return guarded(error, [&] {
        const kcpp_adapter_options& given = sized(options, "options");
        if (given.kind != KCPP_ADAPTER_LORA && given.kind != KCPP_ADAPTER_CONTROL_VECTOR) {
            throw InvalidArgument("kind", "is not a kcpp_adapter_kind");
        }
        const std::string path = text_of(given.path, given.path_length, "path");
        const auto kind = static_cast<kcpp::AdapterKind>(given.kind);
        return required(model, "model").engine.load_adapter(given.id, path, kind) ? KCPP_OK : KCPP_STOPPED;
    });
}

kcpp_status kcpp_adapter_unload(kcpp_model* model, int32_t id, kcpp_error* error) {
    return guarded(error, [&] { return required(model, "model").engine.unload_adapter(id) ? KCPP_OK : KCPP_STOPPED; });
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

kcpp_status kcpp_request_draw(kcpp_model* model, const kcpp_request* request, const float* logits, int32_t* token,
                              kcpp_error* error) {
    return guarded(error, [&] {
        kcpp::Engine& engine = required(model, "model").engine;
        return engine.draw(translate(sized(request, "request")), &required(logits, "logits"), required(token, "token"))
                   ? KCPP_OK
                   : KCPP_STOPPED;
    });
}

kcpp_status kcpp_state_describe(kcpp_model* model, int32_t slot, kcpp_state_info* info, kcpp_error* error) {
    return use_cache(model, error, [&](kcpp::Smartcache& cache) {
        const kcpp::StateSize found = slot < 0 ? cache.current_size() : cache.slot_size(slot);
        sized(info, "info").bytes = found.bytes;
        info->tokens = found.tokens;
    });
}

kcpp_status kcpp_state_save(kcpp_model* model, int32_t slot, kcpp_error* error) {
    return use_cache(model, error, [slot](kcpp::Smartcache& cache) { cache.save_slot(slot_of(slot)); });
}

kcpp_status kcpp_state_load(kcpp_model* model, int32_t slot, kcpp_error* error) {
    return use_cache(model, error, [slot](kcpp::Smartcache& cache) { cache.load_slot(slot_of(slot)); });
}

kcpp_status kcpp_state_clear(kcpp_model* model, kcpp_error* error) {
    return use_cache(model, error, [](kcpp::Smartcache& cache) { cache.clear_slots(); });
}

kcpp_status kcpp_state_export(kcpp_model* model, const int32_t* tokens, size_t token_count, kcpp_write_callback write,
                              void* user_data, kcpp_buffer* saved, kcpp_error* error) {
    kcpp::Tokens found;
    const kcpp_status status = use_cache(model, error, [&](kcpp::Smartcache& cache) {
        if (sized(saved, "saved").capacity < model_of(model).runner->shape().cells * sizeof(int32_t)) {
            throw InvalidArgument("saved", "needs room for as many ids as the pool has tokens");
        }
        const auto wanted =
            tokens != nullptr ? std::optional(copy_of<kcpp::Tokens>(tokens, token_count, "tokens")) : std::nullopt;
        found = cache.export_state(wanted, [&](const void* data, size_t bytes) {
            if (required(write, "write")(static_cast<const char*>(data), bytes, user_data) == 0) {
                throw kcpp::LoadCancelled();
            }
        });
    });
    return status != KCPP_OK ? status : guarded(error, [&] { return write_to(saved, found); });
}

kcpp_status kcpp_state_import(kcpp_model* model, const char* state, size_t state_length, kcpp_error* error) {
    return use_cache(model, error,
                     [&](kcpp::Smartcache& cache) { cache.import_state({&required(state, "state"), state_length}); });
}

kcpp_status kcpp_event_wait(kcpp_model* model, int32_t timeout_ms, kcpp_event* event, kcpp_buffer* text,
                            kcpp_buffer* records, kcpp_error* error) {
    return guarded(error, [&] {
        kcpp_event& result = sized(event, "event");
        sized(text, "text");
        sized(records, "records");
        const auto timeout = timeout_ms < 0 ? std::nullopt : std::optional(std::chrono::milliseconds(timeout_ms));
        const auto take = [&](const kcpp::Event& next) {
            const kcpp_status for_text = write_to(text, translate(next, result));
            const kcpp_status for_records = next.kind == kcpp::EventKind::finished
                                                ? write_to(records, ban_uses_of(next))
                                                : write_to(records, scores_of(next));
            return for_text == KCPP_OK && for_records == KCPP_OK;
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

kcpp_status kcpp_embedder_open(const kcpp_embedder_options* options, kcpp_embedder** embedder, kcpp_error* error) {
    return guarded(error, [&] {
        required(embedder, "embedder") = nullptr;
        *embedder = new kcpp_embedder{kcpp::Embedder(translate(sized(options, "options")))};
        return KCPP_OK;
    });
}

kcpp_status kcpp_embedder_estimate(const kcpp_embedder_options* options, kcpp_buffer* text, kcpp_error* error) {
    return guarded(error, [&] {
        return write_to(text, kcpp::json_of(kcpp::estimate_embedding_model(translate(sized(options, "options")))));
    });
}

void kcpp_embedder_close(kcpp_embedder* embedder) {
    delete embedder;
}

uint64_t kcpp_embedder_pulse(kcpp_embedder* embedder) {
    return embedder != nullptr ? embedder->embedder.pulse() : 0;
}

kcpp_status kcpp_model_take_turns(kcpp_model* model, const char* turn_folder, size_t turn_folder_length,
                                  kcpp_error* error) {
    return guarded(error, [&] {
        const std::string folder = text_of(turn_folder, turn_folder_length, "turn_folder");
        return required(model, "model").engine.take_turns(folder) ? KCPP_OK : KCPP_STOPPED;
    });
}

kcpp_status kcpp_embedder_describe(const kcpp_embedder* embedder, kcpp_embedder_info* info, kcpp_error* error) {
    return guarded(error, [&] {
        translate(required(embedder, "embedder").embedder.facts(), sized(info, "info"));
        return KCPP_OK;
    });
}

kcpp_status kcpp_embed(kcpp_embedder* embedder, const kcpp_embed_request* request, kcpp_buffer* values,
                       kcpp_buffer* records, kcpp_error* error) {
    return guarded(error, [&] {
        return embed(required(embedder, "embedder").embedder, sized(request, "request"), sized(values, "values"),
                     sized(records, "records"));
    });
}

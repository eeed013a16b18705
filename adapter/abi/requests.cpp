#include "adapter/abi/requests.h"

#include "adapter/abi/arguments.h"

namespace kcpp::abi {
namespace {

static_assert(static_cast<int>(ToolChoice::required) == KCPP_TOOL_CHOICE_REQUIRED);

SamplingSettings sampling_of(const kcpp_sampling& given) {
    SamplingSettings settings;
    const auto tokens = copy_of<Tokens>(given.bias_tokens, given.bias_count, "bias_tokens");
    const auto biases = copy_of<std::vector<float>>(given.biases, given.bias_count, "biases");
    for (size_t index = 0; index < tokens.size(); ++index) {
        settings.logit_bias.push_back({tokens[index], biases[index]});
    }
    if (given.sampler_order_count > 0) {
        settings.sampler_order =
            copy_of<std::vector<int>>(given.sampler_order, given.sampler_order_count, "sampler_order");
    }
    settings.dry_sequence_breakers = texts_of(given.dry_sequence_breakers, "dry_sequence_breakers");
    settings.seed = given.seed;
    settings.guidance_scale = given.guidance_scale;
    settings.dry_multiplier = given.dry_multiplier;
    settings.dry_base = given.dry_base;
    settings.dry_allowed_length = given.dry_allowed_length;
    settings.dry_penalty_last_n = given.dry_penalty_last_n;
    settings.min_keep = given.min_keep;
    settings.rep_pen = given.rep_pen;
    settings.rep_pen_range = given.rep_pen_range;
    settings.rep_pen_slope = given.rep_pen_slope;
    settings.presence_penalty = given.presence_penalty;
    settings.frequency_penalty = given.frequency_penalty;
    settings.top_k = given.top_k;
    settings.top_a = given.top_a;
    settings.tfs = given.tfs;
    settings.typical = given.typical;
    settings.top_p = given.top_p;
    settings.min_p = given.min_p;
    settings.temperature = given.temperature;
    settings.dynatemp_range = given.dynatemp_range;
    settings.dynatemp_exponent = given.dynatemp_exponent;
    settings.smoothing_factor = given.smoothing_factor;
    settings.smoothing_curve = given.smoothing_curve;
    settings.nsigma = given.nsigma;
    settings.xtc_probability = given.xtc_probability;
    settings.xtc_threshold = given.xtc_threshold;
    settings.adaptive_target = given.adaptive_target;
    settings.adaptive_decay = given.adaptive_decay;
    settings.mirostat = given.mirostat;
    settings.mirostat_tau = given.mirostat_tau;
    settings.mirostat_eta = given.mirostat_eta;
    settings.infill_sampler = given.infill_sampler != 0;
    return settings;
}

std::vector<Ban> bans_of(const kcpp_bans& given) {
    std::vector<std::string> texts = texts_of(given.texts, "bans");
    std::vector<Ban> bans;
    bans.reserve(texts.size());
    for (size_t index = 0; index < texts.size(); ++index) {
        const int flags = given.flags != nullptr ? given.flags[index] : 0;
        bans.push_back({std::move(texts[index]), (flags & KCPP_BAN_WHOLE_WORD) != 0, (flags & KCPP_BAN_PATTERN) != 0,
                        given.keep != nullptr ? given.keep[index] : 0});
    }
    return bans;
}

GrammarSource grammar_of(const kcpp_grammar& given) {
    GrammarSource source;
    source.text = text_of(given.text, given.text_length, "grammar");
    source.is_schema = given.is_schema != 0;
    if (given.root_length > 0) {
        source.root = text_of(given.root, given.root_length, "grammar_root");
    }
    source.triggers = texts_of(given.triggers, "grammar_triggers");
    return source;
}

int32_t unless_failed(int32_t result) {
    return result >= 0 ? result : throw std::runtime_error("one of the caller's hooks failed");
}

Hooks hooks_of(const kcpp_hooks& given) {
    Hooks hooks;
    if (given.process != nullptr) {
        hooks.process = [given](const Tokens& tokens, float* logits) {
            unless_failed(given.process(tokens.data(), tokens.size(), logits, given.user_data));
        };
    }
    if (given.is_done != nullptr) {
        hooks.is_done = [given](const Tokens& tokens, const float* logits) {
            return unless_failed(given.is_done(tokens.data(), tokens.size(), logits, given.user_data)) > 0;
        };
    }
    if (given.draft != nullptr) {
        hooks.draft = [given](const Tokens& tokens, int longest) {
            Tokens guesses(longest);
            const int32_t made =
                given.draft(tokens.data(), tokens.size(), guesses.data(), guesses.size(), given.user_data);
            guesses.resize(std::min(unless_failed(made), longest));
            return guesses;
        };
    }
    if (given.read_logits != nullptr) {
        hooks.read_logits = [given](int position, const float* logits) {
            unless_failed(given.read_logits(position, logits, given.user_data));
        };
    }
    hooks.logits_from = given.logits_from;
    return hooks;
}

ReplyOptions reply_of(const kcpp_request& given) {
    ReplyOptions reply;
    reply.sampling = sampling_of(sized(given.sampling, "sampling"));
    reply.stops = texts_of(given.stops, "stops");
    if (given.bans != nullptr) {
        reply.bans = bans_of(sized(given.bans, "bans"));
    }
    if (given.grammar != nullptr) {
        reply.grammar = grammar_of(sized(given.grammar, "grammar"));
        reply.grammar_prefix = text_of(given.grammar->prefix, given.grammar->prefix_length, "grammar");
    }
    if (given.hooks != nullptr) {
        reply.hooks = hooks_of(sized(given.hooks, "hooks"));
    }
    reply.reasoning_start = text_of(given.reasoning_start, given.reasoning_start_length, "reasoning_start");
    reply.reasoning_end = text_of(given.reasoning_end, given.reasoning_end_length, "reasoning_end");
    reply.reasoning_budget_message =
        text_of(given.reasoning_budget_message, given.reasoning_budget_message_length, "reasoning_budget_message");
    reply.reasoning_budget = given.reasoning_budget;
    reply.max_length = given.max_length;
    reply.min_tokens = given.min_tokens;
    reply.top_logprobs = given.top_logprobs;
    reply.post_sampling_probs = given.post_sampling_probs != 0;
    reply.explain_scores = given.explain_scores != 0;
    reply.trim_stop = given.trim_stop != 0;
    reply.ban_eos_token = given.ban_eos_token != 0;
    reply.bypass_eos = given.bypass_eos != 0;
    reply.render_special = given.render_special != 0;
    return reply;
}

} // namespace

Chat translate(const kcpp_chat& given) {
    if (given.tool_choice < KCPP_TOOL_CHOICE_AUTO || given.tool_choice > KCPP_TOOL_CHOICE_REQUIRED) {
        throw InvalidArgument("tool_choice", "is not a kcpp_tool_choice");
    }
    Chat chat;
    chat.messages = text_of(given.messages, given.messages_length, "messages");
    chat.tools = text_of(given.tools, given.tools_length, "tools");
    chat.required_tool = text_of(given.required_tool, given.required_tool_length, "required_tool");
    chat.template_name = text_of(given.template_name, given.template_name_length, "template_name");
    chat.template_source = text_of(given.template_source, given.template_source_length, "template_source");
    chat.template_variables = text_of(given.template_variables, given.template_variables_length, "template_variables");
    chat.tool_choice = static_cast<ToolChoice>(given.tool_choice);
    chat.parallel_tool_calls = given.parallel_tool_calls != 0;
    chat.continue_assistant_turn = given.continue_assistant_turn != 0;
    chat.add_generation_prompt = given.add_generation_prompt != 0;
    chat.separate_reasoning = given.separate_reasoning != 0;
    return chat;
}

RequestOptions translate(const kcpp_request& given) {
    RequestOptions options;
    options.id = given.id;
    if (given.chat != nullptr) {
        options.prompt = translate(sized(given.chat, "chat"));
    } else if (given.tokens != nullptr) {
        options.prompt = copy_of<Tokens>(given.tokens, given.token_count, "tokens");
    } else {
        options.prompt = text_of(given.prompt, given.prompt_length, "prompt");
    }
    options.memory = text_of(given.memory, given.memory_length, "memory");
    options.suffix = text_of(given.suffix, given.suffix_length, "suffix");
    options.negative_prompt = text_of(given.negative_prompt, given.negative_prompt_length, "negative_prompt");
    options.reply = reply_of(given);
    options.max_context_length = given.max_context_length;
    options.refuse_overflow = given.refuse_overflow != 0;
    options.suffix_first = given.suffix_first != 0;
    options.cache_prompt = given.cache_prompt != 0;
    options.exact_cache = given.exact_cache != 0;
    options.prediction = text_of(given.prediction, given.prediction_length, "prediction");
    options.cache_key = text_of(given.cache_key, given.cache_key_length, "cache_key");
    for (const auto& use : copy_of<std::vector<kcpp_adapter_use>>(given.adapters, given.adapter_count, "adapters")) {
        options.adapter_uses.push_back({sized(&use, "adapters").id, use.scale, use.first_layer, use.last_layer});
    }
    options.n_keep = given.n_keep;
    options.score_prompt = given.score_prompt != 0;
    options.score_from = given.score_from;
    options.return_tokens = given.return_tokens != 0;
    options.stream = given.stream != 0;
    return options;
}

} // namespace kcpp::abi

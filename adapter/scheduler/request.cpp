#include "adapter/scheduler/request.h"

#include "adapter/text/utf8.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr int least_context_length = 16;

int context_size_for(const RequestOptions& options, const ModelFacts& facts) {
    if (options.max_context_length == 0) {
        return facts.context_size;
    }
    if (options.max_context_length < least_context_length) {
        throw InvalidArgument("max_context_length", "must be at least " + std::to_string(least_context_length));
    }
    return std::min(options.max_context_length, facts.context_size);
}

} // namespace

Request::Request(const RequestOptions& options, const Model& model, const PromptAssembler& assembler)
    : vocabulary_(*model.vocabulary), id_(options.id), sampling_(options.sampling),
      text_(options.stops, options.trim_stop), stream_(options.stream) {
    validate(sampling_);
    if (options.max_length < 1) {
        throw InvalidArgument("max_length", "must be at least 1");
    }
    for (const std::string& stop : options.stops) {
        if (repair_utf8(stop) != stop) {
            throw InvalidArgument("stops", "must be valid UTF-8");
        }
        // A control token adds no text to the reply, so only its id can match.
        const Tokens tokens = vocabulary_.tokenize(stop);
        if (tokens.size() == 1 && vocabulary_.is_special(tokens.front())) {
            stop_tokens_.emplace_back(tokens.front(), stop);
        }
    }

    const int context_size = context_size_for(options, model.facts);
    Prompt prompt = assembler.fit(assembler.assemble(options.prompt, options.memory), context_size, options.max_length);
    tokens_ = std::move(prompt.tokens);
    usage_.prompt_tokens = count(tokens_);
    usage_.trimmed_tokens = prompt.trimmed_tokens;
    max_length_ = std::min(options.max_length, context_size - count(tokens_));
}

void Request::note_admitted(int held) {
    if (!admitted_) {
        admitted_ = Clock::now();
        usage_.queue_seconds = seconds_between(submitted_, *admitted_);
        usage_.reused_tokens = held;
    }
}

void Request::note_read(int held) {
    usage_.read_tokens = std::max(usage_.read_tokens, std::min(held, prompt_length()) - usage_.reused_tokens);
    if (!first_token_) {
        usage_.prompt_seconds = seconds_between(admitted_.value_or(submitted_), Clock::now());
    }
}

std::optional<Finish> Request::accept(Token token) {
    const auto now = Clock::now();
    if (!first_token_) {
        first_token_ = now;
    }
    usage_.generation_seconds = seconds_between(*first_token_, now);
    tokens_.push_back(token);

    const bool is_end = vocabulary_.is_end(token);
    if (auto stop = text_.append(is_end ? "" : vocabulary_.piece(token))) {
        return Finish{FinishReason::stop_string, std::move(*stop)};
    }
    if (is_end) {
        return Finish{FinishReason::end_token, ""};
    }
    for (const auto& [stop_token, stop] : stop_tokens_) {
        if (token == stop_token) {
            return Finish{FinishReason::stop_string, stop};
        }
    }
    return tokens_left() > 0 ? std::nullopt : std::optional(Finish{FinishReason::length, ""});
}

void Request::rewind(int reply_length) {
    text_.rewind(reply_length);
    tokens_.resize(prompt_length() + reply_length);
}

Event Request::event(EventKind kind) const {
    Event event;
    event.request_id = id_;
    event.kind = kind;
    event.usage = usage_;
    event.usage.generated_tokens = reply_length();
    return event;
}

Event Request::progress_event() const {
    return event(EventKind::progress);
}

std::optional<Event> Request::take_text_event(bool ended) {
    if (!stream_ && !ended) {
        return std::nullopt;
    }
    Event text = event(EventKind::text);
    text.text = ended ? text_.release_rest() : text_.release();
    if (text.text.empty()) {
        return std::nullopt;
    }
    text.urgent = !std::exchange(has_sent_text_, true);
    return text;
}

Event Request::finished_event(const Finish& finish) const {
    Event finished = event(EventKind::finished);
    finished.finish_reason = finish.reason;
    finished.text = repair_utf8(finish.detail);
    finished.urgent = true;
    return finished;
}

} // namespace kcpp

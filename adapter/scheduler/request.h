#pragma once

#include "adapter/sampling/sampler.h"
#include "adapter/scheduler/event.h"
#include "adapter/text/prompt_assembler.h"
#include "adapter/text/reply_text.h"

#include <atomic>
#include <optional>

namespace kcpp {

// As kcpp_request in expose.h.
struct RequestOptions {
    RequestId id = 0;
    PromptSource prompt;
    std::string memory;
    std::vector<std::string> stops;
    SamplingSettings sampling;
    int max_length = 1;
    int max_context_length = 0;
    bool trim_stop = true;
    bool stream = true;
};

struct Finish {
    FinishReason reason;
    std::string detail;
};

// All that is known of one request, apart from the model's memory of it. That memory can be dropped or rewound at
// any time, and is then rebuilt from tokens(). Only cancel() may be called off the scheduler's thread.
class Request {
  public:
    // Throws InvalidArgument.
    Request(const RequestOptions& options, const Model& model, const PromptAssembler& assembler);

    RequestId id() const { return id_; }
    const SamplingSettings& sampling() const { return sampling_; }
    // The prompt, then the reply so far.
    const Tokens& tokens() const { return tokens_; }
    int prompt_length() const { return usage_.prompt_tokens; }
    int reply_length() const { return count(tokens_) - prompt_length(); }
    int tokens_left() const { return max_length_ - reply_length(); }

    void cancel() { cancelled_ = true; }
    bool cancelled() const { return cancelled_; }

    // The model's memory now holds this many of tokens().
    void note_admitted(int held);
    void note_read(int held);

    // Says so if the token ends the reply.
    std::optional<Finish> accept(Token token);
    // Keeps the reply's first tokens. Throws if text after them has been sent.
    void rewind(int reply_length);

    Event progress_event() const;
    // The text that can be sent now, if there is any. Once the reply has `ended`, that is all the rest.
    std::optional<Event> take_text_event(bool ended);
    Event finished_event(const Finish& finish) const;

  private:
    Event event(EventKind kind) const;

    const Vocabulary& vocabulary_;
    RequestId id_;
    SamplingSettings sampling_;
    Tokens tokens_;
    ReplyText text_;
    std::vector<std::pair<Token, std::string>> stop_tokens_;
    int max_length_ = 0;
    bool stream_;
    bool has_sent_text_ = false;
    std::atomic<bool> cancelled_{false};
    Usage usage_;
    Clock::time_point submitted_ = Clock::now();
    std::optional<Clock::time_point> admitted_;
    std::optional<Clock::time_point> first_token_;
};

} // namespace kcpp

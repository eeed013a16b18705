#pragma once

#include "adapter/adapters/adapter_shelf.h"
#include "adapter/cache/reuse_plan.h"
#include "adapter/chat/reply_reader.h"
#include "adapter/scheduler/lane_text.h"

#include <array>
#include <atomic>
#include <optional>

namespace kcpp {

// As kcpp_request in expose.h.
struct RequestOptions {
    RequestId id = 0;
    PromptSource prompt;
    std::string memory;
    std::string suffix;
    std::string negative_prompt;
    std::string cache_key;
    std::string prediction;
    std::vector<AdapterUse> adapter_uses;
    AdapterSet adapters; // which the engine finds for those
    ReplyOptions reply;
    int max_context_length = 0;
    int n_keep = 0;
    bool refuse_overflow = false;
    bool suffix_first = false;
    bool cache_prompt = true;
    bool exact_cache = false;
    bool score_prompt = false;
    int score_from = 0;
    bool return_tokens = false;
    bool stream = true;
    bool may_draft = true;
};

// A request has one lane for its prompt and, under guidance, a second for its negative prompt. Both go on with the
// reply, and each is a sequence in the model's memory.
constexpr int main_lane = 0;
constexpr int negative_lane = 1;

// All that is known of one request, apart from the model's memory of it. That memory can be dropped or rewound at
// any time, and is then rebuilt from tokens(). Only cancel() may be called off the scheduler's thread.
class Request {
  public:
    // Throws InvalidArgument.
    Request(const RequestOptions& options, Toolkit& toolkit);

    RequestId id() const { return id_; }
    const Reply& reply() const { return reply_; }
    const AdapterSet& adapters() const { return adapters_; }
    int lanes() const { return count(lanes_); }
    const LaneText& text(int lane) const { return lanes_.at(lane); }
    const Tokens& tokens(int lane) const { return text(lane).tokens(); }
    int prompt_length(int lane) const { return text(lane).prompt_length(); }
    // The prompt as it came, with its images and sounds, which the samplers do not see. The reply may follow it.
    const Tokens& as_given() const { return with_media_.empty() ? reply_.tokens() : with_media_; }
    int given_prompt_length() const { return usage_.prompt_tokens; }
    // Where a chat's messages start in the lane. Empty for any other prompt.
    std::vector<int> message_starts(int lane) const;

    // What the lane may take from the cache. Never its last token: reading that is what gives the logits.
    Demand demand(int lane) const;
    bool wants_cold_start() const { return !cache_prompt_ && !admitted_; }
    bool wants_exact() const { return exact_cache_; }
    // Takes the lane's tokens as the cache spells them.
    void respell(int lane, Tokens tokens);

    bool has_outgrown_context() const;
    // Drops the oldest tokens after the kept ones from every lane: about one part in `divisor`. Gives how many.
    int drop_oldest(int divisor);

    uint64_t owner() const { return owners_.front(); }
    const Tokens& prediction() const { return prediction_; }
    bool may_draft() const { return may_draft_; }
    // A draft ends before the reply's last token, and before the context would have to lose text.
    int longest_draft() const;
    // What the caller's hook guesses. If that fails, so does the next write().
    Tokens callers_draft(int longest);
    void note_draft(int drafted, int accepted);

    void cancel() { cancelled_ = true; }
    bool cancelled() const { return cancelled_; }

    // Of the main lane.
    void note_admitted(Clock::time_point when, int reused, int approximate);
    void note_read(int unread);

    // Whether the logits after that position of the main lane are still needed, for a score or for the caller.
    bool scores_after(int position) const { return position >= scored_ && position < scores_wanted_; }
    void take_prompt_logits(const float* logits);

    // See Reply.
    std::optional<Finish> write(Sampler& sampler, const float* logits, const float* negative_logits);
    void rewind(int reply_length);

    Event progress_event() const { return event(EventKind::progress); }
    std::optional<Event> take_prompt_scores_event();
    // The text that can be sent now, if there is any. Once the reply has `ended`, that is all the rest.
    std::optional<Event> take_text_event(bool ended);
    Event finished_event(const Finish& finish) const;

  private:
    struct Prompts;
    static Prompts prepare_prompts(const RequestOptions& options, Toolkit& toolkit);
    Request(const RequestOptions& options, Toolkit& toolkit, Prompts prompts);

    void plan_prompt_logits(const RequestOptions& options);
    void mirror_reply();
    Event event(EventKind kind) const;

    RequestId id_;
    AdapterSet adapters_;
    Usage usage_;
    int context_size_;
    std::vector<int> message_starts_; // as distances from the prompt's end, which respelling changes least
    std::vector<LaneText> lanes_;
    Tokens with_media_; // empty if it has none
    Reply reply_;
    std::unique_ptr<ReplyReader> reader_; // for a chat
    std::array<uint64_t, 2> owners_;
    bool may_respell_;
    bool cache_prompt_;
    bool exact_cache_;
    bool stream_;
    bool may_draft_;
    bool return_tokens_;
    std::exception_ptr failure_;
    Tokens prediction_;
    bool has_sent_text_ = false;
    std::vector<ScoredToken> prompt_scores_;
    int scored_ = 0;
    int scores_wanted_ = 0;
    std::atomic<bool> cancelled_{false};
    Clock::time_point submitted_ = Clock::now();
    std::optional<Clock::time_point> admitted_;
    std::optional<Clock::time_point> first_token_;
};

} // namespace kcpp

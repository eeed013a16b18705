#include "adapter/scheduler/request.h"

#include "adapter/cache/hashing.h"
#include "adapter/chat/chat_reply.h"
#include "adapter/text/utf8.h"

#include <algorithm>
#include <limits>

namespace kcpp {
namespace {

// Models park their spare attention on the first tokens, and go astray without them.
constexpr int least_kept = 4;

int context_size_for(const RequestOptions& options, const ModelFacts& facts) {
    if (options.max_context_length == 0) {
        return facts.context_size;
    }
    if (options.max_context_length < least_context_size) {
        throw InvalidArgument("max_context_length", "must be at least " + std::to_string(least_context_size));
    }
    return std::min(options.max_context_length, facts.context_size);
}

Usage usage_before_reading(const Prompt& prompt) {
    Usage usage;
    usage.prompt_tokens = count(prompt.tokens);
    usage.trimmed_tokens = prompt.trimmed_tokens;
    usage.trimmed_messages = prompt.trimmed_messages;
    return usage;
}

Tokens without_media(Tokens tokens) {
    tokens.erase(std::remove_if(tokens.begin(), tokens.end(), is_media), tokens.end());
    return tokens;
}

// Text that was read beside one negative prompt must not stand in for text beside another, or beside none.
std::array<uint64_t, 2> owners_for(const RequestOptions& options) {
    const uint64_t owner = hash_of(options.cache_key);
    return {owner, hash_of(options.negative_prompt, owner)};
}

// It is indexed on the scheduler's thread, while every reply waits.
Tokens prediction_for(const RequestOptions& options, const Model& model) {
    constexpr size_t most_bytes = size_t{1} << 20U;
    const std::string_view text = std::string_view(options.prediction).substr(0, options.may_draft ? most_bytes : 0);
    return model.vocabulary->tokenize(text.substr(0, whole_utf8_length(text)));
}

bool needs_every_logit(const RequestOptions& options) {
    return options.score_prompt || options.reply.hooks.read_logits;
}

} // namespace

struct Request::Prompts {
    Prompt main;
    std::vector<LaneText> lanes;
    int context_size = 0;
    int max_length = 0;
    ReplyOptions reply;
    std::unique_ptr<ReplyReader> reader;
};

Request::Prompts Request::prepare_prompts(const RequestOptions& options, Toolkit& toolkit) {
    const int max_length = options.reply.max_length;
    if (max_length < 0) {
        throw InvalidArgument("max_length", "must not be negative");
    }
    int context_size = context_size_for(options, toolkit.model.facts);
    Tokens negative;
    if (!options.negative_prompt.empty() && options.reply.sampling.guidance_scale != 1) {
        negative = toolkit.model.vocabulary->tokenize(options.negative_prompt + "\n");
        if (count(negative) > context_size / 2) {
            throw InvalidArgument("negative_prompt", "takes more than half of the context");
        }
        // Each lane must fit the context, and both together the pool.
        const int cells = toolkit.model.runner->shape().cells;
        context_size = std::min(context_size - count(negative), (cells - count(negative)) / 2);
    }

    PromptParts parts = toolkit.assembler.assemble(options.prompt, options.memory);
    if (options.score_prompt && !parts.media.empty()) {
        throw InvalidArgument("prompt", "cannot be scored, because it holds an image or a sound");
    }
    const int opening_length = count(parts.opening);
    if (!options.suffix.empty()) {
        toolkit.assembler.add_suffix(parts, options.suffix, options.suffix_first, context_size);
    }
    // Scores of a text that has lost its start would be silently wrong, so the reply gives way instead.
    const int reply_room = needs_every_logit(options) ? 0 : max_length;
    const bool may_trim = !needs_every_logit(options) && !options.refuse_overflow;
    const int length = count(parts.joined());
    const int room = prompt_room(context_size, reply_room);
    if (length > room && !may_trim) {
        throw ContextExceeded(parts.conversation ? "messages" : "prompt",
                              options.score_prompt ? "the prompt cannot be scored: it" : "the prompt", length, room);
    }
    const std::shared_ptr<Conversation> conversation = parts.conversation;
    Prompts prompts;
    CutChooser* const cuts = may_trim && options.cache_prompt ? &toolkit.cuts : nullptr;
    prompts.main = toolkit.assembler.fit(std::move(parts), {context_size, reply_room, options.n_keep, cuts});
    prompts.reply = options.reply;
    prompts.reader = conversation ? prepare_chat_reply(*conversation, prompts.reply) : nullptr;
    prompts.context_size = context_size;

    const int kept = prompts.main.media.cut_after(prompts.main.tokens, std::max(prompts.main.pinned, least_kept));
    // Text that is filled in needs its prefix and suffix, and a sliver of room would be emptied every few tokens.
    const bool can_roll = !options.refuse_overflow && options.suffix.empty() &&
                          context_size - kept >= std::max(context_size / 16, 2 * least_kept);
    prompts.max_length = can_roll ? max_length : std::clamp(context_size - count(prompts.main.tokens), 0, max_length);
    prompts.lanes.emplace_back(prompts.main.tokens, kept, prompts.main.media);
    if (!negative.empty()) {
        Tokens guided = prompts.main.tokens;
        guided.insert(guided.begin() + opening_length, negative.begin(), negative.end());
        prompts.lanes.emplace_back(std::move(guided), kept + count(negative), prompts.main.media);
    }
    return prompts;
}

Request::Request(const RequestOptions& options, Toolkit& toolkit)
    : Request(options, toolkit, prepare_prompts(options, toolkit)) {}

Request::Request(const RequestOptions& options, Toolkit& toolkit, Prompts prompts)
    : id_(options.id), adapters_(options.adapters), usage_(usage_before_reading(prompts.main)),
      context_size_(prompts.context_size), message_starts_(std::move(prompts.main.message_starts)),
      lanes_(std::move(prompts.lanes)), with_media_(prompts.main.media.empty() ? Tokens() : prompts.main.tokens),
      reply_(prompts.reply, toolkit, without_media(std::move(prompts.main.tokens)), prompts.max_length),
      reader_(std::move(prompts.reader)), owners_(owners_for(options)),
      may_respell_(!std::holds_alternative<Tokens>(options.prompt) && lanes() == 1),
      cache_prompt_(options.cache_prompt),
      exact_cache_(options.exact_cache || needs_every_logit(options) || !options.cache_prompt), stream_(options.stream),
      may_draft_(options.may_draft), return_tokens_(options.return_tokens),
      prediction_(prediction_for(options, toolkit.model)) {
    for (int& start : message_starts_) {
        start = usage_.prompt_tokens - start;
    }
    plan_prompt_logits(options);
}

void Request::plan_prompt_logits(const RequestOptions& options) {
    const auto within_prompt = [this](int position, const char* field) {
        return position >= 0 && position < usage_.prompt_tokens ? position
                                                                : throw InvalidArgument(field, "is not in the prompt");
    };
    if (const Hooks& hooks = options.reply.hooks; hooks.read_logits) {
        if (options.score_prompt || may_respell_ || !with_media_.empty()) {
            throw InvalidArgument("read_logits", "needs a prompt of token ids that is not scored");
        }
        scored_ = within_prompt(hooks.logits_from, "logits_from");
        scores_wanted_ = usage_.prompt_tokens;
    } else if (options.score_prompt) {
        scored_ = std::max(within_prompt(options.score_from, "score_from") - 1, 0);
        scores_wanted_ = usage_.prompt_tokens - 1;
        if (options.score_from == 0) {
            // Nothing comes before the first token, so it has no probability.
            prompt_scores_.push_back({tokens(main_lane).front(), std::numeric_limits<float>::quiet_NaN(), 0});
        }
    }
}

std::vector<int> Request::message_starts(int lane) const {
    std::vector<int> starts;
    for (const int distance : message_starts_) {
        if (const int start = prompt_length(lane) - distance; start >= text(lane).kept()) {
            starts.push_back(start);
        }
    }
    return starts;
}

Demand Request::demand(int lane) const {
    const int length = count(tokens(lane));
    Demand demand{tokens(lane), length - 1, owners_.at(lane), exact_cache_};
    demand.adapters = adapters_.key();
    if (wants_cold_start()) {
        demand.reusable = 0;
    } else if (lane == main_lane && scored_ < scores_wanted_) {
        demand.reusable = scored_;
    }
    if (may_respell_ && !admitted_) {
        demand.spellings = &reply_.rules().vocabulary;
        // A reply that just fits must not overflow because of it.
        const int free = context_size_ - length;
        demand.most_growth = reply_.tokens_left() <= free ? free - reply_.tokens_left() : free / 4;
    }
    return demand;
}

void Request::respell(int lane, Tokens tokens) {
    if (!admitted_) {
        lanes_.at(lane).respell(std::move(tokens));
    }
}

bool Request::has_outgrown_context() const {
    return count(tokens(main_lane)) > context_size_;
}

int Request::drop_oldest(int divisor) {
    const int kept = text(main_lane).kept();
    const int least = std::max(1, (context_size_ - kept) / divisor);
    const std::vector<int> starts = message_starts(main_lane);
    // Whole messages go, if that takes little more.
    const auto next = std::lower_bound(starts.begin(), starts.end(), kept + least);
    int lost = next != starts.end() && *next - kept <= least + (least / 2) ? *next - kept : least;
    for (LaneText& lane : lanes_) {
        lost = lane.drop(lost);
    }
    return lost;
}

int Request::longest_draft() const {
    return may_draft_ ? std::min(reply_.tokens_left() - 1, context_size_ - count(tokens(main_lane))) : 0;
}

Tokens Request::callers_draft(int longest) {
    const Hooks& hooks = reply_.rules().hooks;
    try {
        return hooks.draft && longest > 0 && !failure_ ? hooks.draft(reply_.tokens(), longest) : Tokens();
    } catch (const std::exception&) {
        failure_ = std::current_exception();
        return {};
    }
}

void Request::note_draft(int drafted, int accepted) {
    usage_.drafted_tokens += drafted;
    usage_.accepted_drafts += accepted;
}

void Request::note_admitted(Clock::time_point when, int reused, int approximate) {
    if (!admitted_) {
        admitted_ = when;
        usage_.queue_seconds = seconds_between(submitted_, *admitted_);
        usage_.reused_tokens = reused;
        usage_.approximate_tokens = approximate;
    }
}

void Request::note_read(int unread) {
    usage_.read_tokens = std::max(usage_.read_tokens, usage_.prompt_tokens - usage_.reused_tokens - unread);
    if (!first_token_) {
        usage_.prompt_seconds = seconds_between(admitted_.value_or(submitted_), Clock::now());
    }
}

void Request::take_prompt_logits(const float* logits) {
    const ReplyRules& rules = reply_.rules();
    if (rules.hooks.read_logits) {
        rules.hooks.read_logits(scored_++, logits);
        return;
    }
    const Token token = tokens(main_lane)[++scored_];
    append_scores(prompt_scores_, raw_scores(logits, rules.vocabulary.size(), token, std::max(rules.top_logprobs, 0)));
}

std::optional<Finish> Request::write(Sampler& sampler, const float* logits, const float* negative_logits) {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    const auto now = Clock::now();
    first_token_ = first_token_.value_or(now);
    usage_.generation_seconds = seconds_between(*first_token_, now);
    std::optional<Finish> finish = reply_.write(sampler, logits, negative_logits);
    mirror_reply();
    return finish;
}

void Request::rewind(int reply_length) {
    reply_.rewind(reply_length);
    mirror_reply();
}

void Request::mirror_reply() {
    for (LaneText& lane : lanes_) {
        lane.follow(reply_);
    }
}

Event Request::event(EventKind kind) const {
    Event event;
    event.request_id = id_;
    event.kind = kind;
    event.usage = usage_;
    event.usage.trimmed_tokens += text(main_lane).dropped();
    event.usage.generated_tokens = reply_.length();
    event.usage.reasoning_tokens = reply_.reasoning_tokens();
    return event;
}

std::optional<Event> Request::take_prompt_scores_event() {
    if (prompt_scores_.empty()) {
        return std::nullopt;
    }
    Event scores = event(EventKind::prompt_scores);
    scores.scores = std::exchange(prompt_scores_, {});
    return scores;
}

std::optional<Event> Request::take_text_event(bool ended) {
    if (!stream_ && !ended) {
        return std::nullopt;
    }
    Released released = reply_.release(ended);
    ReplyDelta delta = reader_ ? reader_->read(released.pieces, ended) : ReplyDelta{"", std::move(released.text), {}};
    const bool has_text =
        !delta.reasoning.empty() || !delta.text.empty() || !delta.tool_calls.empty() || !released.scores.empty();
    if (!has_text && (!return_tokens_ || released.tokens.empty())) {
        return std::nullopt;
    }
    Event text = event(EventKind::text);
    text.reasoning = std::move(delta.reasoning);
    text.text = std::move(delta.text);
    text.tool_calls = std::move(delta.tool_calls);
    text.scores = std::move(released.scores);
    text.tokens = return_tokens_ ? std::move(released.tokens) : Tokens();
    text.urgent = has_text && !std::exchange(has_sent_text_, true);
    return text;
}

Event Request::finished_event(const Finish& finish) const {
    Event finished = event(EventKind::finished);
    finished.finish_reason = finish.reason;
    finished.text = repair_utf8(finish.detail);
    finished.rewinds = reply_.rewinds();
    finished.urgent = true;
    return finished;
}

} // namespace kcpp

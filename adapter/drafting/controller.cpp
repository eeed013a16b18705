#include "adapter/drafting/controller.h"

#include "adapter/cache/hashing.h"

namespace kcpp {
namespace {

// A drafter that has been failing gets this share of the time to show whether that has changed.
constexpr double share_for_trials = 0.004;
// It is measured only when a draft is made, so one that looks too dear must come to be tried again.
constexpr double fading_of_copy_cost = 0.99;
constexpr double pace_gain = 0.15;
constexpr int most_earlier_replies = 32;
constexpr int most_earlier_replies_used = 3;
// On memory that cannot be rewound, each wrong draft leaves more to be read again, until a step has no draft.
constexpr int most_unread_before_draft = 16;

Tokens prompt_of(const Reply& reply) {
    return {reply.tokens().begin(), reply.tokens().end() - reply.length()};
}

uint64_t key_of(const Tokens& prompt, uint64_t owner) {
    return hash_of({reinterpret_cast<const char*>(prompt.data()), prompt.size() * sizeof(Token)}, owner);
}

} // namespace

DraftController::DraftController(const DraftOptions& options, const MemoryShape& memory, Drafter* drafter)
    : options_(options), memory_shape_(memory), drafter_(options.longest > 0 ? drafter : nullptr) {}

void DraftController::warm_up() {
    if (drafter_ != nullptr) {
        drafter_->warm_up();
    }
}

DraftController::Memory& DraftController::memory_of(const Writer& writer) {
    if (const auto known = requests_.find(writer.id); known != requests_.end()) {
        return known->second;
    }
    const Tokens prompt = prompt_of(*writer.reply);
    const uint64_t key = key_of(prompt, writer.owner);
    std::vector<Tokens> predictions;
    for (auto earlier = earlier_replies_.rbegin(); earlier != earlier_replies_.rend(); ++earlier) {
        if (earlier->prompt_key == key && count(predictions) < most_earlier_replies_used) {
            predictions.insert(predictions.begin(), earlier->tokens);
        }
    }
    if (!writer.prediction->empty()) {
        predictions.push_back(*writer.prediction);
    }
    return requests_.try_emplace(writer.id, prompt, predictions, common_record_).first->second;
}

double DraftController::seconds_for(const StepShape& shape) const {
    return options_.fixed_costs ? 1 + (options_.fixed_costs->row * (shape.rows - 1)) : costs_.seconds(shape);
}

std::vector<Tokens> DraftController::propose(const std::vector<Writer>& writers, int spare_rows, Sampler& sampler) {
    if (std::exchange(writers_, count(writers)) != count(writers)) {
        costs_.doubt_level();
    }
    const bool is_recurrent = memory_shape_.kind == MemoryKind::recurrent;
    std::vector<Draft*> drafts;
    std::vector<Bid> bids;
    for (Writer writer : writers) {
        const bool may_draft =
            (costs_.is_measured() || options_.fixed_costs) && writer.unread <= most_unread_before_draft;
        writer.longest = may_draft ? std::min({writer.longest, options_.longest, spare_rows / writer.lanes}) : 0;
        Memory& memory = memory_of(writer);
        drafts.push_back(&memory.draft.emplace(writer, memory.lookup, memory.acceptance));
        bids.push_back(
            {{}, writer.lanes, writer.unread, memory.pace, is_recurrent, memory_shape_.rollback, copy_seconds_});
    }
    drafter_seconds_ = 0;
    try {
        gather(drafts, bids, sampler);
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): what was gathered until then still serves
    }

    for (int index = 0; index < count(drafts); ++index) {
        bids[index].reach = drafts[index]->reach();
    }
    const std::vector<int> lengths =
        choose_lengths(bids, spare_rows, [this](const StepShape& shape) { return seconds_for(shape); });
    const int last_rows = std::exchange(shape_, shape_of(bids, lengths)).rows;
    plain_share_ =
        seconds_for(shape_of(bids, std::vector<int>(bids.size()))) / (seconds_for(shape_) + drafter_seconds_);
    shape_.reshaped = shape_.rows != last_rows;

    std::vector<Tokens> chosen;
    chosen.reserve(drafts.size());
    for (int index = 0; index < count(drafts); ++index) {
        chosen.emplace_back(drafts[index]->tokens().begin(), drafts[index]->tokens().begin() + lengths[index]);
    }
    return chosen;
}

// A position at a time, so that the drafter can serve all drafts in one step of its own.
void DraftController::gather(const std::vector<Draft*>& drafts, const std::vector<Bid>& bids, Sampler& sampler) {
    for (std::vector<Draft*> open = drafts; !open.empty();) {
        open.erase(std::remove_if(open.begin(), open.end(), [](const Draft* draft) { return !draft->is_open(); }),
                   open.end());
        std::vector<Draft*> asking;
        Draft* on_trial = nullptr;
        for (Draft* draft : open) {
            const double free_chance = draft->gather_free_guesses();
            if (drafter_ != nullptr && is_worth_asking(*draft, free_chance, count(open), bids)) {
                asking.push_back(draft);
            } else if (drafter_ != nullptr && draft->tokens().empty() && free_chance < 0.5 && is_trial_due(*draft)) {
                on_trial = draft;
            }
        }
        if (!asking.empty()) {
            ask_drafter(asking, sampler, /*is_trial=*/false);
        } else if (on_trial != nullptr) {
            ask_drafter({on_trial}, sampler, /*is_trial=*/true);
        }
        for (Draft* draft : open) {
            draft->take_best_guess();
        }
    }
}

bool DraftController::is_worth_asking(const Draft& draft, double free_chance, int sharers,
                                      const std::vector<Bid>& bids) const {
    const double chance = draft.drafters_chance();
    const std::optional<Drafter::Quote> quote = drafter_->quote(draft, sharers);
    if (!quote || (chance <= free_chance && quote->seconds > 0)) {
        return false;
    }
    const int depth = count(draft.tokens());
    const StepShape plain = shape_of(bids, std::vector<int>(bids.size()));
    double pace = 0;
    for (const Bid& bid : bids) {
        pace += bid.pace;
    }
    // All in tokens. Rows are priced as if the sharers' drafts were as long as this one.
    const double price = pace / seconds_for(plain);
    const int rows = plain.rows + (depth * sharers * draft.writer().lanes);
    const int more_rows = sharers * draft.writer().lanes;
    const double row_cost = price * (seconds_for({rows + more_rows}) - seconds_for({rows})) / sharers;
    double with = -price * (options_.fixed_costs ? options_.fixed_costs->drafter : quote->seconds);
    double reach = draft.reach_of_all();
    for (int token = 0; token < quote->tokens; ++token) {
        reach *= chance;
        with += std::max(reach - row_cost, 0.0);
    }
    return quote->seconds == 0 || with > std::max((draft.reach_of_all() * free_chance) - row_cost, 0.0);
}

bool DraftController::is_trial_due(const Draft& draft) const {
    const std::optional<Drafter::Quote> quote = drafter_->quote(draft, 1);
    return quote && seconds_for_trials_ > (options_.fixed_costs ? options_.fixed_costs->drafter : quote->trial_seconds);
}

void DraftController::ask_drafter(const std::vector<Draft*>& drafts, Sampler& sampler, bool is_trial) {
    seconds_for_trials_ = 0;
    const auto started = Clock::now();
    std::vector<Guess> guesses;
    try {
        guesses = drafter_->guess(drafts, sampler, is_trial);
    } catch (const std::exception&) {
        // These count as wrong, so one that keeps failing is soon left out.
        guesses.assign(drafts.size(), {no_token, Source::drafter});
    }
    drafter_seconds_ += options_.fixed_costs ? options_.fixed_costs->drafter : seconds_between(started, Clock::now());
    for (int index = 0; index < count(drafts); ++index) {
        drafts[index]->add_drafters_guess(guesses[index]);
    }
}

void DraftController::note_step(double seconds) {
    if (writers_ == 0) {
        return;
    }
    costs_.note(shape_, seconds);
    copy_seconds_ *= fading_of_copy_cost;
    seconds_for_trials_ += share_for_trials * (options_.fixed_costs ? seconds_for(shape_) : seconds);
}

void DraftController::note_other_step() {
    writers_ = 0;
    shape_ = {0};
    for (auto& [id, memory] : requests_) {
        memory.draft.reset();
    }
}

void DraftController::note_copy(double seconds) {
    copy_seconds_ = options_.fixed_costs ? 0 : blend_cost(copy_seconds_, seconds);
}

void DraftController::note_written(RequestId request, SequenceId sequence, const Tokens& written, int rows_kept) {
    if (drafter_ != nullptr) {
        drafter_->note_kept(sequence, rows_kept);
    }
    const auto known = requests_.find(request);
    if (known == requests_.end()) {
        return;
    }
    Memory& memory = known->second;
    if (std::optional<Draft>& draft = memory.draft) {
        for (int index = 0; index < count(written); ++index) {
            draft->check(index, written[index]);
        }
        memory.pace = std::max(memory.pace + (pace_gain * ((count(written) * plain_share_) - memory.pace)), 1.0);
        draft.reset();
    }
}

void DraftController::forget(RequestId request) {
    requests_.erase(request);
    if (drafter_ != nullptr) {
        drafter_->forget(request);
    }
}

void DraftController::remember_reply(const Reply& reply, uint64_t owner) {
    if (options_.longest == 0 || reply.length() == 0) {
        return;
    }
    earlier_replies_.push_back(
        {key_of(prompt_of(reply), owner), {reply.tokens().end() - reply.length(), reply.tokens().end()}});
    if (count(earlier_replies_) > most_earlier_replies) {
        earlier_replies_.pop_front();
    }
}

} // namespace kcpp

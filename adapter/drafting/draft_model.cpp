#include "adapter/drafting/draft_model.h"

#include <cmath>

namespace kcpp {
namespace {

// Models park their spare attention on the first tokens, and go astray without them.
constexpr int head_tokens = 4;
constexpr int least_run_worth_keeping = 16;
constexpr int trial_view = 32;
constexpr int trial_judgements = 8;
constexpr int most_rows_in_shared_step = 16;
// Catching up serves the rest of the reply, which is taken to be this long, or as long again as it has been.
constexpr int usual_reply_length = 128;
constexpr int confidence_grades = 6;

int head_of(const Tokens& text) {
    return std::min(head_tokens, count(text) - 1);
}

} // namespace

DraftModel::DraftModel(std::unique_ptr<Runner> runner, int vocabulary_size, int view_size)
    : runner_(std::move(runner)), vocabulary_size_(vocabulary_size), view_size_(view_size),
      pool_(*runner_, {}, [](SequenceId) {}), slots_(pool_.size()) {}

// The first step pays for page faults, so only the second says what one costs.
void DraftModel::warm_up() {
    for (int position = 0; position < 2; ++position) {
        costs_ = {};
        read({{0, position, 0, true}});
    }
    pool_.rewind(0, 0);
}

// Vocabularies of one family can differ in a few last tokens.
Tokens DraftModel::tokens_of(const Draft& draft, int start) const {
    const Tokens& text = draft.text();
    Tokens tokens(text.begin(), text.begin() + std::min(head_of(text), start));
    tokens.insert(tokens.end(), text.begin() + start, text.end());
    std::replace_if(tokens.begin(), tokens.end(), [this](Token token) { return token >= vocabulary_size_; }, 0);
    return tokens;
}

DraftModel::View DraftModel::view_from(const Draft& draft, SequenceId sequence, int start) const {
    const Tokens tokens = tokens_of(draft, start);
    const Slot& slot = slots_[sequence];
    const bool is_own = slot.owner == draft.writer().owner;
    int held = is_own ? std::min(common_prefix_length(tokens, pool_.tokens(sequence)), count(tokens) - 1) : 0;
    if (runner_->shape().kind == MemoryKind::recurrent && held < pool_.length(sequence)) {
        held = slot.undo_length <= held ? slot.undo_length : 0;
    }
    return {sequence, start, held, count(tokens) - held};
}

DraftModel::View DraftModel::best_view_in(const Draft& draft, SequenceId sequence) const {
    const Tokens& text = draft.text();
    const int earliest = count(text) <= view_size_ ? 0 : count(text) - view_size_ + head_tokens;
    const Slot& slot = slots_[sequence];
    // A trial's view serves for the rest of its draft.
    const bool may_go_on = slot.owner == draft.writer().owner && (!slot.is_trial || !draft.tokens().empty());
    if (may_go_on && slot.request == draft.writer().id && slot.start >= earliest && slot.start < count(text)) {
        return view_from(draft, sequence, slot.start);
    }
    const int fresh_length = view_size_ * 3 / 8;
    View best = view_from(draft, sequence, count(text) > fresh_length + head_tokens ? count(text) - fresh_length : 0);
    // An earlier turn of the same conversation may be there, whatever has been trimmed since.
    const Tokens& held = pool_.tokens(sequence);
    if (may_go_on && count(held) >= head_tokens + least_run_worth_keeping) {
        const auto run = held.begin() + head_tokens;
        const auto found = std::search(text.begin() + earliest, text.end(), run, run + least_run_worth_keeping);
        if (const auto start = static_cast<int>(found - text.begin()); found != text.end() && start >= head_tokens) {
            const View continued = view_from(draft, sequence, start);
            best = continued.unread <= best.unread ? continued : best;
        }
    }
    return best;
}

DraftModel::View DraftModel::view_for(const Draft& draft, bool is_trial) const {
    View best;
    const auto merit = [this](const View& view) {
        const bool is_continued = view.held >= least_run_worth_keeping;
        return std::pair(is_continued ? view.held : 0, ~slots_[view.sequence].last_used);
    };
    const auto own =
        std::find_if(slots_.begin(), slots_.end(), [&](const Slot& slot) { return slot.request == draft.writer().id; });
    for (SequenceId sequence = 0; sequence < count(slots_); ++sequence) {
        if (own != slots_.end() ? own == slots_.begin() + sequence : !slots_[sequence].request) {
            const View view = best_view_in(draft, sequence);
            best = best.sequence == no_sequence || merit(view) > merit(best) ? view : best;
        }
    }
    if (is_trial && best.unread > trial_view + head_tokens) {
        return view_from(draft, best.sequence, count(draft.text()) - trial_view);
    }
    return best;
}

std::optional<Drafter::Quote> DraftModel::quote(const Draft& draft, int sharers) const {
    const View view = view_for(draft, /*is_trial=*/false);
    if (view.sequence == no_sequence) {
        return std::nullopt;
    }
    sharers = std::min(sharers, count(slots_));
    const Reply& reply = *draft.writer().reply;
    const int served = std::clamp(std::max(reply.length(), usual_reply_length), 1, reply.tokens_left());
    const double catching_up = costs_.seconds({view.unread}) - costs_.seconds({1});
    return Quote{(costs_.seconds({sharers}) / sharers) + (catching_up / served), 1,
                 costs_.seconds({std::min(view.unread, trial_view) + trial_judgements})};
}

// Reads all but the view's last few tokens, which go into the step that the drafts share.
void DraftModel::prepare(const Draft& draft, const View& view, bool is_trial, Batch& last_step) {
    const SequenceId sequence = view.sequence;
    pool_.rewind(sequence, view.held);
    Slot& slot = slots_[sequence];
    slot = {draft.writer().id,
            draft.writer().owner,
            view.start,
            ++uses_,
            view.start > 0 && (is_trial || (slot.is_trial && slot.start == view.start)),
            slot.undo_length <= pool_.length(sequence) ? slot.undo_length : 0};
    const int outputs = 1 + (is_trial ? std::min(draft.writer().reply->length(), trial_judgements) : 0);
    const Tokens tokens = tokens_of(draft, view.start);
    const int certain = count(tokens) - count(draft.tokens());
    const auto add = [&](Batch& batch, int end) {
        for (int position = pool_.length(sequence); position < end; ++position) {
            batch.push_back({tokens[position], position, sequence, position >= count(tokens) - outputs});
        }
    };
    const int shared = std::min(most_rows_in_shared_step, runner_->shape().batch_size / count(slots_));
    const int early_end = count(tokens) - std::clamp(outputs, 1, shared);
    for (bool is_last = false; !is_last;) {
        const int length = pool_.length(sequence);
        is_last = count(tokens) - length <= shared;
        const int end = is_last ? count(tokens) : std::min(early_end, length + runner_->shape().batch_size);
        if (length <= certain && end > certain) {
            pool_.prepare_undo(sequence);
            slot.undo_length = length;
        }
        Batch alone;
        add(is_last ? last_step : alone, end);
        if (!is_last) {
            read(alone);
        }
    }
}

void DraftModel::read(const Batch& batch) {
    const auto started = Clock::now();
    if (runner_->decode(batch, nullptr) != DecodeResult::done) {
        throw std::runtime_error("the draft model's memory is full");
    }
    const bool reshaped = std::exchange(last_rows_, count(batch)) != count(batch);
    costs_.note({count(batch), false, reshaped}, seconds_between(started, Clock::now()));
    pool_.record(batch);
}

const float* DraftModel::logits_at(int batch_index, int size) {
    const float* logits = runner_->logits(batch_index);
    if (size <= vocabulary_size_) {
        return logits;
    }
    padded_logits_.assign(logits, logits + vocabulary_size_);
    padded_logits_.resize(size, dropped);
    return padded_logits_.data();
}

std::vector<Guess> DraftModel::guess(const std::vector<Draft*>& drafts, Sampler& sampler, bool is_trial) {
    std::vector<Guess> guesses(drafts.size(), {no_token, Source::drafter});
    try {
        Batch batch;
        std::vector<int> ends = {0};
        for (const Draft* draft : drafts) {
            if (const View view = view_for(*draft, is_trial); view.sequence != no_sequence) {
                prepare(*draft, view, is_trial, batch);
            }
            ends.push_back(count(batch));
        }
        read(batch);
        for (int index = 0; index < count(drafts); ++index) {
            Draft& draft = *drafts[index];
            const int size = draft.writer().reply->rules().vocabulary.size();
            const int last = ends[index + 1] - 1;
            for (int row = ends[index]; row < last; ++row) {
                if (batch[row].wants_logits) {
                    draft.judge_in_hindsight(sampler, logits_at(row, size), last - row);
                }
            }
            const float* logits = last >= ends[index] ? logits_at(last, size) : nullptr;
            if (const Token token = logits != nullptr ? draft.draw(sampler, logits) : no_token; token != no_token) {
                const double confidence = std::exp(raw_scores(logits, size, token, 0).front().logprob);
                guesses[index] = {token, Source::drafter, static_cast<int>(confidence * confidence_grades),
                                  0.3 + (0.67 * confidence)};
            }
        }
    } catch (...) {
        for (SequenceId sequence = 0; sequence < count(slots_); ++sequence) {
            pool_.rewind(sequence, 0);
        }
        throw;
    }
    return guesses;
}

void DraftModel::forget(RequestId request) {
    for (Slot& slot : slots_) {
        if (slot.request == request) {
            slot.request.reset();
        }
    }
}

} // namespace kcpp

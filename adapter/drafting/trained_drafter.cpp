#include "adapter/drafting/trained_drafter.h"

#include "adapter/drafting/step_costs.h"
#include "adapter/runner/llama_backend.h"

#include <llama-ext.h>

namespace kcpp {
namespace {

// The others take a step for each token, and are seldom right beyond this.
constexpr int longest_chain = 3;
constexpr int longest_block = 15;
constexpr float least_confidence = 0.3F;
constexpr int deepest_grade = 7;

} // namespace

int TrainedDrafter::block_length(common_speculative_type type, int longest_draft) {
    return std::min(longest_draft, type == COMMON_SPECULATIVE_TYPE_DRAFT_DFLASH ? longest_block : longest_chain);
}

TrainedDrafter::TrainedDrafter(common_speculative_type type, std::shared_ptr<llama_model> weights,
                               llama_context_params parameters, LlamaRunner& target, int longest_draft,
                               kernels::InstructionSet instruction_set)
    : type_(type), weights_(std::move(weights)), target_(target), kernels_(instruction_set),
      sequences_(parameters.n_seq_max) {
    const bool is_mtp = type == COMMON_SPECULATIVE_TYPE_DRAFT_MTP;
    parameters.ctx_type = is_mtp ? LLAMA_CONTEXT_TYPE_MTP : parameters.ctx_type;
    parameters.ctx_other = target.context();
    parameters.n_rs_seq = 0;
    const LoggedError logged;
    const kernels::Scope scope(kernels_);
    context_.reset(llama_init_from_model(weights_.get(), parameters));
    if (!context_) {
        throw LoadFailed(logged.cause());
    }
    attach_threads(threadpools_, *context_, parameters);
    const bool shares_memory = is_mtp && llama_get_ctx_other(context_.get()) == target.context();
    memory_ = shares_memory ? nullptr : llama_get_memory(context_.get());

    common_params_speculative settings;
    settings.types = {type};
    settings.draft.ctx_tgt = target.context();
    settings.draft.ctx_dft = context_.get();
    settings.draft.n_max = block_length(type, longest_draft);
    settings.draft.p_min = least_confidence;
    // It would sample for every sequence id in every step.
    settings.draft.backend_sampling = false;
    speculative_.reset(common_speculative_init(settings, parameters.n_seq_max));
    target_.set_follower(this);
}

TrainedDrafter::~TrainedDrafter() {
    target_.set_follower(nullptr);
}

llama_pos TrainedDrafter::target_length(SequenceId sequence) const {
    return llama_memory_seq_pos_max(llama_get_memory(target_.context()), sequence) + 1;
}

void TrainedDrafter::cut(SequenceId sequence, llama_pos length) {
    if (memory_ != nullptr && !llama_memory_seq_rm(memory_, sequence, length, -1)) {
        llama_memory_seq_rm(memory_, sequence, -1, -1);
    }
}

void TrainedDrafter::after_step(const common_batch& batch) {
    SequenceId last = no_sequence;
    for (const common_batch::token& entry : batch.tokens) {
        if (memory_ != nullptr && std::exchange(last, entry.seq_id) != entry.seq_id) {
            cut(last, entry.pos[0]);
            // EAGLE-3 pairs a position with the token after it, and so is one behind.
            const int lag = type_ == COMMON_SPECULATIVE_TYPE_DRAFT_EAGLE3 ? 1 : 0;
            if (llama_memory_seq_pos_max(memory_, last) + 1 + lag < entry.pos[0]) {
                cut(last, 0);
            }
        }
    }
    if (!common_speculative_process(speculative_.get(), batch) && memory_ != nullptr) {
        llama_memory_clear(memory_, /*data=*/false);
    }
    for (Sequence& sequence : sequences_) {
        sequence.block.clear();
    }
}

void TrainedDrafter::after_removal(SequenceId sequence) {
    cut(sequence, target_length(sequence));
}

void TrainedDrafter::after_copy(SequenceId from, SequenceId to) {
    if (memory_ != nullptr && llama_memory_seq_pos_max(memory_, to) < 0) {
        llama_memory_seq_cp(memory_, from, to, -1, -1);
        after_removal(to);
    }
}

void TrainedDrafter::after_shift(SequenceId sequence) {
    cut(sequence, 0);
}

std::optional<Drafter::Quote> TrainedDrafter::quote(const Draft& draft, int sharers) const {
    const Tokens& drafted = draft.tokens();
    if (drafted.empty()) {
        const int tokens = std::min(common_speculative_n_max(speculative_.get()), draft.writer().longest);
        const Quote quote{call_seconds_ / sharers, tokens, call_seconds_};
        return draft.writer().unread == 1 ? std::optional(quote) : std::nullopt;
    }
    const Tokens& block = sequences_.at(draft.writer().sequence).block;
    const bool goes_on = block.size() > drafted.size() && std::equal(drafted.begin(), drafted.end(), block.begin());
    return goes_on ? std::optional(Quote{}) : std::nullopt;
}

void TrainedDrafter::find_blocks(const std::vector<Draft*>& drafts) {
    for (const Draft* draft : drafts) {
        const SequenceId sequence = draft->writer().sequence;
        const Tokens& text = draft->writer().reply->tokens();
        sequences_[sequence].block.clear();
        common_speculative_draft_params& asked = common_speculative_get_draft_params(speculative_.get(), sequence);
        asked = {true,  draft->writer().longest,    target_length(sequence), text.back(),
                 &text, &sequences_[sequence].block};
        cut(sequence, asked.pos0);
    }
    const kernels::Scope scope(kernels_);
    common_speculative_draft(speculative_.get());
    for (const Draft* draft : drafts) {
        Sequence& sequence = sequences_[draft->writer().sequence];
        sequence.has_drafted = sequence.has_drafted || !sequence.block.empty();
        after_removal(draft->writer().sequence);
    }
}

std::vector<Guess> TrainedDrafter::guess(const std::vector<Draft*>& drafts, Sampler& /*sampler*/, bool /*is_trial*/) {
    const int depth = count(drafts.front()->tokens());
    if (depth == 0) {
        // llama.cpp aborts if the blocks of one call exceed a micro-batch.
        const int block_rows = common_speculative_n_max(speculative_.get()) + 1;
        const int group = std::max(static_cast<int>(llama_n_ubatch(context_.get())) / block_rows, 1);
        const auto started = Clock::now();
        for (int first = 0; first < count(drafts); first += group) {
            find_blocks({drafts.begin() + first, drafts.begin() + std::min(first + group, count(drafts))});
        }
        call_seconds_ = blend_cost(call_seconds_, seconds_between(started, Clock::now()));
    }
    std::vector<Guess> guesses;
    for (const Draft* draft : drafts) {
        const Tokens& block = sequences_[draft->writer().sequence].block;
        guesses.push_back(
            {depth < count(block) ? block[depth] : no_token, Source::drafter, std::min(depth, deepest_grade), 0.7});
    }
    return guesses;
}

// llama.cpp counts the rows after the first, and aborts on any for a sequence that has never had a draft.
void TrainedDrafter::note_kept(SequenceId sequence, int rows) {
    if (sequences_.at(sequence).has_drafted) {
        common_speculative_accept(speculative_.get(), sequence, rows - 1);
    }
}

} // namespace kcpp

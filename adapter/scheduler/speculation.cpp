// The part of Scheduler that puts drafts into a step, and writes as many tokens as they foresaw.
#include "adapter/scheduler/scheduler.h"

namespace kcpp {

// False, with nothing changed, unless every request of the step writes a token.
bool Scheduler::add_drafts(Batch& batch) {
    std::vector<Running*> members;
    std::vector<Writer> writers;
    for (Running& running : running_) {
        if (running.is_in_batch()) {
            members.push_back(&running);
        }
    }
    std::sort(members.begin(), members.end(), [](const Running* left, const Running* right) {
        return left->lanes.front().first_index < right->lanes.front().first_index;
    });
    for (const Running* running : members) {
        const Request& request = *running->request;
        const Lane& main = running->lanes.front();
        bool stops_here = false;
        for (int lane = 0; lane < request.lanes(); ++lane) {
            const Lane& each = running->lanes[lane];
            if (running->unread(pool_, lane) != each.chunk || pool_.parked_tokens(each.sequence) > 0) {
                return false;
            }
            stops_here = stops_here || each.stops.count(count(request.tokens(lane))) > 0;
        }
        if (request.reply().length() == 0) {
            return false;
        }
        writers.push_back({request.id(), &request.reply(), &request.prediction(), request.owner(), main.sequence,
                           count(request.tokens(main_lane)) - 1, request.lanes(), main.chunk,
                           stops_here ? 0 : request.longest_draft()});
    }
    if (writers.empty()) {
        return false;
    }

    for (int index = 0; index < count(members); ++index) {
        Writer& writer = writers[index];
        writer.suggested = members[index]->request->callers_draft(std::min(writer.longest, drafts_.longest()));
    }

    const MemoryShape& shape = runner_.shape();
    const int spare_rows = std::min({shape.batch_size, shape.outputs, shape.cells - pool_.busy_cells()}) - count(batch);
    std::vector<Tokens> drafts = drafts_.propose(writers, std::max(spare_rows, 0), sampler_);
    rolls_back_ = can_roll_back(drafts_.shape(), writers.front().unread + count(drafts.front()), shape.rollback);
    Batch longer;
    for (int index = 0; index < count(members); ++index) {
        members[index]->draft = std::move(drafts[index]);
        append_with_draft(*members[index], batch, longer);
    }
    batch = std::move(longer);
    return true;
}

void Scheduler::append_with_draft(Running& running, const Batch& plain, Batch& batch) {
    const int drafted = count(running.draft);
    for (Lane& lane : running.lanes) {
        const auto first = plain.begin() + std::exchange(lane.first_index, count(batch));
        batch.insert(batch.end(), first, first + lane.chunk);
        for (const Token token : running.draft) {
            batch.push_back({token, batch.back().position + 1, lane.sequence, true});
        }
        if (kind_ == MemoryKind::recurrent && drafted > 0 && !rolls_back_) {
            const auto started = Clock::now();
            if (pool_.prepare_undo(lane.sequence)) {
                drafts_.note_copy(seconds_between(started, Clock::now()));
            }
        }
    }
}

// Gives whether there were any.
bool Scheduler::drop_drafts() {
    drafts_.note_other_step();
    bool were_any = false;
    for (Running& running : running_) {
        were_any = !std::exchange(running.draft, {}).empty() || were_any;
    }
    return were_any;
}

void Scheduler::write_tokens(Running& running) {
    Request& request = *running.request;
    const Tokens draft = std::exchange(running.draft, {});
    const auto logits = [&](int lane, int accepted) {
        return runner_.logits(running.lanes[lane].first_index + running.lanes[lane].chunk - 1 + accepted);
    };
    emit(request.take_prompt_scores_event());
    Tokens written;
    std::optional<Finish> end;
    int accepted = 0;
    for (;; ++accepted) {
        const int length = request.reply().length();
        const float* negative_logits = request.lanes() == 2 ? logits(negative_lane, accepted) : nullptr;
        end = request.write(sampler_, logits(main_lane, accepted), negative_logits);
        if (request.reply().length() != length + 1) {
            break;
        }
        written.push_back(request.reply().tokens().back());
        if (end || accepted == count(draft) || written.back() != draft[accepted]) {
            break;
        }
    }
    request.note_draft(count(draft), accepted);
    const Lane& main = running.lanes.front();
    drafts_.note_written(request.id(), main.sequence, written, main.chunk + accepted);

    for (int lane = 0; !draft.empty() && lane < request.lanes(); ++lane) {
        const SequenceId sequence = running.lanes[lane].sequence;
        const int length_before = pool_.length(sequence) - count(draft) - running.lanes[lane].chunk;
        if (rolls_back_) {
            pool_.take_back(sequence, count(draft) - accepted);
        } else {
            pool_.rewind(sequence, pool_.length(sequence) - count(draft) + accepted);
        }
        checkpoint_if_due(running, lane, pool_.length(sequence) - length_before);
    }
    if (end) {
        finish(running, *end);
    } else {
        cut_to_kept_tokens(running);
        emit(request.take_text_event(/*ended=*/false));
    }
}

} // namespace kcpp

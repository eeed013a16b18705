#include "adapter/abi/results.h"

#include "adapter/text/utf8.h"

#include <json.h>

namespace kcpp::abi {
namespace {

static_assert(static_cast<int>(MemoryKind::window) == KCPP_MEMORY_WINDOW);
static_assert(static_cast<int>(MemoryKind::recurrent) == KCPP_MEMORY_RECURRENT);
static_assert(static_cast<int>(EventKind::text) == KCPP_EVENT_TEXT);
static_assert(static_cast<int>(EventKind::prompt_scores) == KCPP_EVENT_PROMPT_SCORES);
static_assert(static_cast<int>(FinishReason::stop_string) == KCPP_FINISH_STOP_STRING);
static_assert(static_cast<int>(FinishReason::cancelled) == KCPP_FINISH_CANCELLED);
static_assert(static_cast<int>(FinishReason::criterion) == KCPP_FINISH_CRITERION);

std::string json_of(const std::vector<ToolCallDelta>& deltas) {
    common_json list = common_json::array();
    for (const ToolCallDelta& delta : deltas) {
        list.push_back(
            {{"index", delta.index}, {"id", delta.id}, {"name", delta.name}, {"arguments", delta.arguments}});
    }
    return list.dump();
}

} // namespace

std::string translate(const Event& event, kcpp_event& result) {
    result.request_id = event.request_id;
    result.kind = static_cast<int32_t>(event.kind);
    result.finish_reason = static_cast<int32_t>(event.finish_reason);
    result.prompt_tokens = event.usage.prompt_tokens;
    result.trimmed_tokens = event.usage.trimmed_tokens;
    result.reused_tokens = event.usage.reused_tokens;
    result.drafted_tokens = event.usage.drafted_tokens;
    result.accepted_drafts = event.usage.accepted_drafts;
    result.approximate_tokens = event.usage.approximate_tokens;
    result.read_tokens = event.usage.read_tokens;
    result.generated_tokens = event.usage.generated_tokens;
    result.queue_seconds = event.usage.queue_seconds;
    result.prompt_seconds = event.usage.prompt_seconds;
    result.generation_seconds = event.usage.generation_seconds;
    result.trimmed_messages = event.usage.trimmed_messages;
    result.reasoning_tokens = event.usage.reasoning_tokens;
    const std::string calls = event.tool_calls.empty() ? "" : json_of(event.tool_calls);
    result.reasoning_length = event.reasoning.size();
    result.tool_calls_length = calls.size();
    result.tokens_length = event.tokens.size() * sizeof(Token);
    std::string bytes = event.reasoning + event.text + calls;
    if (!event.tokens.empty()) {
        bytes.append(reinterpret_cast<const char*>(event.tokens.data()), result.tokens_length);
    }
    return bytes;
}

std::string json_of_tokens(const SpecialTokens& tokens) {
    common_json object = {{"bos", tokens.bos},
                          {"eos", tokens.eos},
                          {"fim_prefix", tokens.infill_prefix},
                          {"fim_middle", tokens.infill_middle},
                          {"fim_suffix", tokens.infill_suffix},
                          {"adds_bos", tokens.add_bos}};
    for (const auto& [role, token] : tokens.in_file) {
        object[role] = token;
    }
    common_json ends = common_json::array();
    for (const Token token : tokens.ends) {
        ends.push_back(token);
    }
    object["ends"] = ends;
    return object.dump();
}

std::string json_of_terms(const StateTerms& terms) {
    common_json object = common_json::object();
    for (const auto& [name, value] : terms) {
        object[name] = repair_utf8(value);
    }
    return object.dump();
}

std::vector<kcpp_token_score> scores_of(const Event& event) {
    std::vector<kcpp_token_score> records;
    records.reserve(event.scores.size());
    for (const ScoredToken& score : event.scores) {
        records.push_back({sizeof(kcpp_token_score), score.token, score.rank, score.logprob,
                           static_cast<int32_t>(score.removed_by), score.final_logprob, score.ban});
    }
    return records;
}

std::vector<kcpp_ban_use> ban_uses_of(const Event& event) {
    std::vector<kcpp_ban_use> records;
    records.reserve(event.rewinds.size());
    for (const auto& [ban, rewinds] : event.rewinds) {
        records.push_back({sizeof(kcpp_ban_use), ban, rewinds});
    }
    return records;
}

} // namespace kcpp::abi

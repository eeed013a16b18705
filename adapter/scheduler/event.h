// What the engine tells its caller. See kcpp_event in expose.h.
#pragma once

#include "adapter/basics.h"
#include "adapter/chat/chat_request.h"
#include "adapter/sampling/removal.h"

#include <limits>
#include <map>

namespace kcpp {

using RequestId = uint64_t;

enum class EventKind : uint8_t { progress, text, finished, prompt_scores };
enum class FinishReason : uint8_t { none, end_token, stop_string, length, cancelled, error, conflict, criterion };

struct Usage {
    int prompt_tokens = 0;
    int trimmed_tokens = 0;
    int reused_tokens = 0;
    int approximate_tokens = 0;
    int read_tokens = 0;
    int generated_tokens = 0;
    double queue_seconds = 0;
    double prompt_seconds = 0;
    double generation_seconds = 0;
    int trimmed_messages = 0;
    int reasoning_tokens = 0;
    int drafted_tokens = 0;
    int accepted_drafts = 0;
};

struct ScoredToken {
    Token token;
    float logprob;
    int rank; // 0 for a token of the text; its alternatives follow it, from 1, and each text taken back from -1 down
    Removal removed_by = Removal::none;
    float final_logprob = std::numeric_limits<float>::quiet_NaN();
    int ban = -1; // that took it back
};

struct Event {
    RequestId request_id = 0;
    EventKind kind = EventKind::progress;
    FinishReason finish_reason = FinishReason::none;
    std::string text;
    Usage usage;
    bool urgent = false; // someone is waiting for this very event, so it is not gathered with later ones
    std::vector<ScoredToken> scores;
    std::map<int, int> rewinds; // at the end: how often each ban caused one
    std::string reasoning;
    std::vector<ToolCallDelta> tool_calls;
    Tokens tokens;
};

} // namespace kcpp

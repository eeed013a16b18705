// What a request says about its chat, and what a chat's reply is made of.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kcpp {

enum class ToolChoice : uint8_t { automatic, none, required };

// As kcpp_chat in expose.h.
struct Chat {
    std::string messages;
    std::string tools;
    std::string required_tool;
    std::string template_name;
    std::string template_source;
    std::string template_variables;
    ToolChoice tool_choice = ToolChoice::automatic;
    bool continue_assistant_turn = true;
    bool add_generation_prompt = true;
    bool parallel_tool_calls = true;
    bool separate_reasoning = true;
};

struct ThinkingTags {
    std::string start = "<think>";
    std::vector<std::string> ends = {"</think>"}; // any of these closes a block; the first is the one to write
};

// Only a call's first delta has its id and name.
struct ToolCallDelta {
    int index = 0;
    std::string id;
    std::string name;
    std::string arguments;
};

} // namespace kcpp

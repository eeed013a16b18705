#include "adapter/chat/plain_syntax.h"

#include "adapter/chat/history_repair.h"

#include <chat-peg-parser.h>
#include <json-schema-to-grammar.h>

namespace kcpp::plain_syntax {
namespace {

// Of all the ways to write a call, a model without tool training is likeliest to have seen this one.
constexpr const char* call_start = "<tool_call>";
constexpr const char* call_end = "</tool_call>";
constexpr const char* before_name = "\n{\"name\": \"";
constexpr const char* after_name = R"(", "arguments": )";
constexpr const char* after_arguments = "}\n";

std::string call_text(const std::string& name, const std::string& arguments) {
    return std::string(call_start) + before_name + name + after_name + arguments + after_arguments + call_end;
}

common_peg_parser calls_parser(common_chat_peg_builder& peg, const Wanted& wanted) {
    auto any_tool = peg.choice();
    for (int index = 0; index < count(wanted.tools); ++index) {
        const common_chat_tool& tool = wanted.tools[index];
        const auto arguments =
            peg.schema(peg.json(), "arguments-" + std::to_string(index), common_json::parse(tool.parameters));
        any_tool |= peg.tool(peg.tool_open(peg.tool_name(peg.literal(tool.name)) + after_name) +
                             peg.tool_args(arguments) + peg.tool_close(peg.literal(after_arguments)));
    }
    const auto call = peg.rule("call", peg.literal(call_start) + before_name + any_tool + call_end);
    return peg.trigger_rule("calls", wanted.parallel_tool_calls ? call + peg.zero_or_more("\n" + call) : call);
}

} // namespace

void describe_tools(Messages& messages, const Tools& tools, bool teach_calls) {
    std::string text = "You can call these tools:";
    for (const common_chat_tool& tool : tools) {
        const common_json definition{{"name", tool.name},
                                     {"description", tool.description},
                                     {"parameters", common_json::parse(tool.parameters)}};
        text += "\n" + definition.dump();
    }
    if (teach_calls) {
        append_paragraph(text, "To call one, write this and wait for its result:\n" +
                                   call_text("the tool's name", R"({"a parameter": "its value"})"));
    }
    if (leading_system_messages(messages) == 0) {
        messages.emplace(messages.begin())->role = "system";
    }
    append_paragraph(messages.front().content, text);
}

void write_calls_and_results(Messages& messages) {
    Messages written;
    bool follows_result = false;
    for (common_chat_msg& message : messages) {
        for (const common_chat_tool_call& call : std::exchange(message.tool_calls, {})) {
            message.content += (message.content.empty() ? "" : "\n") + call_text(call.name, call.arguments);
        }
        const bool is_result = message.role == "tool";
        if (is_result && !follows_result) {
            written.emplace_back().role = "user";
        }
        if (is_result) {
            append_paragraph(written.back().content, "<tool_response>\n" + message.content + "\n</tool_response>");
        } else {
            written.push_back(std::move(message));
        }
        follows_result = is_result;
    }
    messages = std::move(written);
}

common_chat_params reply_syntax(const Wanted& wanted) {
    const bool may_call = !wanted.tools.empty() && wanted.tool_choice != ToolChoice::none;
    common_chat_params syntax;
    syntax.format = COMMON_CHAT_FORMAT_PEG_NATIVE;
    syntax.parser = build_chat_peg_parser([&](common_chat_peg_builder& peg) {
        const std::string& end = wanted.tags.ends.front();
        const auto thought = peg.reasoning(peg.until_one_of({"\n" + end, end}));
        auto thinking =
            peg.optional(peg.space() + wanted.tags.start + peg.space() + thought + peg.space() + end + peg.space());
        if (!wanted.separate_reasoning) {
            thinking = peg.eps();
        } else if (!wanted.expects_thinking) {
            thinking = peg.gbnf(thinking, R"("")");
        }
        if (!may_call) {
            return thinking + peg.content(peg.rest());
        }
        const auto calls = peg.optional(peg.literal("\n")) + calls_parser(peg, wanted);
        return thinking + peg.content(peg.until_one_of({std::string("\n") + call_start, call_start})) +
               (wanted.tool_choice == ToolChoice::required ? calls : peg.optional(calls));
    });
    if (wanted.separate_reasoning) {
        syntax.preserved_tokens = {wanted.tags.start, wanted.tags.ends.front()};
    }
    if (may_call) {
        syntax.preserved_tokens.insert(syntax.preserved_tokens.end(), {call_start, call_end});
        syntax.grammar_lazy = wanted.tool_choice == ToolChoice::automatic;
        syntax.grammar = build_grammar(
            [&](const common_grammar_builder& builder) { syntax.parser.build_grammar(builder, syntax.grammar_lazy); });
        syntax.grammar_triggers = {{COMMON_GRAMMAR_TRIGGER_TYPE_WORD, call_start}};
    }
    return syntax;
}

} // namespace kcpp::plain_syntax

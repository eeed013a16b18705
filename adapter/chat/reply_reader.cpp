#include "adapter/chat/reply_reader.h"

#include "adapter/text/utf8.h"

#include <chat.h>

#include <limits>
#include <optional>
#include <random>

namespace kcpp {
namespace {

// llama.cpp's parser reads the whole reply each time, so free text goes past it up to the next delimiter. Elsewhere,
// beyond this length, it rests between runs, and so takes a fixed share of the time however long the reply gets.
constexpr size_t always_parsed_bytes = 512;
constexpr int rest_per_run = 50;
constexpr size_t longest_delimiter = 64;

// To the parser, text without an id is part of the token before it.
constexpr Token some_text_token = std::numeric_limits<Token>::max();

// What `parsed` adds to `sent`, which then has it too. A parse that contradicts what was sent adds nothing.
std::string take_addition(std::string& sent, std::string_view parsed) {
    if (parsed.substr(0, sent.size()) != sent) {
        return "";
    }
    parsed.remove_prefix(sent.size());
    parsed = parsed.substr(0, whole_utf8_length(parsed));
    sent += parsed;
    return repair_utf8(parsed);
}

// A model's own ids repeat from turn to turn. Only one that holds the name is kept: its template needs that back.
std::string id_for(const common_chat_tool_call& call) {
    if (call.id.find(call.name) != std::string::npos) {
        return repair_utf8(call.id);
    }
    std::random_device random;
    return string_format("call_%08x%08x", random(), random());
}

} // namespace

class ReplyReader::Parser {
  public:
    Parser(const common_chat_params& syntax, const Pieces& turn, Tokens markup, const Vocabulary& vocabulary,
           bool is_plain)
        : vocabulary_(vocabulary), markup_(std::move(markup)), tags_(syntax.preserved_tokens), is_plain_(is_plain) {
        settings_.format = syntax.format;
        settings_.parser = syntax.parser;
        for (const Piece& piece : turn) {
            settings_.generation_prompt.append(piece.text, piece.token == no_token ? some_text_token : piece.token);
        }
        for (size_t id = 0; id < settings_.parser.size(); ++id) {
            if (const auto* until = std::get_if<common_peg_until_parser>(&settings_.parser.get(id))) {
                delimiters_.push_back(&until->matcher);
            }
        }
        tags_.insert(tags_.end(), syntax.thinking_end_tags.begin(), syntax.thinking_end_tags.end());
        if (is_plain && !syntax.grammar_triggers.empty()) {
            plain_call_start_ = syntax.grammar_triggers.front().value;
        }
        // What the prompt holds of the reply counts as sent.
        const common_chat_msg prefill =
            parse(reply_, /*is_whole=*/true).value_or(parse(reply_, /*is_whole=*/false).value_or(common_chat_msg()));
        reasoning_ = prefill.reasoning_content;
        text_ = prefill.content;
        prefilled_reasoning_ = reasoning_.size();
        prefilled_text_ = text_.size();
    }

    ReplyDelta read(const Pieces& pieces, bool ended) {
        for (const Piece& piece : pieces) {
            const bool is_markup = std::binary_search(markup_.begin(), markup_.end(), piece.token);
            const bool is_hidden = is_markup && vocabulary_.piece(piece.token).empty();
            reply_.append(is_hidden ? std::string(vocabulary_.spelling(piece.token)) : piece.text, piece.token);
        }
        if (ended) {
            return finish();
        }
        return free_text_ != nullptr ? pass_free_text() : parse_if_rested();
    }

  private:
    common_trie::match_result delimiter_at(size_t offset) const {
        auto found = common_trie::NO_MATCH;
        for (const common_trie* delimiter : delimiters_) {
            const auto match = delimiter->check_at(reply_.text, reply_.tokens, offset);
            found = match == common_trie::NO_MATCH || found == common_trie::COMPLETE_MATCH ? found : match;
        }
        return found;
    }

    ReplyDelta pass_free_text() {
        const size_t whole = whole_utf8_length(reply_.text);
        size_t end = read_bytes_;
        while (end < whole && delimiter_at(end) == common_trie::NO_MATCH) {
            ++end;
        }
        const std::string text = reply_.text.substr(read_bytes_, end - read_bytes_);
        if ((end < whole && delimiter_at(end) == common_trie::COMPLETE_MATCH) || repair_utf8(text) != text) {
            free_text_ = nullptr;
            return parse_if_rested();
        }
        read_bytes_ = end;
        *free_text_ += text;
        return free_text_ == &text_ ? ReplyDelta{"", text, {}} : ReplyDelta{text, "", {}};
    }

    ReplyDelta parse_if_rested() {
        const auto start = Clock::now();
        if (reply_.size() == read_bytes_ || (reply_.size() > always_parsed_bytes && start < next_run_)) {
            return {};
        }
        read_bytes_ = reply_.size();
        ReplyDelta delta = additions_in(parse(reply_, /*is_whole=*/false).value_or(common_chat_msg()), /*ended=*/false);
        if (arguments_.empty() && !(delta.text.empty() && delta.reasoning.empty())) {
            std::string& grown = delta.text.empty() ? reasoning_ : text_;
            free_text_ = reply_ends_inside(grown) ? &grown : nullptr;
        }
        next_run_ = start + (Clock::now() - start) * rest_per_run;
        return delta;
    }

    // Whether the parser has held nothing back after this text.
    bool reply_ends_inside(std::string_view text) const {
        for (size_t offset = reply_.size() - std::min(reply_.size(), longest_delimiter); offset < reply_.size();
             ++offset) {
            if (delimiter_at(offset) != common_trie::NO_MATCH) {
                return false;
            }
        }
        return string_ends_with(reply_.text, text.substr(text.size() - std::min(text.size(), longest_delimiter)));
    }

    std::optional<common_chat_msg> parse(const common_chat_input& reply, bool is_whole) const {
        try {
            return common_chat_parse(reply, !is_whole, settings_);
        } catch (const std::exception&) {
            return std::nullopt;
        }
    }

    bool breaks_syntax(size_t length) const {
        common_chat_input input = reply_.substr(0, length);
        input.prepend(settings_.generation_prompt);
        common_peg_parse_context context(std::move(input.text), std::move(input.tokens), COMMON_PEG_PARSE_FLAG_LENIENT);
        try {
            return settings_.parser.parse(context).fail();
        } catch (const std::exception&) {
            return true;
        }
    }

    // A parse that fails keeps nothing, so this takes the longest start of the reply that does not.
    common_chat_msg parse_good_start() const {
        size_t good = 0;
        for (size_t bad = reply_.size() + 1; bad - good > 1;) {
            const size_t middle = (good + bad) / 2;
            (breaks_syntax(middle) ? bad : good) = middle;
        }
        common_chat_msg message = parse(reply_.substr(0, good), /*is_whole=*/false).value_or(common_chat_msg());
        // Some grammars allow spaces before a call's closing tag that their parser then fails on.
        if (!message.tool_calls.empty()) {
            std::string& arguments = message.tool_calls.back().arguments;
            arguments += common_json::parse_no_throw(arguments + "}").is_object() ? "}" : "";
        }
        return message;
    }

    ReplyDelta finish() {
        reply_.truncate(whole_utf8_length(reply_.text));
        const std::optional<common_chat_msg> whole = parse(reply_, /*is_whole=*/true);
        ReplyDelta delta = additions_in(whole ? *whole : parse_good_start(), /*ended=*/true);
        if (arguments_.empty() && (!whole || is_plain_ || !text_.empty())) {
            delta.text += repair_utf8(unparsed_end());
        }
        return delta;
    }

    ReplyDelta additions_in(const common_chat_msg& message, bool ended) {
        ReplyDelta delta{
            take_addition(reasoning_, message.reasoning_content), take_addition(text_, message.content), {}};
        for (int index = 0; index < count(message.tool_calls); ++index) {
            const common_chat_tool_call& call = message.tool_calls[index];
            const bool is_new = index == count(arguments_);
            // Until its arguments begin, a name could still grow into a longer one.
            if (is_new && !ended && call.arguments.size() <= 1) {
                break;
            }
            ToolCallDelta part{index, is_new ? id_for(call) : "", is_new ? repair_utf8(call.name) : "", ""};
            part.arguments = take_addition(is_new ? arguments_.emplace_back() : arguments_[index], call.arguments);
            if (is_new || !part.arguments.empty()) {
                delta.tool_calls.push_back(std::move(part));
            }
        }
        return delta;
    }

    // A model can write what its syntax has no place for, such as a brace that opens no call. That is text too.
    std::string unparsed_end() const {
        std::string_view rest = reply_.text;
        for (const auto& [sent, prefilled] :
             {std::pair(&reasoning_, prefilled_reasoning_), {&text_, prefilled_text_}}) {
            const std::string_view written = std::string_view(*sent).substr(prefilled);
            const size_t start = rest.find(written);
            if (start == std::string_view::npos) {
                return "";
            }
            rest.remove_prefix(start + written.size());
        }
        for (bool found = true; found;) {
            const std::string_view next = rest.substr(std::min(rest.find_first_not_of(" \n"), rest.size()));
            const auto tag = std::find_if(tags_.begin(), tags_.end(), [&](const std::string& each) {
                return !each.empty() && next.substr(0, each.size()) == each;
            });
            found = tag != tags_.end();
            if (found && *tag == plain_call_start_) {
                return ""; // a call that was cut short before its arguments
            }
            if (found) {
                rest = next.substr(std::min(next.find_first_not_of(" \n", tag->size()), next.size()));
            }
        }
        return std::string(rest);
    }

    const Vocabulary& vocabulary_;
    Tokens markup_;
    std::vector<std::string> tags_;
    bool is_plain_;
    std::string plain_call_start_;
    common_chat_parser_params settings_;
    common_chat_input reply_;
    std::vector<const common_trie*> delimiters_; // all that can end a run of free text
    size_t read_bytes_ = 0;
    std::string* free_text_ = nullptr; // reasoning_ or text_, while the reply is known to be inside that
    Clock::time_point next_run_;

    // What has been sent.
    std::string reasoning_;
    std::string text_;
    std::vector<std::string> arguments_; // of each call
    size_t prefilled_reasoning_;
    size_t prefilled_text_;
};

ReplyReader::ReplyReader(const common_chat_params& syntax, const Pieces& turn, Tokens markup,
                         const Vocabulary& vocabulary, bool is_plain)
    : parser_(std::make_unique<Parser>(syntax, turn, std::move(markup), vocabulary, is_plain)) {}

ReplyReader::~ReplyReader() = default;

ReplyDelta ReplyReader::read(const Pieces& pieces, bool ended) {
    return parser_->read(pieces, ended);
}

} // namespace kcpp

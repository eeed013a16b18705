#include "adapter/sampling/grammar/rules.h"

#include "adapter/sampling/grammar/gbnf_text.h"

#include <llama-grammar.h>

namespace kcpp::grammars {
namespace {

size_t first_rule_offset(const std::string& text) {
    size_t offset = text.find_first_not_of(" \t\r\n");
    while (offset != std::string::npos && text[offset] == '#') {
        offset = text.find_first_not_of(" \t\r\n", text.find_first_of("\r\n", offset));
    }
    return std::min(offset, text.size());
}

// The parser's own loop prints its message and the whole grammar, and returns only false.
llama_grammar_parser parse_each_rule(const GbnfText& gbnf) {
    const std::string& text = gbnf.text();
    llama_grammar_parser parser;
    const char* rule = text.c_str() + first_rule_offset(text);
    try {
        while (*rule != '\0') {
            rule = parser.parse_rule(rule);
        }
    } catch (const std::out_of_range&) {
        gbnf.fail_at(rule - text.c_str(), "a number in this rule is too large");
    } catch (const std::runtime_error& error) {
        // Most messages end with " at " and all the rest of the text.
        const std::string message = error.what();
        const size_t at = message.find(" at ");
        gbnf.fail_at(at == std::string::npos ? rule - text.c_str() : text.size() - (message.size() - at - 4),
                     message.substr(0, at));
    }
    parser.rules.resize(parser.symbol_ids.size());
    return parser;
}

class RuleReader {
  public:
    RuleReader(std::string_view source, const Vocabulary& vocabulary)
        : vocabulary_(vocabulary), gbnf_(source, vocabulary), parser_(parse_each_rule(gbnf_)),
          names_(parser_.rules.size()) {
        for (const auto& [name, rule] : parser_.symbol_ids) {
            names_[rule] = name;
        }
    }

    Rules read(const std::string& root) {
        for (int rule = 0; rule < count(names_); ++rule) {
            read_rule(rule);
        }
        const auto found = parser_.symbol_ids.find(root);
        if (found == parser_.symbol_ids.end() || is_helper(static_cast<int>(found->second))) {
            throw InvalidArgument(root == "root" ? "grammar" : "grammar_root",
                                  "the grammar has no rule \"" + root + "\" to start from");
        }
        rules_.root = static_cast<int>(found->second);
        rules_.named_tokens = merged(rules_.named_tokens);
        refuse_cycles(leading_rules());
        return std::move(rules_);
    }

  private:
    // The parser names the rules that it makes NAME_NUMBER, and a written name has no underscore.
    bool is_helper(int rule) const { return names_[rule].find('_') != std::string_view::npos; }

    [[noreturn]] void fail(int rule, const std::string& message) const {
        gbnf_.fail_in_rule(std::string(names_[rule].substr(0, names_[rule].find('_'))), message);
    }

    void read_rule(int rule) {
        if (parser_.rules[rule].empty()) {
            fail(rule, "is not defined");
        }
        std::vector<int> starts{count(rules_.steps)};
        const llama_grammar_element* element = parser_.rules[rule].data();
        for (; element->type != LLAMA_GRETYPE_END; ++element) {
            if (element->type == LLAMA_GRETYPE_ALT) {
                rules_.steps.push_back({Step::Kind::end, 0});
                starts.push_back(count(rules_.steps));
            } else if (element->type == LLAMA_GRETYPE_RULE_REF) {
                rules_.steps.push_back({Step::Kind::rule, static_cast<int>(element->value)});
            } else {
                const llama_gretype type = element->type;
                const Ranges ranges = read_ranges(rule, element);
                const bool is_token = type == LLAMA_GRETYPE_TOKEN || type == LLAMA_GRETYPE_TOKEN_NOT;
                rules_.steps.push_back(is_token ? token_step(rule, ranges, type == LLAMA_GRETYPE_TOKEN_NOT)
                                                : character_step(rule, ranges, type));
            }
        }
        rules_.steps.push_back({Step::Kind::end, 0});
        rules_.alternatives.push_back(std::move(starts));
    }

    // Leaves `element` on the set's last one.
    Ranges read_ranges(int rule, const llama_grammar_element*& element) const {
        Ranges ranges{{element->value, element->value}};
        for (;; ++element) {
            const auto [type, value] = element[1];
            if (type == LLAMA_GRETYPE_CHAR_ALT || type == LLAMA_GRETYPE_TOKEN_ALT) {
                ranges.push_back({value, value});
            } else if (type != LLAMA_GRETYPE_CHAR_RNG_UPPER && type != LLAMA_GRETYPE_TOKEN_RNG_UPPER) {
                return merged(std::move(ranges));
            } else if (value < ranges.back().first) {
                fail(rule, "has a range whose ends are in the wrong order");
            } else {
                ranges.back().last = value;
            }
        }
    }

    Step character_step(int rule, const Ranges& written, llama_gretype type) {
        const auto [entry, is_new] = set_indexes_.try_emplace({type, written}, count(rules_.character_sets));
        if (is_new) {
            const Ranges others =
                type == LLAMA_GRETYPE_CHAR_ANY ? all_characters() : without(all_characters(), written);
            rules_.character_sets.push_back(type == LLAMA_GRETYPE_CHAR ? without(all_characters(), others) : others);
            if (rules_.character_sets.back().empty()) {
                fail(rule, "asks for a character that does not exist");
            }
        }
        return {Step::Kind::character, entry->second};
    }

    Step token_step(int rule, const Ranges& ids, bool is_inverted) {
        const llama_gretype type = is_inverted ? LLAMA_GRETYPE_TOKEN_NOT : LLAMA_GRETYPE_TOKEN;
        const auto [entry, is_new] = set_indexes_.try_emplace({type, ids}, count(rules_.token_sets));
        if (is_new) {
            if (ids.back().last >= static_cast<uint32_t>(vocabulary_.size())) {
                fail(rule, "names token " + std::to_string(ids.back().last) + ", which this model does not have");
            }
            if (!is_inverted && !has_whole_token(ids)) {
                fail(rule, "names a token that is only part of a character");
            }
            rules_.token_sets.push_back({ids, is_inverted});
            rules_.named_tokens.insert(rules_.named_tokens.end(), ids.begin(), ids.end());
        }
        return {Step::Kind::token, entry->second};
    }

    bool has_whole_token(const Ranges& ids) const {
        for (const Range& range : ids) {
            for (uint32_t id = range.first; id <= range.last; ++id) {
                const std::string_view piece = vocabulary_.piece(static_cast<Token>(id));
                if (well_formed_length(piece) == piece.size()) {
                    return true;
                }
            }
        }
        return false;
    }

    // For each rule, those that it can enter before it has read anything.
    std::vector<std::vector<int>> leading_rules() const {
        struct Place {
            int rule;
            int step;
        };
        std::vector<Place> reached;
        for (int rule = 0; rule < count(names_); ++rule) {
            for (const int start : rules_.alternatives[rule]) {
                reached.push_back({rule, start});
            }
        }
        std::vector<std::vector<int>> leading(names_.size());
        std::vector<bool> can_be_empty(names_.size());
        std::vector<std::vector<Place>> reached_if_empty(names_.size());
        while (!reached.empty()) {
            const Place place = reached.back();
            reached.pop_back();
            const Step step = rules_.steps[place.step];
            if (step.kind == Step::Kind::end && !can_be_empty[place.rule]) {
                can_be_empty[place.rule] = true;
                reached.insert(reached.end(), reached_if_empty[place.rule].begin(), reached_if_empty[place.rule].end());
            } else if (step.kind == Step::Kind::rule) {
                (can_be_empty[step.index] ? reached : reached_if_empty[step.index])
                    .push_back({place.rule, place.step + 1});
                // The loop that stands for a * does not deepen the stack, even over an item that can be empty.
                if (step.index != place.rule || !is_helper(place.rule)) {
                    leading[place.rule].push_back(step.index);
                }
            }
        }
        return leading;
    }

    void refuse_cycles(std::vector<std::vector<int>> leading) const {
        std::vector<bool> is_on_path(names_.size());
        for (int first = 0; first < count(names_); ++first) {
            for (std::vector<int> path{first}; !path.empty();) {
                std::vector<int>& unexplored = leading[path.back()];
                is_on_path[path.back()] = !unexplored.empty();
                if (unexplored.empty()) {
                    path.pop_back();
                    continue;
                }
                path.push_back(unexplored.back());
                unexplored.pop_back();
                if (is_on_path[path.back()]) {
                    fail(path.back(), "is left-recursive: it can come back to itself before reading anything");
                }
            }
        }
    }

    const Vocabulary& vocabulary_;
    GbnfText gbnf_;
    llama_grammar_parser parser_;
    std::vector<std::string_view> names_;
    std::map<std::pair<llama_gretype, Ranges>, int> set_indexes_;
    Rules rules_;
};

} // namespace

size_t Rules::bytes() const {
    size_t total = steps.capacity() * sizeof(Step) + alternatives.size() * 64 + named_tokens.size() * sizeof(Range);
    for (const Ranges& set : character_sets) {
        total += 48 + set.size() * sizeof(Range);
    }
    return total;
}

Rules parse_gbnf(std::string_view source, const std::string& root, const Vocabulary& vocabulary) {
    return RuleReader(source, vocabulary).read(root);
}

} // namespace kcpp::grammars

#include "tests/native/grammar_rig.h"

using namespace kcpp;

namespace {

using Refusals = std::vector<std::pair<std::string, std::string>>;

void check_gbnf(const Refusals& refusals) {
    GrammarRig rig;
    for (const auto& [text, expected] : refusals) {
        rig.check_refusal({text, false, "root", {}}, "grammar: " + expected);
    }
}

void check_schemas(const Refusals& refusals) {
    GrammarRig rig;
    for (const auto& [text, expected] : refusals) {
        rig.check_refusal({text, true, "root", {}}, "json_schema: " + expected);
    }
}

// Joins `times` copies of the text with commas. In each, @ is its number and ~ the next.
std::string numbered(const std::string& text, int times) {
    std::string list;
    for (int index = 0; index < times; ++index) {
        list += index == 0 ? "" : ",";
        for (const char byte : text) {
            list += byte == '@' || byte == '~' ? std::to_string(index + (byte == '~' ? 1 : 0)) : std::string(1, byte);
        }
    }
    return list;
}

// Each x doubles the stacks.
const char* const doubling = R"(root ::= "x" root "1" | "x" root "2" | "y")";

} // namespace

TEST_CASE("GBNF that does not compile is refused with its line and column") {
    check_gbnf({
        {"root ::= a\na = \"x\"", "line 2, column 3: expecting ::="},
        {"root ::= \"é\" \"\\q\"", "line 1, column 15: unknown escape"},
        {"root ::= <|tool|> <think> ; \"at \"", "line 1, column 27: expecting newline"},
        {"root ::= \"a\"\nb ::= \"open", "line 2, column 7: this \" is never closed"},
        {"root ::= [a\\]", "line 1, column 10: this [ is never closed"},
        {R"(root ::= ("a" ("b"))", "line 1, column 10: this ( is never closed"},
        {"root ::= \"a\")", "line 1, column 13: this ) closes nothing"},
        {"root ::= <think", "line 1, column 10: this < is never closed"},
        {"root ::= *", "line 1, column 11: expecting preceding item"},
        {"root ::= \"a\"{3,2}", "line 1, column 13: the counts"},
        {"root ::= \"a\"{", "line 1, column 14: expecting an int"},
        {"root ::= []", "line 1, column 10: this character class is empty"},
        {"root ::= [z-a]", "line 1, column 1: the rule \"root\" has a range"},
        {R"(root ::= ("\uD800"))", "line 1, column 1: the rule \"root\" asks for a character"},
        {"root ::= <nothing>", "line 1, column 10: this name in < > is not one token"},
        {"root ::= <[9999]>", "line 1, column 1: the rule \"root\" names token 9999"},
        {"root ::= <[226]>", "line 1, column 1: the rule \"root\" names a token that is only part"},
        {"root ::= <[99999999999999999999999]>", "line 1, column 1: a number in this rule is too large"},
        {"root ::= \"\xC3(\"", "line 1, column 11: this is not UTF-8"},
        {std::string("root ::= \"a\"\0 \"b\"", 17), "line 1, column 13: write a null"},
        {"root ::= \"a\"\nroot ::= \"b\"", "line 2, column 1: the rule \"root\" is defined twice"},
        {"# gone\nroot ::= \"gone\" gone", "line 2, column 17: the rule \"gone\" is not defined"},
        {"root ::= sum\nsum ::= sum \"+\" | \"1\"", "line 2, column 1: the rule \"sum\" is left-recursive"},
        {"root ::= a\na ::= \" \"* (b \"x\")\nb ::= a?", "line 2, column 1: the rule \"a\" is left-recursive"},
        {"", "the grammar has no rule \"root\""},
    });
    GrammarRig().check_refusal({"root ::= .", false, "start", {}}, "grammar_root: the grammar has no rule \"start\"");
}

TEST_CASE("GBNF beyond a limit is refused") {
    check_gbnf({
        {"root ::= ." + std::string(grammars::max_source_bytes, ' '), "it is longer than"},
        {"root ::= " + std::string(129, '(') + std::string(129, ')'), "line 1, column 138: groups are nested"},
        {"root ::= .{0,2001}", "line 1, column 11: a count of repetitions can be at most 2000"},
        {"root ::= \"" + std::string(3000, 'a') + "\"{2000}", "line 1, column 3012: the grammar is too large"},
        {"root ::= ." + std::string(4000, '+'), "line 1, column 1998: the grammar is too large"},
        {"root ::= \"a\"" + repeated_text("|\"a\"", 17'000), "the grammar is too ambiguous"},
    });
    CHECK(matches(*GrammarRig().gbnf("root ::= " + std::string(128, '(') + "." + std::string(128, ')')), "a"));
}

TEST_CASE("triggers that cannot work are refused") {
    GrammarRig rig;
    const auto check = [&](const std::vector<std::string>& triggers, const std::string& expected) {
        rig.check_refusal({"root ::= \"a\"+", false, "root", triggers}, "grammar_triggers: " + expected);
    };
    check({"a", ""}, "trigger 1 is empty");
    check({"\xC3"}, "trigger 0 is empty or not UTF-8");
    check({"a", "b"}, "the grammar cannot start with the trigger \"b\"");
    check(std::vector<std::string>(65, "a"), "there can be at most");
    check({std::string(4097, 'a')}, "there can be at most");
}

TEST_CASE("a schema that is malformed or cannot be enforced is refused with the path") {
    for (const std::string keyword : {"not", "if", "contains", "patternProperties", "dependentRequired"}) {
        check_schemas({{R"({"properties": {"a/b": {")" + keyword + R"(": {}}}})",
                        "#/properties/a~1b/" + keyword + ": this keyword cannot be enforced"}});
    }
    check_schemas({
        {"{\n  \"type\": }", "not JSON: parse error at line 2, column 11"},
        {"[]", "#: a schema must be an object"},
        {R"({"items": {"multipleOf": 5}})", "#/items/multipleOf: this keyword cannot"},
        {R"({"anyOf": [{}, {"uniqueItems": true}]})", "#/anyOf/1/uniqueItems: this keyword cannot"},
        {R"({"propertyNames": {"maxLength": 2}})", "#/propertyNames: this keyword cannot"},
        {R"({"minProperties": 1})", "#: minProperties and maxProperties cannot"},
        {R"({"$ref": "#/$defs/a", "$defs": {"a": {"type": "text"}}})", "#/$defs/a/type: must be string,"},
        {R"({"maxLength": -1})", "#/maxLength: must be a whole number"},
        {R"({"required": true})", "#/required: must be a list of strings"},
        {R"({"$ref": "other.json#/a"})", "#/$ref: only a reference into the schema itself"},
        {R"({"items": {"$ref": "#/$defs/a"}})", "#/items/$ref: there is nothing at #/$defs/a"},
        {R"({"anyOf": [{"type": "null"}, {"$ref": "#"}]})", "#/anyOf/1: this refers to itself"},
        {R"({"required": ["a"], "additionalProperties": false})", "#/additionalProperties: the schema false"},
        {R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})", "#: no number lies within"},
        {R"({"type": "string", "enum": [1]})", "#: none of the listed values"},
        {R"({"allOf": [{"type": "string"}, {"type": "null"}]})", "#: no type is allowed"},
        {R"({"minLength": 3, "maxLength": 2})", "#: minLength is above"},
        {R"({"minItems": 3, "maxItems": 2})", "#: minItems is above"},
        {R"({"enum": ["a"], "pattern": "b"})", "#: enum and const cannot be combined"},
        {R"({"format": "date", "maxLength": 5})", "#/format: this format cannot"},
        {R"({"pattern": "a", "allOf": [{"pattern": "b"}]})", "#/allOf/0/pattern: this cannot be combined"},
        {R"({"pattern": "^a+b+$", "maxLength": 5})", "#/pattern: it cannot be combined with minLength"},
        {R"({"properties": {"*": {}}})", "#: a property named *"},
        {R"({"properties": {"a]": {}}, "additionalProperties": true})", "#: additionalProperties cannot"},
    });
}

TEST_CASE("a pattern that is malformed or cannot be enforced is refused with the place") {
    const Refusals patterns{
        {"^a(?=b)", "3: lookahead"},     {"(?<!a)b", "1: lookahead"},    {R"((a)\\1)", "4: \\1 is not"},
        {R"(é\\p{L})", "2: \\p is not"}, {"a(b", "2: this ( is never"},  {"a)", "2: this ) closes"},
        {"[ab", "4: the pattern ends"},  {"a**", "3: there is nothing"}, {"a$b", "2: an anchor"},
        {"[z-a]", "2: this is not a"},   {"a{3,2}", "2: the counts"},    {R"(\\xg0)", "1: this escape needs"},
        {"[]", "1: this matches no"},    {"[[:alpha:]]", "2: POSIX"},    {std::string(129, '('), "129: groups are"},
    };
    for (const auto& [pattern, expected] : patterns) {
        check_schemas({{R"({"items": {"pattern": ")" + pattern + "\"}}", "#/items/pattern: character " + expected}});
    }
}

TEST_CASE("a schema beyond a limit is refused") {
    check_schemas({
        {"{}" + std::string(grammars::max_source_bytes, ' '), "it is longer than"},
        {std::string(99, '[') + repeated_text("0,", 30'000), "byte 40101: too many values"},
        {std::string(100'000, '['), "byte 129: JSON can be nested"},
        {"{" + repeated_text("\"a\":0,", 2001), "byte 12005: JSON can be nested"},
        {R"({"$ref": "#/0", )" + numbered(R"("@": {"items": {"$ref": "#/~"}})", 300) + "}",
         "#/200/items: schemas are nested"},
        {R"({"$ref": "#/0", )" + numbered(R"("@": {"$ref": "#/~"})", 300) + "}", "#/200: schemas are nested"},
        {R"({"properties": {)" + numbered(R"("p@": {})", 257) + "}}", "#: more than 256 properties are optional"},
        {R"({"required": [")" + std::string(201, 'a') + "\"]}", "#/required: a name is longer"},
        {R"({"enum": [)" + numbered("@", 10'001) + "]}", "#/enum: must be a list of at most 10000"},
        {R"({"pattern": ")" + std::string(16'385, 'a') + "\"}", "#/pattern: it is longer than"},
        {R"({"minimum": 1e-100})", "#: a bound has more than 60 digits"},
        {R"({"allOf": [)" + numbered(R"({"anyOf": [{"minLength": @}, {"maxLength": 99}]})", 40) + "]}",
         "#: the schema is too large"},
    });
}

TEST_CASE("an ambiguous grammar fails the reply that multiplies its stacks, and serves the next") {
    GrammarRig rig;
    const auto grammar = rig.gbnf(doubling);
    const GrammarState bystander = state_after(*grammar, "xx");
    CHECK_THROWS_WITH_AS(grammar->advance(grammar->start(), std::string(40, 'x')),
                         doctest::Contains("more than 16384 ways"), std::runtime_error);
    CHECK(grammar->allowed(bystander)->size() == 2);
    CHECK(rig.gbnf(doubling) == grammar);
    CHECK(matches(*grammar, "xxy21"));
}

TEST_CASE("one call on a grammar does a limited amount of work") {
    grammars::Budgets budgets;
    budgets.work = 20'000;
    GrammarRig rig(budgets);
    const auto grammar = rig.gbnf(R"(root ::= "a" root "1" | "a" root "2" | "y")");
    // Only looking ahead, through the long tokens, is costly.
    CHECK_THROWS_WITH_AS(grammar->allowed(grammar->start()), doctest::Contains("takes too long"), std::runtime_error);
    CHECK(matches(*grammar, "aay12"));
}

TEST_CASE("the grammar states that replies hold take limited memory, which comes back when they end") {
    grammars::Budgets budgets;
    budgets.automaton_bytes = 10'000;
    budgets.held_bytes = 50'000;
    GrammarRig rig(budgets);
    const auto grammar = rig.gbnf(R"(root ::= "x" root "1" | "y")");
    const auto write = [&](int length) {
        std::vector<GrammarState> states{grammar->start()};
        while (count(states) < length) {
            states.push_back(grammar->advance(states.back(), 'x'));
        }
    };
    CHECK_THROWS_WITH_AS(write(1000), doctest::Contains("too much memory"), std::runtime_error);
    for (int reply = 0; reply < 3; ++reply) {
        CHECK_NOTHROW(write(50));
    }
}

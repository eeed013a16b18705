// With the sanitizers on, GCC sees faults in its own std::regex that are not there.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "tests/native/grammar_rig.h"

#include <nlohmann/json.hpp>

#include <functional>
#include <regex>
#include <set>

using namespace kcpp;
using nlohmann::json;

namespace {

using Texts = std::vector<std::string>;

void check_schema(const std::string& schema, const Texts& accepted, const Texts& rejected) {
    GrammarRig rig;
    const auto grammar = rig.schema(schema);
    for (const bool expected : {true, false}) {
        for (const std::string& text : expected ? accepted : rejected) {
            INFO(schema, " on ", text.substr(0, 100));
            CHECK(matches(*grammar, text) == expected);
        }
    }
}

// Leans towards closing what is open, as a model does; a uniform draw would hardly ever end.
std::string random_reply(GrammarRig& rig, Grammar& grammar) {
    std::string text;
    GrammarState state = grammar.start();
    while (!grammar.can_end(state) || rig.random() % 8 != 0) {
        REQUIRE(text.size() < 20'000);
        const Token closer = static_cast<unsigned char>("\"]},\\"[rig.random() % 5]);
        const bool closes = grammar.allowed(state)->contains(closer) && rig.random() % 2 == 0;
        const Token token = closes ? closer : rig.draw(grammar, state);
        if (token == no_token) {
            REQUIRE(grammar.can_end(state));
            break;
        }
        state = grammar.advance(state, token);
        text += rig.vocabulary.piece(token);
    }
    return text;
}

void check_random_replies(const std::string& schema, const std::function<bool(const json&)>& has_shape) {
    GrammarRig rig;
    const auto grammar = rig.schema(schema);
    std::set<std::string> replies;
    for (int walk = 0; walk < 40; ++walk) {
        const std::string text = random_reply(rig, *grammar);
        INFO(schema, " gave ", text);
        REQUIRE(json::accept(text));
        CHECK(has_shape(json::parse(text)));
        replies.insert(text);
    }
    CHECK(replies.size() > 20);
}

int characters_in(const json& text) {
    const std::string bytes = text.get<std::string>();
    return static_cast<int>(
        std::count_if(bytes.begin(), bytes.end(), [](unsigned char byte) { return byte >> 6U != 2; }));
}

std::string string_of(int length) {
    return "\"" + std::string(length, 'a') + "\"";
}

bool is_tree(const json& node) {
    const json& children = node.at("children");
    return node.size() == 2 && node.at("leaf").is_boolean() && children.is_array() && children.size() <= 2 &&
           std::all_of(children.begin(), children.end(), is_tree);
}

} // namespace

TEST_CASE("random replies under a schema as pydantic writes it have its shape") {
    const std::string schema = R"({
        "$defs": {"Mood": {"enum": ["calm", "a \"wild\" one"], "title": "Mood", "type": "string"}},
        "properties": {
            "name": {"maxLength": 6, "minLength": 2, "title": "Name", "type": "string"},
            "mood": {"$ref": "#/$defs/Mood", "description": "How it feels"},
            "odds": {"exclusiveMaximum": 1.0, "minimum": 0.0, "type": "number"},
            "grid": {"items": {"items": {"type": "integer"}, "type": "array"}, "minItems": 1, "type": "array"},
            "age": {"anyOf": [{"minimum": 18, "type": "integer"}, {"type": "null"}], "default": null}},
        "required": ["name", "mood", "odds", "grid"], "title": "Pet", "type": "object", "x-order": 1})";
    check_random_replies(schema, [](const json& pet) {
        const json age = pet.value("age", json());
        const json& row = pet.at("grid").at(0);
        return characters_in(pet.at("name")) >= 2 && characters_in(pet.at("name")) <= 6 &&
               (pet.at("mood") == "calm" || pet.at("mood") == "a \"wild\" one") && pet.at("odds") >= 0 &&
               pet.at("odds") < 1 && row.is_array() && (row.empty() || row[0].is_number_integer()) &&
               (age.is_null() || (age.is_number_integer() && age >= 18)) && pet.size() == 4 + pet.count("age");
    });
}

TEST_CASE("random replies under recursive, open and patterned schemas have their shapes") {
    check_random_replies(R"({"$schema": "draft", "type": "object", "additionalProperties": false,
        "properties": {"leaf": {"type": "boolean"}, "children": {"items": {"$ref": "#"}, "maxItems": 2}},
        "required": ["leaf", "children"]})",
                         is_tree);
    check_random_replies(R"({"type": "object"})", [](const json& value) { return value.is_object(); });
    check_random_replies(
        R"({"properties": {"a-b": {"const": 1}}, "required": ["a-b"], "additionalProperties": {"type": "null"}})",
        [](const json& value) {
            return value.at("a-b") == 1 && std::count(value.begin(), value.end(), nullptr) == count(value) - 1;
        });
    check_random_replies(R"({"pattern": "^\\d{2}[^a]\\W.?$"})", [](const json& value) {
        return std::regex_search(value.get<std::string>(), std::regex(R"(^\d\d[^a]\W)")) && characters_in(value) <= 5;
    });
}

TEST_CASE("a pattern matches the same strings as it does for std::regex") {
    GrammarRig rig;
    Texts texts{""};
    for (size_t index = 0; texts.size() < 1550; ++index) {
        for (const char letter : {'a', 'b', '1', ' ', '"', '\\'}) {
            texts.push_back(texts[index] + letter);
        }
    }
    for (const std::string pattern : {"ab", "^a|b$", R"(^\w+\s?\d*$)", R"(^[^\d\s]{2,3}$)", R"(^(?:a|b1|)+?\\?"$)",
                                      R"(^(\w*\s?)*$)", R"(\D\S\W)", R"(^[\x61-\u0062"-]{2,}.$)"}) {
        const auto grammar = rig.schema(json{{"pattern", pattern}}.dump());
        const std::regex reference(pattern);
        for (const std::string& text : texts) {
            INFO(pattern, " on ", text);
            REQUIRE(matches(*grammar, json(text).dump()) == std::regex_search(text, reference));
        }
    }
    check_schema(R"({"pattern": "^(?<face>\\ud83d\\ude00){a}\\n\\x01$"})", {R"("😀{a}\n\u0001")"}, {"\"😀{a}\n\x01\""});
    check_schema(R"({"pattern": "^b[a-z]+$", "minLength": 3, "maxLength": 4})", {R"("baa")", R"("baaa")"},
                 {R"("ba")", R"("baaaa")"});
}

TEST_CASE("bounds admit exactly the numbers between them") {
    GrammarRig rig;
    const std::vector<json> bounds{nullptr, -101, -10, -0.25, 0, 0.05, 1, 9.5, 20, 100.0};
    std::vector<json> numbers;
    for (int step = -110; step <= 110; ++step) {
        numbers.insert(numbers.end(), {step, step / 10.0, step / 100.0});
    }
    for (size_t low = 0; low < bounds.size(); ++low) {
        for (size_t high = 0; high < bounds.size(); high = std::max(high + 1, low + 2)) {
            const bool is_integer = rig.random() % 3 == 0;
            const bool open_below = rig.random() % 2 == 0;
            const bool open_above = rig.random() % 2 == 0;
            json schema{{"type", is_integer ? "integer" : "number"}};
            schema[low == 0 ? "title" : (open_below ? "exclusiveMinimum" : "minimum")] = bounds[low];
            schema[high == 0 ? "title" : (open_above ? "exclusiveMaximum" : "maximum")] = bounds[high];
            const auto grammar = rig.schema(json{{"anyOf", {schema, {{"type", "null"}}}}}.dump());
            for (const json& number : numbers) {
                const bool expected = (!is_integer || number.is_number_integer()) &&
                                      (low == 0 || (open_below ? number > bounds[low] : number >= bounds[low])) &&
                                      (high == 0 || (open_above ? number < bounds[high] : number <= bounds[high]));
                INFO(schema.dump(), " on ", number.dump());
                REQUIRE(matches(*grammar, number.dump()) == expected);
            }
        }
    }
    check_schema(R"({"minimum": 0, "maximum": 1, "exclusiveMaximum": true})", {"0", "0.990"},
                 {"1", "0.99999999999999999", "00", "0.", ".5", "-0", "5e1"});
    check_schema(R"({"minimum": 1e-7, "maximum": 1.7976931348623157e308})", {"0.0000001", "123456789"}, {"0.00000009"});
    check_schema(R"({"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991})",
                 {"-9007199254740991", "0", "9007199254740991"}, {"9007199254740992", "007", "1.5"});
}

TEST_CASE("lengths and counts hold beyond what GBNF can repeat") {
    check_schema(R"({"minLength": 2100, "maxLength": 2500})", {string_of(2100), string_of(2228), string_of(2500)},
                 {string_of(2099), string_of(2501)});
    check_schema(R"({"maxLength": 2000000000})", {string_of(0), string_of(127), string_of(128), string_of(300)}, {"1"});
    check_schema(R"({"items": {"const": 0}, "maxItems": 2100})", {"[]", "[0" + repeated_text(",0", 2099) + "]"},
                 {"[0" + repeated_text(",0", 2100) + "]"});
}

TEST_CASE("keywords beside a reference, a choice or an enum apply as well") {
    check_schema(R"({"$ref": "#/$defs/a%20b~1", "maximum": 5, "$defs": {"a b/": {"type": "integer", "minimum": 3}}})",
                 {"3", "5"}, {"2", "6", "3.5"});
    check_schema(R"({"type": ["string", "null"], "maxLength": 1, "oneOf": [{"type": "string"}, {"type": "array"}]})",
                 {R"("a")"}, {R"("ab")", "null", "[]"});
    check_schema(R"({"enum": ["é", "long", 1, 7, null, [1]], "maxLength": 1, "minimum": 2})",
                 {R"("é")", "7", "null", "[1]"}, {R"("long")", "1"});
    check_schema(R"({"allOf": [{"enum": [1, 2]}, {"enum": [2, 3]}]})", {"2"}, {"1", "3"});
    check_schema(R"({"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]},
                               {"properties": {"a": {"minimum": 1}, "b": {"type": "null"}}}]})",
                 {R"({"a":1})", R"({"a":1,"b":null})"}, {"{}", R"({"a":0})", R"({"a":1,"b":1})"});
    check_schema(R"({"properties": {"a": {}, "b": {}}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]})",
                 {R"({"a":1})", R"({"b":1})"}, {"{}"});
    check_schema(R"({"type": "boolean", "nullable": true})", {"true", "null"}, {"1"});
}

TEST_CASE("tuples, records and properties with awkward names") {
    check_schema(R"({"prefixItems": [{"const": 1}, {"const": 2}]})", {"[1, 2]"}, {"[1]", "[2,1]", "[1,2,3]"});
    check_schema(R"({"prefixItems": [{"const": 1}], "items": {"const": 2}, "maxItems": 3})", {"[1]", "[1,2,2]"},
                 {"[2]", "[1,1]", "[1,2,2,2]"});
    check_schema(R"({"items": [{"const": 1}], "additionalItems": false})", {"[1]"}, {"[1,1]"});
    json wide{{"additionalProperties", true}};
    for (int index = 0; index < 100; ++index) {
        wide["properties"][std::to_string(index) + std::string(20, 'a')] = true;
    }
    check_schema(wide.dump(), {R"({"7b":1})", R"({"":1})"}, {"{\"7\n\":1}"});
    check_schema(R"({"items": false})", {"[]"}, {"[1]"});
    check_schema(R"({"propertyNames": {"type": "string"}, "additionalProperties": {"type": "integer"}})",
                 {"{}", R"({"x": 1, "y": 2})"}, {R"({"x": "1"})"});
    check_schema(R"({"properties": {"ab": {"const": 1}}, "additionalProperties": true})", {R"({"ab":1,"ax":2})"},
                 {R"({"ab":2})", R"({"a\u0062":2})", "{\"\n\":2}", R"({"\":2})"});
    check_schema(R"({"properties": {"名": {"const": 1}, "前": {"const": 2}, "root": {"const": 3}, "no": false}})",
                 {R"({"名":1,"前":2,"root":3})"}, {R"({"名":2})", R"({"no":1})"});
}

TEST_CASE("formats and plain values are ones that strict parsers accept") {
    check_schema(R"({"format": "date"})", {R"("2024-02-29")", R"("2000-02-29")", R"("2023-12-31")"},
                 {R"("2023-02-29")", R"("2100-02-29")", R"("2023-04-31")"});
    check_schema(R"({"format": "date-time"})", {R"("2024-01-30T23:59:00Z")"}, {R"("2024-02-30T23:59:00Z")"});
    check_schema(R"({"format": "uuid4"})", {R"("01234567-89ab-4def-8123-456789abcdef")"}, {R"("a")"});
    check_schema(R"({"type": "string", "format": "poem"})", {R"("a\/")", R"("\ud83d\ude00")"}, {R"("\ud83d")", "1"});
    check_schema("true", {"-1.5e10", R"([{"a": null}])"}, {"1e999", "01", "[1,]"});
}

// Under the sanitizers, GCC 12 warns at length about its own <regex>.
#if defined(__SANITIZE_ADDRESS__) && defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "adapter/text/ban_list.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <random>
#include <regex>

using namespace kcpp;

namespace {

using Begins = std::vector<size_t>;

Ban pattern(std::string text, bool whole_word = false) {
    return {std::move(text), whole_word, /*is_pattern=*/true};
}

BanList compiled_list(std::vector<Ban> bans) {
    return {std::move(bans), scripted::ScriptedVocabulary()};
}

Begins begins_of(const std::vector<BanMatch>& matches, int ban = 0) {
    Begins begins;
    for (const BanMatch& match : matches) {
        if (match.ban == ban) {
            begins.push_back(match.begin);
        }
    }
    return begins;
}

Begins begins_in(std::string_view text, const std::string& expression, bool whole_word = false) {
    const BanList list = compiled_list({pattern(expression, whole_word)});
    BanCursor cursor = list.start("");
    std::vector<BanMatch> matches;
    list.advance(cursor, text, matches);
    list.finish(cursor, matches);
    return begins_of(matches);
}

std::string refusal(const std::string& expression) {
    try {
        compiled_list({pattern(expression)});
    } catch (const InvalidArgument& error) {
        return error.what();
    }
    return "";
}

std::string pick(std::mt19937& random, const std::vector<std::string>& options) {
    return options[random() % options.size()];
}

std::string random_expression(std::mt19937& random, int depth) {
    std::string expression;
    for (size_t left = 1 + random() % 3; left > 0; --left) {
        if (random() % 6 == 0) {
            expression += pick(random, {"\\b", "\\B", "^", "$"});
        }
        if (depth > 0 && random() % 3 == 0) {
            expression += "(" + random_expression(random, depth - 1);
            expression += "|" + random_expression(random, depth - 1) + ")";
            expression += pick(random, {"", "", "?", "*", "+", "{2}", "{0,2}"});
        } else {
            expression +=
                pick(random, {"a", "a", "B", " ", ".", "[A-B]", "[^a]", "\\w", "\\W", "\\d", "[\\sb]", "\\S"});
            expression += pick(random, {"", "", "", "", "?", "*", "+", "+?", "{2}", "{1,3}", "{2,}", "{0}"});
        }
    }
    return expression;
}

// Searches for the match that ends first, from its earliest begin, and then goes on from that end.
Begins reference_begins(const std::string& text, const std::string& expression) {
    Begins begins;
    size_t from = 0;
    for (size_t end = 1; end <= text.size(); ++end) {
        const std::regex ending_here("(?:" + expression + ").{" + std::to_string(text.size() - end) + "}$",
                                     std::regex::icase);
        const auto flags = from > 0 ? std::regex_constants::match_prev_avail : std::regex_constants::match_default;
        std::smatch found;
        if (std::regex_search(text.begin() + static_cast<ptrdiff_t>(from), text.end(), found, ending_here, flags)) {
            begins.push_back(from + found.position());
            from = end;
        }
    }
    return begins;
}

// With a condition at the very end, every match waits for the next character, so that of two with the same end the
// earlier always wins, as in the reference.
std::string random_pattern(std::mt19937& random) {
    while (true) {
        std::string expression = random_expression(random, 1);
        if (std::regex_search(expression, std::regex(R"(\\[bB]|[$]|(^|[^\[])\^)"))) {
            expression += pick(random, {"\\b", "\\B", "(\\b|\\B)"});
        }
        if (refusal(expression).empty()) {
            return expression;
        }
    }
}

} // namespace

TEST_CASE("patterns match as std::regex does, and never begin in text that was decided") {
    size_t total = 0;
    for (unsigned seed = 0; seed < 100; ++seed) {
        std::mt19937 random(seed);
        const BanList list = compiled_list({pattern(random_pattern(random)), pattern(random_pattern(random))});
        std::string text(10, ' ');
        std::generate(text.begin(), text.end(), [&] { return "aaAbB1 -"[random() % 8]; });
        CAPTURE(text);
        BanCursor cursor = list.start("");
        std::vector<BanMatch> matches;
        size_t decided = 0;
        size_t checked = 0;
        const auto check_new_matches = [&] {
            for (; checked < matches.size(); ++checked) {
                REQUIRE(matches[checked].begin >= decided);
            }
        };
        for (size_t read = 0; read < text.size();) {
            const BanCursor saved = cursor;
            std::vector<BanMatch> discarded;
            list.advance(cursor, "ab 1", discarded);
            cursor = saved;

            const std::string piece = text.substr(read, random() % 4);
            list.advance(cursor, piece, matches);
            read += piece.size();
            check_new_matches();
            REQUIRE(list.undecided_from(cursor) >= decided);
            decided = list.undecided_from(cursor);
        }
        list.finish(cursor, matches);
        check_new_matches();
        for (const int ban : {0, 1}) {
            CAPTURE(list.ban(ban).text);
            REQUIRE(begins_of(matches, ban) == reference_begins(text, list.ban(ban).text));
        }
        total += matches.size();
    }
    CHECK(total > 100);
}

TEST_CASE("a pattern is reported as soon as it is complete, and holds text only while it is under way") {
    const BanList list = compiled_list({pattern("not \\w+, but\\s*"), pattern("end$")});
    BanCursor cursor = list.start("");
    std::vector<BanMatch> matches;
    list.advance(cursor, "Is not so", matches);
    CHECK(list.undecided_from(cursor) == 3);
    list.advance(cursor, ". Not X, but", matches);
    CHECK(begins_of(matches) == Begins{11});
    CHECK(list.undecided_from(cursor) == 21);
    list.advance(cursor, " end", matches);
    CHECK(matches.size() == 1);
    CHECK(list.undecided_from(cursor) == 22);
    list.finish(cursor, matches);
    CHECK(begins_of(matches, 1) == Begins{22});
}

TEST_CASE("patterns know lines, escapes and groups") {
    CHECK(begins_in("a\nab\nba\na", "^a$") == Begins{0, 8});
    CHECK(begins_in("a\nb a-b", "a.b") == Begins{4});
    CHECK(begins_in("\tAé😀😀.", R"(\t\x61\u00C9\u{1F600}\U0001f600\.)") == Begins{0});
    CHECK(begins_in("abcd", "(?i)(?:a)(?<x>b)(?P<y>c)(?i:d)") == Begins{0});
    CHECK(begins_in("]-b{x}", "[]a-]|{x}") == Begins{0, 1, 3});
    CHECK(begins_in("aaab", "a{,2}b") == Begins{1});
    CHECK(begins_in("cats scat catsup cat", "cats?", /*whole_word=*/true) == Begins{0, 17});
}

TEST_CASE("patterns know Unicode") {
    CHECK(begins_in("STRASSE Straße", "straße") == Begins{0, 8});
    CHECK(begins_in("mäe maße", "m[äa][ßx]?e") == Begins{0, 5});
    CHECK(begins_in("xжЖ", "[А-Я]") == Begins{1, 3});
    CHECK(begins_in("sk'É", "[À-\u2FFF]") == Begins{3});
    CHECK(begins_in("it’s", "it[']s") == Begins{0});
    CHECK(begins_in("—ж\u00A0٣", R"(\W\w\s\d)") == Begins{0});
    CHECK(begins_in("éa 黒a", "\\ba") == Begins{7});
}

TEST_CASE("patterns that make a backtracking engine explode are matched") {
    const std::string text(5000, 'a');
    CHECK(begins_in(text, "(a*)*(a|aa)+b").empty());
    CHECK(begins_in(text + "b", "(a*)*(a|aa)+b") == Begins{0});
}

TEST_CASE("a faulty pattern is refused with the place") {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {"é(a", "this ( is never closed at character 2"},
        {"a)", "this ) closes nothing at character 2"},
        {"a[b-", "this [ is never closed at character 2"},
        {"[z-a]", "a range must go from one character up to another at character 2"},
        {"[[:alpha:]]", "named classes are not supported at character 2"},
        {"a++", "there is nothing to repeat at character 3"},
        {"a{3,2}", "the counts are in the wrong order at character 2"},
        {"a{99999999999}", "a count is above 1000 at character 2"},
        {"(a)\\1", "back-references are not supported at character 4"},
        {"a(?<!b)", "look-around is not supported at character 2"},
        {"(?s)a", "this kind of group or flag is not supported at character 1"},
        {"(?<a b)", "a group's name must end with > at character 5"},
        {"\\p{L}", "the escape \\p is not supported at character 1"},
        {"\\uD800", "this escape names no character at character 1"},
        {"a\\x4", "this escape names no character at character 2"},
        {"a\\", "nothing follows the backslash at character 2"},
        {"a\xFF", "malformed UTF-8 at character 2"},
        {"", "the pattern can match the empty text at character 1"},
        {"a|\\bb*", "the pattern can match the empty text at character 3"},
        {"(a{1000}){1000}", "the pattern grows beyond 10000 steps at character 10"},
        {std::string(16'000, '('), "groups are nested more than 100 deep at character 101"},
    };
    for (const auto& [expression, problem] : cases) {
        CHECK(refusal(expression) == "entry 1: " + problem);
    }
    CHECK_THROWS_WITH(compiled_list(std::vector(200, pattern("a{1000}"))),
                      "entry 100: a list's patterns may have at most 100000 steps");
    CHECK_THROWS_WITH(compiled_list(std::vector(300, pattern(std::string(1000, 'a')))),
                      "entry 251: a list's patterns may have at most 250000 bytes");
}

TEST_CASE("any jumble of pattern syntax is refused with a place, or never matches the empty text") {
    const std::string syntax = R"(ab()[]{}|*+?^$\.,-12:<ux)";
    for (unsigned seed = 0; seed < 2000; ++seed) {
        std::mt19937 random(seed);
        std::string expression(1 + random() % 8, ' ');
        std::generate(expression.begin(), expression.end(), [&] { return syntax[random() % syntax.size()]; });
        CAPTURE(expression);
        const std::string problem = refusal(expression);
        if (problem.empty()) {
            REQUIRE(begins_in("", expression).empty());
        } else {
            REQUIRE(problem.find("at character") != std::string::npos);
        }
    }
}

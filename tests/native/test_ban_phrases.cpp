#include "adapter/text/ban_list.h"
#include "adapter/text/utf8.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <random>

using namespace kcpp;

namespace {

using Found = std::vector<std::pair<int, size_t>>;

BanList list_of(std::vector<Ban> bans) {
    return {std::move(bans), scripted::ScriptedVocabulary()};
}

Found sorted(const std::vector<BanMatch>& matches) {
    Found found;
    found.reserve(matches.size());
    for (const BanMatch& match : matches) {
        found.emplace_back(match.ban, match.begin);
    }
    std::sort(found.begin(), found.end());
    return found;
}

Found matches_in(std::string_view text, std::vector<Ban> bans, std::string_view before = "") {
    const BanList list = list_of(std::move(bans));
    BanCursor cursor = list.start(before);
    std::vector<BanMatch> matches;
    list.advance(cursor, text, matches);
    list.finish(cursor, matches);
    return sorted(matches);
}

// The naive matcher knows Unicode only from this table.
struct Letter {
    std::string bytes;
    std::string folded; // "#" stands for the Chinese character, and "e" for the accented one
};

std::vector<Letter> random_letters(std::mt19937& random, size_t length, bool may_be_malformed) {
    const std::vector<Letter> alphabet = {{"a", "a"},  {"A", "a"}, {"s", "s"},   {"ß", "ss"}, {"ẞ", "ss"},
                                          {" ", " "},  {" ", " "}, {"'", "'"},   {"’", "'"},  {"É", "e"},
                                          {"猫", "#"}, {"a", "a"}, {"\xFF", "?"}};
    std::vector<Letter> letters(length);
    std::generate(letters.begin(), letters.end(),
                  [&] { return alphabet[random() % (alphabet.size() - (may_be_malformed ? 0 : 1))]; });
    return letters;
}

struct Text {
    std::string bytes;
    std::string folded;
    std::vector<size_t> begins; // for each folded character, where its letter begins and ends
    std::vector<size_t> ends;

    explicit Text(const std::vector<Letter>& letters) {
        for (const Letter& letter : letters) {
            begins.insert(begins.end(), letter.folded.size(), bytes.size());
            bytes += letter.bytes;
            ends.insert(ends.end(), letter.folded.size(), bytes.size());
            folded += letter.folded;
        }
    }

    bool is_edge(size_t inside, size_t outside) const {
        return outside >= folded.size() || folded[inside] == '#' ||
               std::string_view("ase").find(folded[outside]) == std::string_view::npos;
    }
};

struct NaiveMatcher {
    std::vector<Ban> bans;
    std::vector<std::string> folded;

    bool is_overruled(int ban) const {
        for (int other = 0; other < count(bans); ++other) {
            if (folded[other] == folded[ban] && bans[other].whole_word == bans[ban].whole_word &&
                std::pair(bans[other].keep, other) < std::pair(bans[ban].keep, ban)) {
                return true;
            }
        }
        return false;
    }

    struct Verdict {
        std::vector<BanMatch> matches;
        size_t undecided_from;
    };

    Verdict after(const Text& text, size_t bytes_read, bool has_ended) const {
        const size_t known = std::upper_bound(text.ends.begin(), text.ends.end(), bytes_read) - text.ends.begin();
        Verdict verdict{{}, known == 0 ? 0 : text.ends[known - 1]};
        for (size_t begin = 0; begin < known; ++begin) {
            for (int ban = 0; ban < count(bans); ++ban) {
                const bool whole = bans[ban].whole_word;
                const size_t end = begin + folded[ban].size();
                const std::string seen = text.folded.substr(begin, std::min(end, known) - begin);
                if (folded[ban].rfind(seen, 0) != 0 || (whole && !text.is_edge(begin, begin - 1)) ||
                    is_overruled(ban)) {
                    continue;
                }
                if (end > known || (end == known && whole && seen.back() != '#' && !has_ended)) {
                    verdict.undecided_from = std::min(verdict.undecided_from, text.begins[begin]);
                } else if (!whole || text.is_edge(end - 1, end)) {
                    verdict.matches.push_back({ban, text.begins[begin]});
                }
            }
        }
        return verdict;
    }
};

NaiveMatcher random_bans(std::mt19937& random) {
    NaiveMatcher naive;
    for (size_t left = 1 + random() % 20; left > 0; --left) {
        const Text phrase(random_letters(random, 1 + random() % 4, /*may_be_malformed=*/false));
        naive.bans.push_back({phrase.bytes, random() % 2 == 0, false, random() % 2 == 0 ? 0 : 0.5F});
        naive.folded.push_back(phrase.folded);
    }
    return naive;
}

} // namespace

TEST_CASE("phrases match, and hold text back, exactly as a naive search says, however the text is split") {
    for (unsigned seed = 0; seed < 400; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const NaiveMatcher naive = random_bans(random);
        const BanList list = list_of(naive.bans);
        const Text text(random_letters(random, 30, /*may_be_malformed=*/true));
        BanCursor cursor = list.start("");
        std::vector<BanMatch> matches;
        for (size_t read = 0; read < text.bytes.size();) {
            // A detour from which the cursor is rewound must leave no trace.
            const BanCursor saved = cursor;
            std::vector<BanMatch> discarded;
            list.advance(cursor, "a ßa\xE2", discarded);
            cursor = saved;

            const std::string piece = text.bytes.substr(read, random() % 6);
            list.advance(cursor, piece, matches);
            read += piece.size();
            const NaiveMatcher::Verdict expected = naive.after(text, read, /*has_ended=*/false);
            REQUIRE(sorted(matches) == sorted(expected.matches));
            REQUIRE(list.undecided_from(cursor) == expected.undecided_from);
        }
        list.finish(cursor, matches);
        REQUIRE(sorted(matches) == sorted(naive.after(text, text.bytes.size(), /*has_ended=*/true).matches));
    }
}

TEST_CASE("phrases are folded in full, and offsets count the original bytes") {
    CHECK(matches_in("Die STRASSE, die Straße", {{"straße"}}) == Found{{0, 4}, {0, 17}});
    CHECK(matches_in("ΟΔΟΣ οδος", {{"οδοσ"}}) == Found{{0, 0}, {0, 9}});
    CHECK(matches_in("’’ Couldn’t", {{"couldn't"}}) == Found{{0, 7}});
    CHECK(matches_in("the oﬃce 𐐀", {{"office"}, {"𐐨"}, {""}}) == Found{{0, 4}, {1, 11}});
    CHECK(matches_in("é", {{"e"}}).empty());
}

TEST_CASE("a whole word has no word character beside it, unless its script has no spaces") {
    const Ban cat{"cat", true};
    CHECK(matches_in("cats écat cat_ cat2 cat\u0301 (cat) cat", {cat}) == Found{{0, 28}, {0, 33}});
    CHECK(matches_in("黒catだ ❤\uFE0Fcat", {cat}) == Found{{0, 3}, {0, 16}});
    CHECK(matches_in("黒猫だ มีแมวดำ", {{"猫", true}, {"แมว", true}}) == Found{{0, 3}, {1, 16}});
    CHECK(matches_in("고양이가", {{"고양이", true}}).empty());
    CHECK(matches_in("cat", {cat}, "the é").empty());
    CHECK(matches_in("cat", {cat}, "the —") == Found{{0, 0}});
    CHECK(matches_in("cat", {{"the cat"}}, "the ").empty());
}

TEST_CASE("malformed bytes match as the replacement characters that the client sees") {
    const std::string bytes = "a\x80\x8F\x90\x9F\xA0\xBF\xC0\xC2\xE0\xE2\xED\xF0\xF4\xF5";
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        std::string text(20, ' ');
        std::generate(text.begin(), text.end() - 1, [&] { return bytes[random() % bytes.size()]; });
        REQUIRE(matches_in(text, {{repair_utf8(text)}}) == Found{{0, 0}});
    }
    CHECK(matches_in("\xE2\x82z\xE2", {{"\uFFFD"}, {"z", true}}) == Found{{0, 0}, {1, 2}});
}

TEST_CASE("a short entry that is one token bans each token that contains it") {
    const std::vector<std::string> words = {"cat",  " Cats",        "dog",         "dogs",
                                            "xows", "twelve bytes", "eleven byte", "\uFFFD"};
    const scripted::ScriptedVocabulary vocabulary(true, words);
    const auto banned = [&](const Ban& ban) { return BanList({ban}, vocabulary).banned_tokens(); };
    constexpr Token first = scripted::vocabulary_size;
    CHECK(banned({"cat"}) == Tokens{first, first + 1});
    CHECK(banned({"s"}) == Tokens{'S', 's', first + 1, first + 3, first + 4, first + 5});
    CHECK(banned({"eleven byte"}) == Tokens{first + 6});
    CHECK(banned({"\uFFFD"}) == Tokens{first + 7});
    CHECK(banned({"<|tool|>"}) == Tokens{scripted::tool});
    for (const Ban& ban : {Ban{"twelve bytes"}, Ban{"ow"}, Ban{""}, Ban{"dog", true}, Ban{"dog", false, true},
                           Ban{"dog", false, false, 0.5F}}) {
        CHECK(banned(ban).empty());
    }
}

TEST_CASE("a list of 100,000 phrases is accepted, and its duplicates match once") {
    std::vector<Ban> bans(100'000, {"again", false, false, 0.5F});
    for (int index = 0; index < 20'000; ++index) {
        bans[index] = {"no. " + std::to_string(index), true};
    }
    bans[70'000].keep = 0;
    CHECK(matches_in("No. 12345 again", std::move(bans)) == Found{{12'345, 0}, {70'000, 10}});
}

TEST_CASE("a list beyond its limits is refused with the entry at fault") {
    const Ban longest{std::string(max_ban_entry_bytes, 'a')};
    CHECK(matches_in(longest.text, {longest}) == Found{{0, 0}});
    CHECK_THROWS_WITH_AS(list_of({{"a"}, {longest.text + "a"}}), "entry 2: an entry may have at most 16384 bytes",
                         InvalidArgument);
    CHECK_THROWS_WITH(list_of(std::vector(1000, longest)), "entry 977: a list may have at most 16000000 bytes");
    CHECK_THROWS_WITH(list_of(std::vector<Ban>(max_ban_entries + 1)),
                      "entry 1000001: a list may have at most 1000000 entries");
    CHECK_THROWS_WITH(list_of({{"ßa\xE2"}}), "entry 1: malformed UTF-8 at character 3");
    CHECK_THROWS_WITH(list_of({{"a", false, false, -1}}), "entry 1: the chance to keep it must be from 0 to 1");
}

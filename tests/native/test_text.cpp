#include "adapter/text/reply_text.h"
#include "adapter/text/utf8.h"

#include <doctest/doctest.h>

#include <random>

using namespace kcpp;

constexpr int all_tokens = 1000;

TEST_CASE("malformed UTF-8 is replaced as Python and browsers replace it") {
    CHECK(repair_utf8("a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80") == "aé€😀");
    CHECK(repair_utf8("\x80z") == "\uFFFDz");
    CHECK(repair_utf8("\xE2\x82z") == "\uFFFDz");
    CHECK(repair_utf8("\xC0\xAF") == "\uFFFD\uFFFD");
    CHECK(repair_utf8("\xE0\x80\x80") == "\uFFFD\uFFFD\uFFFD");
    CHECK(repair_utf8("\xED\xA0\x80") == "\uFFFD\uFFFD\uFFFD");
    CHECK(repair_utf8("\xF4\x90\x80\x80") == "\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST_CASE("a character split over tokens is released whole, and dropped if the reply ends inside it") {
    ReplyText text({}, true);
    text.append("a\xF0\x9F");
    CHECK(text.release(all_tokens) == "a");
    text.append("\x98");
    CHECK(text.release(all_tokens).empty());
    text.append("\x80\xE2");
    CHECK(text.release(all_tokens) == "😀");
    CHECK(text.release_rest().empty());
}

TEST_CASE("text is held only while it could begin a stop string") {
    ReplyText text({"\nUser:", ""}, true);
    CHECK_FALSE(text.append("Hi\nUs"));
    CHECK(text.release(all_tokens) == "Hi");
    CHECK_FALSE(text.append("ually\n"));
    CHECK(text.release(all_tokens) == "\nUsually");
    CHECK(text.append("User: more") == "\nUser:");
    CHECK(text.release_rest().empty());
}

TEST_CASE("an untrimmed stop string stays, without what followed it") {
    ReplyText text({"END"}, false);
    CHECK(text.append("the END of it") == "END");
    CHECK(text.release_rest() == "the END");
}

TEST_CASE("rewinding forgets held text, and refuses to take back released text") {
    ReplyText text({"abc"}, true);
    text.append("x");
    text.append("ab");
    CHECK(text.release(all_tokens) == "x");
    CHECK_THROWS_AS(text.rewind(0), std::logic_error);
    text.rewind(1);
    CHECK_FALSE(text.append("c"));
    CHECK(text.release(all_tokens) == "c");
}

TEST_CASE("the streamed reply is the same however its bytes fall into tokens") {
    std::mt19937 random(1);
    const std::vector<std::string> units = {"a", "b", "é", "😀", "\xFF", "\xE2"};
    const auto words = [&](size_t most, size_t kinds) {
        std::string text;
        for (size_t left = 1 + (random() % most); left > 0; --left) {
            text += units[random() % kinds];
        }
        return text;
    };
    for (int round = 0; round < 3000; ++round) {
        const std::string bytes = words(20, 6);
        const std::vector<std::string> stops = {words(5, 4), words(4, 4)};
        ReplyText whole(stops, true);
        const auto whole_stop = whole.append(bytes);
        const std::string expected = whole.release_rest();

        ReplyText pieces(stops, true);
        std::optional<std::string> stop;
        std::string streamed;
        for (size_t start = 0, length = 0; start < bytes.size() && !stop; start += length) {
            length = 1 + (random() % 4);
            stop = pieces.append(bytes.substr(start, length));
            streamed += stop ? "" : pieces.release(all_tokens);
        }
        streamed += pieces.release_rest();
        REQUIRE(streamed == expected);
        REQUIRE(stop == whole_stop);
        REQUIRE(streamed.find(stops[0]) == std::string::npos);
    }
}

TEST_CASE("text that a rewind could still turn into a stop string is held") {
    ReplyText text({"ab"}, true);
    text.append("xa");
    text.append("c");
    CHECK(text.release(1) == "x");
    text.rewind(1);
    CHECK(text.append("b") == "ab");
}

TEST_CASE("text can be released in whole tokens that end between characters") {
    ReplyText text({"!?"}, true);
    text.append("a");
    text.append("b\xC3");
    text.append("\xA9!");
    CHECK(text.release(all_tokens, true) == "a");
    text.append(".");
    CHECK(text.release(all_tokens, true) == "bé!.");
    CHECK(text.released_tokens() == 4);
}

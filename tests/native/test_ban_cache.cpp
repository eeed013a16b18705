#include "adapter/text/ban_cache.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <future>

using namespace kcpp;

TEST_CASE("a ban list is compiled again only if something in it differs") {
    const scripted::ScriptedVocabulary vocabulary;
    BanCache cache(vocabulary);
    const auto list = cache.compile({{"one"}, {"two"}});
    for (const Ban& other : {Ban{"Two"}, Ban{"two", true}, Ban{"two", false, true}, Ban{"two", false, false, 0.5F}}) {
        CHECK(cache.compile({{"one"}, other}) != list);
    }
    CHECK(cache.compile({{"two"}, {"one"}}) != list);
    CHECK_THROWS_AS(cache.compile({{"(", false, true}}), InvalidArgument);
    CHECK(cache.compile({{"one"}, {"two"}}) == list);
}

TEST_CASE("the ban cache keeps only the lists that were used last") {
    const scripted::ScriptedVocabulary vocabulary;
    BanCache cache(vocabulary);
    const auto used = cache.compile({{"used"}});
    const auto idle = cache.compile({{"idle"}});
    for (size_t index = 1; index < BanCache::max_lists; ++index) {
        CHECK(cache.compile({{"used"}}) == used);
        cache.compile({{std::to_string(index)}});
    }
    CHECK(cache.compile({{"idle"}}) != idle);
}

TEST_CASE("the ban cache keeps to its budget, and a list beyond it displaces nothing") {
    const scripted::ScriptedVocabulary vocabulary;
    BanCache cache(vocabulary, 2 * BanList({{"one"}}, vocabulary).memory_size());
    const auto one = cache.compile({{"one"}});
    const auto two = cache.compile({{"two"}});
    const std::vector<Ban> large = {{std::string(1000, 'a')}};
    const auto uncached = cache.compile(large);
    CHECK(cache.compile(large) != uncached);
    CHECK(cache.compile({{"one"}}) == one);
    cache.compile({{"six"}});
    CHECK(cache.compile({{"one"}}) == one);
    CHECK(cache.compile({{"two"}}) != two);
}

TEST_CASE("threads that bring the same ban list share one copy, and match independently") {
    const scripted::ScriptedVocabulary vocabulary;
    BanCache cache(vocabulary);
    const auto use = [&] {
        const auto list = cache.compile({{"a+b", false, true}, {std::string(10'000, 'c')}});
        BanCursor cursor = list->start("");
        std::vector<BanMatch> matches;
        for (int round = 0; round < 2000; ++round) {
            list->advance(cursor, "aab ", matches);
        }
        return std::pair(list, matches.size());
    };
    auto other = std::async(std::launch::async, use);
    const auto own = use();
    CHECK(own.second == 2000);
    CHECK(other.get() == own);
}

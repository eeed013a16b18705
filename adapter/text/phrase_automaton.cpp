#include "adapter/text/phrase_automaton.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace kcpp {
namespace {

constexpr size_t max_tabled_nodes = 512;

void sort_without_duplicates(std::vector<Phrase>& phrases) {
    std::sort(phrases.begin(), phrases.end(), [](const Phrase& left, const Phrase& right) {
        const int order = left.text.compare(right.text);
        return order != 0 ? order < 0 : std::tie(left.keep, left.ban) < std::tie(right.keep, right.ban);
    });
    const auto have_same_text = [](const Phrase& left, const Phrase& right) { return left.text == right.text; };
    phrases.erase(std::unique(phrases.begin(), phrases.end(), have_same_text), phrases.end());
}

// A phrase on its way into the tree.
struct Insertion {
    Phrase phrase;
    uint32_t shared_length; // with the phrase before it, which makes the nodes up to there
    PhraseAutomaton::State reached;
};

std::vector<Insertion> plan_insertions(const std::vector<Phrase>& sorted) {
    std::vector<Insertion> insertions;
    insertions.reserve(sorted.size());
    std::u32string_view previous;
    for (const Phrase& phrase : sorted) {
        const auto differs = std::mismatch(previous.begin(), previous.end(), phrase.text.begin(), phrase.text.end());
        insertions.push_back({phrase, static_cast<uint32_t>(differs.first - previous.begin()), PhraseAutomaton::root});
        previous = phrase.text;
    }
    return insertions;
}

size_t count_nodes(const std::vector<Insertion>& insertions) {
    return std::accumulate(insertions.begin(), insertions.end(), size_t{1}, [](size_t sum, const Insertion& insertion) {
        return sum + insertion.phrase.text.size() - insertion.shared_length;
    });
}

} // namespace

// All phrases grow by one character a round, so the shorter nodes that a fallback needs are always complete.
PhraseAutomaton::PhraseAutomaton(std::vector<Phrase> phrases, Anchor anchor) {
    sort_without_duplicates(phrases);
    std::vector<Insertion> insertions = plan_insertions(phrases);
    const size_t node_count = count_nodes(insertions);
    nodes_.reserve(node_count + 1);
    ascii_children_.resize(std::min(node_count, max_tabled_nodes));
    endings_.reserve(phrases.size());
    nodes_.push_back({no_character, root, root, no_ending});
    first_of_length_.push_back(root);

    State unlinked = root;
    const auto link_children_up_to = [&](size_t last_parent) {
        for (; unlinked <= last_parent; ++unlinked) {
            nodes_[unlinked].first_child = static_cast<State>(nodes_.size());
        }
    };
    for (size_t length = 1; !insertions.empty(); ++length) {
        first_of_length_.push_back(static_cast<State>(nodes_.size()));
        size_t unfinished = 0;
        for (Insertion insertion : insertions) {
            if (length > insertion.shared_length) {
                link_children_up_to(insertion.reached);
                add_node(insertion.reached, insertion.phrase, length, anchor);
            }
            insertion.reached = static_cast<State>(nodes_.size() - 1);
            if (length < insertion.phrase.text.size()) {
                insertions[unfinished++] = insertion;
            }
        }
        insertions.resize(unfinished);
    }
    link_children_up_to(nodes_.size() - 1);
    nodes_.push_back({no_character, static_cast<State>(nodes_.size()), root, no_ending});
}

void PhraseAutomaton::add_node(State parent, const Phrase& phrase, size_t length, Anchor anchor) {
    const char32_t character = phrase.text[length - 1];
    State fallback = root;
    if (parent != root) {
        const bool may_begin = anchor == Anchor::anywhere ||
                               Gap{traits_of(nodes_[parent].character), traits_of(character)}.may_begin_word();
        fallback = next(nodes_[parent].fallback, character, may_begin);
    }
    if (parent < ascii_children_.size() && character < ascii_end) {
        ascii_children_[parent][character] = static_cast<State>(nodes_.size());
    }
    uint32_t ending = nodes_[fallback].ending;
    if (length == phrase.text.size()) {
        endings_.push_back({phrase.ban, static_cast<uint32_t>(length), ending});
        ending = static_cast<uint32_t>(endings_.size() - 1);
    }
    nodes_.push_back({character, root, fallback, ending});
}

PhraseAutomaton::State PhraseAutomaton::child(State state, char32_t character) const {
    if (state < ascii_children_.size() && character < ascii_end) {
        return ascii_children_[state][character];
    }
    State first = nodes_[state].first_child;
    State count = nodes_[state + 1].first_child - first;
    // A binary search with no branch to mispredict.
    while (count > 1) {
        const State half = count / 2;
        first += nodes_[first + half].character <= character ? half : 0;
        count -= half;
    }
    return count == 1 && nodes_[first].character == character ? first : root;
}

PhraseAutomaton::State PhraseAutomaton::next(State state, char32_t character, bool may_begin) const {
    for (; state != root; state = nodes_[state].fallback) {
        if (const State found = child(state, character); found != root) {
            return found;
        }
    }
    return may_begin ? child(root, character) : root;
}

PhraseAutomaton::State PhraseAutomaton::without_finished(State state) const {
    while (state != root && nodes_[state].first_child == nodes_[state + 1].first_child) {
        state = nodes_[state].fallback;
    }
    return state;
}

size_t PhraseAutomaton::length(State state) const {
    return std::upper_bound(first_of_length_.begin(), first_of_length_.end(), state) - first_of_length_.begin() - 1;
}

size_t PhraseAutomaton::memory_size() const {
    return nodes_.size() * sizeof(Node) + endings_.size() * sizeof(Ending) +
           (first_of_length_.size() + ascii_children_.size() * ascii_end) * sizeof(State);
}

} // namespace kcpp

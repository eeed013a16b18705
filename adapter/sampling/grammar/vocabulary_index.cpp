#include "adapter/sampling/grammar/vocabulary_index.h"

#include <optional>

namespace kcpp::grammars {
namespace {

constexpr int longest_plain_token = 32;

// Fills `characters` with what each character of the piece can be.
VocabularyIndex::Shape decode(std::string_view piece, std::vector<Range>& characters) {
    using Shape = VocabularyIndex::Shape;
    characters.clear();
    if ((static_cast<unsigned char>(piece.front()) & 0xC0U) == 0x80) {
        return Shape::continuation;
    }
    Utf8Reader reader;
    for (const char byte : piece) {
        if (!reader.read(byte)) {
            return Shape::malformed;
        }
        if (!reader.is_inside_character()) {
            characters.push_back({reader.character(), reader.character()});
        }
    }
    if (reader.is_inside_character()) {
        characters.push_back(reader.candidates());
        return Shape::unfinished;
    }
    return Shape::whole;
}

bool is_plain(const std::vector<Range>& characters) {
    return count(characters) <= longest_plain_token &&
           std::all_of(characters.begin(), characters.end(),
                       [](Range character) { return contains(plain_characters(), character.first); });
}

// How many plain characters can follow, provided that it makes no difference which.
std::optional<int> room_for_plain_text(Automaton& automaton, StackSet* set) {
    for (int length = 0; length < longest_plain_token; ++length) {
        StackSet* next = nullptr;
        if (!automaton.treats_alike(*set, plain_characters(), next)) {
            return std::nullopt;
        }
        if (next == nullptr) {
            return length;
        }
        set = next;
    }
    return longest_plain_token;
}

} // namespace

VocabularyIndex::VocabularyIndex(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {
    Tokens plain;
    Tokens others;
    std::vector<Tokens> plain_by_length(longest_plain_token + 1);
    std::vector<Range> characters;
    for (Token token = 0; token < vocabulary.size(); ++token) {
        const std::string_view piece = vocabulary.piece(token);
        const Shape shape = piece.empty() || vocabulary.is_end(token) ? Shape::control : decode(piece, characters);
        shapes_.push_back(shape);
        longest_ = std::max(longest_, piece.size());
        if (shape == Shape::whole && is_plain(characters)) {
            plain.push_back(token);
            plain_by_length[characters.size()].push_back(token);
        } else if (shape == Shape::whole || shape == Shape::unfinished) {
            others.push_back(token);
        } else if (shape == Shape::continuation) {
            continuations_.push_back(token);
        }
    }
    TokenMask mask(vocabulary.size());
    for (const Tokens& tokens : plain_by_length) {
        for (const Token token : tokens) {
            mask.add(token);
        }
        plain_up_to_length_.push_back(mask);
    }
    plain_ = build_trie(plain);
    others_ = build_trie(others);
}

VocabularyIndex::Trie VocabularyIndex::build_trie(const Tokens& tokens) const {
    std::vector<std::pair<std::string_view, Token>> pieces;
    pieces.reserve(tokens.size());
    for (const Token token : tokens) {
        pieces.emplace_back(vocabulary_.piece(token), token);
    }
    std::sort(pieces.begin(), pieces.end());

    Trie trie;
    std::vector<int> path;
    std::vector<Range> characters;
    const auto cut_path = [&](int depth) {
        for (; count(path) > depth; path.pop_back()) {
            trie[path.back()].end = count(trie);
        }
    };
    const auto path_has = [&](int depth) {
        const Range on_path = trie[path[depth]].characters;
        return on_path.first == characters[depth].first && on_path.last == characters[depth].last;
    };
    for (const auto& [piece, token] : pieces) {
        decode(piece, characters);
        // The last node is always new, since two tokens can have the same text.
        int depth = 0;
        while (depth < count(path) && depth + 1 < count(characters) && path_has(depth)) {
            ++depth;
        }
        cut_path(depth);
        for (; depth < count(characters); ++depth) {
            path.push_back(count(trie));
            trie.push_back({characters[depth], no_token, depth, 0});
        }
        trie.back().token = token;
    }
    cut_path(0);
    trie.shrink_to_fit();
    return trie;
}

TokenMask VocabularyIndex::allowed_as_text(Automaton& automaton, StackSet& set) const {
    const std::optional<int> room = room_for_plain_text(automaton, &set);
    TokenMask mask = plain_up_to_length_[room.value_or(0)];
    if (!room) {
        walk(plain_, automaton, set, mask);
    }
    walk(others_, automaton, set, mask);
    return mask;
}

void VocabularyIndex::walk(const Trie& trie, Automaton& automaton, StackSet& set, TokenMask& mask) const {
    std::vector<StackSet*> set_at_depth(longest_ + 1, &set);
    for (int index = 0; index < count(trie);) {
        const Node& node = trie[index];
        StackSet& before = *set_at_depth[node.depth];
        const auto [first, last] = node.characters;
        if (!(first == last ? automaton.allows(before, first) : automaton.allows_any(before, node.characters))) {
            index = node.end;
            continue;
        }
        if (node.token != no_token) {
            mask.add(node.token);
        }
        if (++index < node.end) {
            set_at_depth[node.depth + 1] = automaton.after_character(before, first);
        }
    }
}

} // namespace kcpp::grammars

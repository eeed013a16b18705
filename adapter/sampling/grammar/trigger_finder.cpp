#include "adapter/sampling/grammar/trigger_finder.h"

#include "adapter/basics.h"
#include "adapter/sampling/grammar/characters.h"
#include "adapter/sampling/grammar/grammar_limits.h"

#include <queue>

namespace kcpp::grammars {

TriggerFinder::TriggerFinder(const std::vector<std::string>& triggers) : nodes_(1) {
    size_t total = 0;
    for (int index = 0; index < count(triggers); ++index) {
        const std::string& trigger = triggers[index];
        total += trigger.size();
        if (index >= max_triggers || total > max_trigger_bytes) {
            throw InvalidArgument("grammar_triggers", "there can be at most " + std::to_string(max_triggers) +
                                                          " triggers, of " + std::to_string(max_trigger_bytes) +
                                                          " bytes together");
        }
        if (trigger.empty() || well_formed_length(trigger) < trigger.size()) {
            throw InvalidArgument("grammar_triggers", "trigger " + std::to_string(index) + " is empty or not UTF-8");
        }
        add(trigger, index);
    }
    fill_in_fallbacks();
}

void TriggerFinder::add(const std::string& trigger, int index) {
    int node = 0;
    for (const char byte : trigger) {
        if (next(node, byte) == 0) {
            nodes_[node].next[static_cast<unsigned char>(byte)] = static_cast<uint16_t>(nodes_.size());
            nodes_.emplace_back();
        }
        node = next(node, byte);
    }
    nodes_[node].trigger = index;
}

// Aho and Corasick's construction: where a node has no child, it goes on as its longest proper suffix does.
void TriggerFinder::fill_in_fallbacks() {
    std::queue<std::pair<int, int>> nodes_and_suffixes;
    for (const uint16_t child : nodes_.front().next) {
        if (child != 0) {
            nodes_and_suffixes.emplace(child, 0);
        }
    }
    for (; !nodes_and_suffixes.empty(); nodes_and_suffixes.pop()) {
        Node& node = nodes_[nodes_and_suffixes.front().first];
        const Node& suffix = nodes_[nodes_and_suffixes.front().second];
        node.trigger = node.trigger ? node.trigger : suffix.trigger;
        for (size_t byte = 0; byte < node.next.size(); ++byte) {
            if (node.next[byte] == 0) {
                node.next[byte] = suffix.next[byte];
            } else {
                nodes_and_suffixes.emplace(node.next[byte], suffix.next[byte]);
            }
        }
    }
}

} // namespace kcpp::grammars

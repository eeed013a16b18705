#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kcpp::grammars {

// Finds the first of some texts to be completed in a stream of bytes. A search is one number, which starts at 0.
class TriggerFinder {
  public:
    // Throws InvalidArgument for "grammar_triggers".
    explicit TriggerFinder(const std::vector<std::string>& triggers);

    int next(int search, char byte) const { return nodes_[search].next[static_cast<unsigned char>(byte)]; }
    // The index of the trigger that ends here; of several, the longest.
    std::optional<int> found(int search) const { return nodes_[search].trigger; }
    size_t bytes() const { return nodes_.capacity() * sizeof(Node); }

  private:
    struct Node {
        std::array<uint16_t, 256> next{};
        std::optional<int> trigger;
    };

    void add(const std::string& trigger, int index);
    void fill_in_fallbacks();

    std::vector<Node> nodes_;
};

} // namespace kcpp::grammars

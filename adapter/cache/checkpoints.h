// The few points that one sequence can go back to when its memory cannot be rewound.
#pragma once

#include "adapter/runner/runner.h"
#include "adapter/runner/vocabulary.h"

#include <memory>

namespace kcpp {

enum class Landmark : uint8_t {
    none,
    fork,       // other prompts have parted from this one here
    prompt_end, // a retry, or the next turn of a chat, resumes here
};

struct Checkpoint {
    int length = 0; // tokens that the sequence held
    Landmark landmark = Landmark::none;
    std::shared_ptr<const State> state;
};

// Shortest first.
class Checkpoints {
  public:
    void add(Checkpoint checkpoint);
    // The longest of at most `length` tokens, or null.
    const Checkpoint* latest_within(int length) const;
    void drop_after(int length);
    // Leaves them close together near `end` and further apart before it, since most edits are near the end. The
    // latest prompt's end goes last of all.
    void thin_to(int most, int end);

    const std::vector<Checkpoint>& list() const { return list_; }

  private:
    std::vector<Checkpoint> list_;
};

// The next turn of a chat tends to differ in the prompt's last few tokens, where the template opened the reply.
constexpr int checkpoint_margin = 8;

// Where the messages of a text with no known structure seem to start: at special tokens, and after line ends.
std::vector<int> guess_message_starts(const Tokens& tokens, const Vocabulary& vocabulary);

// At most `most` lengths at which to stop reading a prompt for a checkpoint, the last first: just before its end, at
// its last message, and then at doubling distances of at least `interval`, on a message's start if one is near.
std::vector<int> checkpoint_places(int prompt_length, const std::vector<int>& message_starts, int most, int interval);

} // namespace kcpp

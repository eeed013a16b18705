#pragma once

#include "adapter/reply/reply.h"

namespace kcpp {

// The tokens that the model sees of a prompt and its reply. The cache may have spelt the prompt with other tokens,
// and once the context has been full, a run after the first `kept` is gone. Samplers see neither.
class LaneText {
  public:
    LaneText(Tokens prompt, int kept, PromptMedia media = {})
        : prompt_(std::move(prompt)), tokens_(prompt_), media_(std::move(media)), kept_(kept) {}

    const Tokens& tokens() const { return tokens_; }
    const PromptMedia& media() const { return media_; }
    int kept() const { return kept_; }
    int dropped() const { return dropped_; }
    int prompt_length() const { return count(prompt_) - std::clamp(count(prompt_) - kept_, 0, dropped_); }
    // How many tokens the last change left as they were, less the last, which is read for the logits after it.
    int intact() const { return intact_; }

    // Only before the reply has begun.
    void respell(Tokens prompt) {
        tokens_ = prompt_ = std::move(prompt);
        kept_ = whole_after(tokens_, kept_);
    }

    // Gives how many went, which is more where an image or a sound would be cut.
    int drop(int length) {
        length = media_.cut_after(tokens_, kept_ + length) - kept_;
        tokens_.erase(tokens_.begin() + kept_, tokens_.begin() + kept_ + length);
        dropped_ += length;
        return length;
    }

    // The reply has gained one token, or lost some.
    void follow(const Reply& reply) {
        const int whole = count(prompt_) + reply.length();
        const int longest = count(tokens_);
        if (dropped_ == 0 || whole - dropped_ > kept_ + ((longest - kept_) / 4)) {
            tokens_.resize(whole - dropped_, reply.tokens().back());
            intact_ = count(tokens_) - 1;
            return;
        }
        // It has gone back nearly to what was dropped, or beyond, so some of that returns.
        tokens_ = prompt_;
        tokens_.insert(tokens_.end(), reply.tokens().end() - reply.length(), reply.tokens().end());
        dropped_ = 0;
        if (whole > longest) {
            drop(whole - longest);
        }
        intact_ = std::min(kept_, count(tokens_) - 1);
    }

  private:
    Tokens prompt_;
    Tokens tokens_;
    PromptMedia media_;
    int kept_;
    int dropped_ = 0;
    int intact_ = 0;
};

} // namespace kcpp

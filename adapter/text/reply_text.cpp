#include "adapter/text/reply_text.h"

#include "adapter/basics.h"
#include "adapter/text/utf8.h"

#include <algorithm>

namespace kcpp {
namespace {

// Where the longest end of `text` begins that `stop` starts with; the text's length if there is none.
size_t start_of_partial(std::string_view text, std::string_view stop) {
    size_t start = text.find(stop.front(), text.size() - std::min(text.size(), stop.size()));
    while (start != std::string_view::npos && text.substr(start) != stop.substr(0, text.size() - start)) {
        start = text.find(stop.front(), start + 1);
    }
    return std::min(start, text.size());
}

} // namespace

ReplyText::ReplyText(std::vector<std::string> stops, bool trim_stop) : stops_(std::move(stops)), trim_stop_(trim_stop) {
    stops_.erase(std::remove(stops_.begin(), stops_.end(), ""), stops_.end());
}

std::optional<std::string> ReplyText::append(std::string_view piece) {
    const size_t old_length = bytes_.size();
    token_starts_.push_back(old_length);
    bytes_ += piece;

    // The stop that ends first wins, and of those the longest, so that token boundaries make no difference.
    const std::string* found = nullptr;
    size_t found_end = std::string::npos;
    for (const std::string& stop : stops_) {
        const size_t start = bytes_.find(stop, old_length - std::min(old_length, stop.size() - 1));
        if (start == std::string::npos) {
            continue;
        }
        const size_t end = start + stop.size();
        if (found == nullptr || end < found_end || (end == found_end && stop.size() > found->size())) {
            found = &stop;
            found_end = end;
        }
    }
    if (found == nullptr) {
        return std::nullopt;
    }
    cut_ = trim_stop_ ? found_end - found->size() : found_end;
    return *found;
}

std::string ReplyText::release(int settled_tokens, bool whole_tokens) {
    const std::string_view settled = std::string_view(bytes_).substr(0, std::max(start_of(settled_tokens), released_));
    size_t end = start_of_partial_stop(settled);
    for (int token = token_holding(end); whole_tokens && end > released_; --token) {
        end = std::max(start_of(token), released_);
        whole_tokens = whole_utf8_length(settled.substr(0, end)) != end;
    }
    return release_up_to(end);
}

std::string ReplyText::release_rest() {
    return release_up_to(visible_length());
}

size_t ReplyText::start_of_partial_stop(std::string_view text) const {
    size_t start = text.size();
    for (const std::string& stop : stops_) {
        start = std::min(start, released_ + start_of_partial(text.substr(released_), stop));
    }
    return start;
}

std::string_view ReplyText::visible_part_of(int token) const {
    return std::string_view(bytes_).substr(0, std::min(start_of(token + 1), visible_length())).substr(start_of(token));
}

bool ReplyText::is_blank() const {
    const std::string_view visible = std::string_view(bytes_).substr(0, visible_length());
    return visible.find_first_not_of(" \t\r\n") >= whole_utf8_length(visible);
}

size_t ReplyText::start_of(int token) const {
    return token < count(token_starts_) ? token_starts_[token] : bytes_.size();
}

int ReplyText::token_holding(size_t offset) const {
    const auto after = std::upper_bound(token_starts_.begin(), token_starts_.end(), offset);
    return offset >= bytes_.size() ? count(token_starts_) : static_cast<int>(after - token_starts_.begin()) - 1;
}

int ReplyText::visible_tokens() const {
    return static_cast<int>(std::lower_bound(token_starts_.begin(), token_starts_.end(), cut_) - token_starts_.begin());
}

std::string ReplyText::release_up_to(size_t end) {
    std::string_view text = std::string_view(bytes_).substr(released_, end - released_);
    text = text.substr(0, whole_utf8_length(text));
    released_ += text.size();
    return repair_utf8(text);
}

void ReplyText::rewind(int token_count) {
    if (token_count == count(token_starts_)) {
        return;
    }
    const size_t length = token_starts_.at(token_count);
    if (length < released_) {
        throw std::logic_error("a reply cannot be rewound past text that was already sent");
    }
    bytes_.resize(length);
    cut_ = std::string::npos;
    token_starts_.resize(token_count);
}

} // namespace kcpp

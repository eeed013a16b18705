#include "adapter/media/prompt_media.h"

#include <algorithm>

namespace kcpp {
namespace {

// U+FDD1 and U+FDD2, which Unicode sets aside for a program's own use.
constexpr std::string_view mark_start = "\xEF\xB7\x91";
constexpr std::string_view mark_end = "\xEF\xB7\x92";
constexpr size_t longest_mark = 127;

bool stands_at(const Segment& segment, const Tokens& tokens, int begin) {
    const auto cells = segment.media->tokens().begin() + segment.first;
    return begin + segment.cells <= count(tokens) && std::equal(cells, cells + segment.cells, tokens.begin() + begin);
}

} // namespace

std::string mark_of(const Media& media) {
    return std::string(mark_start) + media.name() + std::string(mark_end);
}

void PromptMedia::add(const std::shared_ptr<Media>& media) {
    if (std::find(all_.begin(), all_.end(), media) == all_.end()) {
        all_.push_back(media);
    }
}

PromptMedia::Cell PromptMedia::cell_at(const Tokens& tokens, int position) const {
    const int begin = whole_before(tokens, position);
    for (const std::shared_ptr<Media>& media : all_) {
        for (Segment& segment : media->segments()) {
            if (stands_at(segment, tokens, begin)) {
                return {{media, &segment}, position - begin};
            }
        }
    }
    throw std::logic_error("the prompt holds a part of an image or a sound that it was not given");
}

// By the cells alone, since the cache may have spelt the text between them with other tokens.
std::vector<PromptMedia::Extent> PromptMedia::extents_in(const Tokens& tokens) const {
    std::vector<Extent> extents;
    for (int position = 0; !empty() && position < count(tokens); ++position) {
        if (!is_media(tokens[position])) {
            continue;
        }
        const Segment& segment = *cell_at(tokens, position).segment;
        if (segment.index == 0 || extents.empty()) {
            const int earliest = extents.empty() ? 0 : extents.back().end;
            extents.push_back({std::clamp(position - segment.first, std::min(earliest, position), position), 0, {}});
        }
        const bool is_last = segment.index == count(segment.media->segments()) - 1;
        const int length = is_last ? count(segment.media->tokens()) - segment.first : segment.cells;
        extents.back().end = std::min(position + length, count(tokens));
        extents.back().media = segment.media;
        position += segment.cells - 1;
    }
    return extents;
}

int PromptMedia::cut_before(const Tokens& tokens, int cut) const {
    const std::vector<Extent> extents = extents_in(tokens);
    for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
        cut = extent->begin < cut && cut < extent->end ? extent->begin : cut;
    }
    return cut;
}

int PromptMedia::cut_after(const Tokens& tokens, int cut) const {
    for (const Extent& extent : extents_in(tokens)) {
        cut = extent.begin < cut && cut < extent.end ? extent.end : cut;
    }
    return cut;
}

std::shared_ptr<Media> MediaLibrary::open(std::string_view file) const {
    if (projector_ == nullptr) {
        throw InvalidArgument("media", "this model reads only text; images and audio need its projector");
    }
    std::shared_ptr<Media> media = projector_->read(file);
    const std::scoped_lock lock(mutex_);
    for (auto entry = open_.begin(); entry != open_.end();) {
        entry = entry->second.expired() ? open_.erase(entry) : std::next(entry);
    }
    std::weak_ptr<Media>& known = open_[mark_of(*media)];
    if (auto earlier = known.lock()) {
        return earlier;
    }
    known = media;
    return media;
}

std::shared_ptr<Media> MediaLibrary::find(std::string_view mark) const {
    const std::scoped_lock lock(mutex_);
    const auto found = open_.find(mark);
    return found == open_.end() ? nullptr : found->second.lock();
}

Tokens MediaLibrary::tokenize(std::string_view text, const std::function<Tokens(std::string_view)>& plain,
                              PromptMedia& found) const {
    Tokens tokens;
    const auto append = [&](const Tokens& more) { tokens.insert(tokens.end(), more.begin(), more.end()); };
    for (size_t start = text.find(mark_start); start != std::string_view::npos; start = text.find(mark_start, start)) {
        const size_t end = text.substr(start, longest_mark).find(mark_end);
        const size_t length = end == std::string_view::npos ? 0 : end + mark_end.size();
        const std::shared_ptr<Media> media = find(text.substr(start, length));
        if (!media) {
            start += mark_start.size();
            continue;
        }
        append(plain(text.substr(0, start)));
        append(media->tokens());
        found.add(media);
        text.remove_prefix(std::exchange(start, 0) + length);
    }
    // A reply follows on from text, so no cell of media ever needs logits.
    append(plain(text.empty() && !tokens.empty() && is_media(tokens.back()) ? "\n" : text));
    return tokens;
}

} // namespace kcpp

#pragma once

#include "adapter/media/media.h"

#include <map>
#include <mutex>

namespace kcpp {

// The text that stands for it in a prompt.
std::string mark_of(const Media& media);

// The images and sounds of one prompt, which this keeps alive and finds again among tokens.
class PromptMedia {
  public:
    // All the tokens of one image or sound, with the text that belongs to it.
    struct Extent {
        int begin;
        int end;
        const Media* media;
    };
    struct Cell {
        std::shared_ptr<Segment> segment;
        int row;
    };

    bool empty() const { return all_.empty(); }
    void add(const std::shared_ptr<Media>& media);

    // For a token that is_media().
    Cell cell_at(const Tokens& tokens, int position) const;
    std::vector<Extent> extents_in(const Tokens& tokens) const;
    // The nearest cuts that leave no part of an image or a sound behind.
    int cut_before(const Tokens& tokens, int cut) const;
    int cut_after(const Tokens& tokens, int cut) const;

  private:
    std::vector<std::shared_ptr<Media>> all_;
};

// The images and sounds that are open, by their marks. Safe to use from many threads at once.
class MediaLibrary {
  public:
    explicit MediaLibrary(const Projector* projector) : projector_(projector) {}

    // While the same content is open, this gives that again, with all that has been encoded. Throws InvalidArgument.
    std::shared_ptr<Media> open(std::string_view file) const;
    // Each mark of something open becomes its tokens, and joins `found`. The text between goes through `plain`.
    Tokens tokenize(std::string_view text, const std::function<Tokens(std::string_view)>& plain,
                    PromptMedia& found) const;

  private:
    std::shared_ptr<Media> find(std::string_view mark) const;

    const Projector* projector_;
    mutable std::mutex mutex_;
    mutable std::map<std::string, std::weak_ptr<Media>, std::less<>> open_;
};

} // namespace kcpp

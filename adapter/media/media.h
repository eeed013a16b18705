// An image or a sound as the model takes it, and the projector that makes it so.
#pragma once

#include "adapter/media/cells.h"

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>

namespace kcpp {

// As kcpp_media_options in expose.h.
struct MediaOptions {
    std::string projector;
    bool is_optional = false;
    bool on_cpu = false;
    int least_image_tokens = 0;
    int most_image_tokens = 0;
    int most_pixels = 1 << 26;
    int most_seconds = 600;
};

class Media;

struct Segment {
    Media* media = nullptr;
    int index = 0; // among its media's segments
    int first = 0; // among its media's tokens
    int cells = 0;
    int positions = 0;              // fewer than its cells under M-RoPE
    bool attends_both_ways = false; // so it is read whole
    bool needs_own_step = false;    // no text may be in the batch with it
    // A cell's position on each of M-RoPE's axes, given the segment's. If empty, cells follow each other as text does.
    std::function<std::array<int, 4>(int start, int row)> place;

    std::vector<float> rows; // one for each cell; written once, before `is_encoded` is set
    std::atomic<bool> is_encoded{false};
};

class Media {
  public:
    virtual ~Media() = default;

    // The same for the same content under the same projector.
    const std::string& name() const { return name_; }
    // Its cells, and the text that the model wants around and between them.
    const Tokens& tokens() const { return tokens_; }
    std::deque<Segment>& segments() { return segments_; }
    // The most memory that it comes to hold.
    virtual size_t bytes() const = 0;

    // The rows of a segment. It often calls `goes_on`, which may block; once that is false the result is not used.
    // Called by one thread only. Throws if it fails.
    virtual std::vector<float> encode(const Segment& segment, const std::function<bool()>& goes_on) = 0;

  protected:
    explicit Media(std::string name) : name_(std::move(name)) {}

    void add_text(const Tokens& tokens);
    Segment& add_segment(int cells);

  private:
    std::string name_;
    Tokens tokens_;
    std::deque<Segment> segments_;
};

// Safe to use from many threads at once.
class Projector {
  public:
    virtual ~Projector() = default;

    // Decodes a file, but does not encode it. Throws InvalidArgument.
    virtual std::shared_ptr<Media> read(std::string_view file) const = 0;

    bool sees = false;
    bool hears = false;
    bool shares_cores = true; // with the model, so that the two must take turns
};

} // namespace kcpp

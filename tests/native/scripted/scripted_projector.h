// A projector with no weights. An image is a PPM file, of which it makes `<tile|tile>` with one tile for each 32
// pixels of width. Any other file is audio, and becomes one segment with no text around it. Encoding fails for a file
// that holds `!fail`.
#pragma once

#include "adapter/media/media.h"
#include "adapter/runner/runner.h"

namespace kcpp::scripted {

constexpr int cells_in_segment = 24;

struct ProjectorScript {
    bool attends_both_ways = false;
    bool shares_cores = true;
    std::shared_ptr<std::atomic<int>> encoded = std::make_shared<std::atomic<int>>(0); // segments, to their end
    // While this is set, encoding gets nowhere.
    std::shared_ptr<std::atomic<bool>> is_stuck = std::make_shared<std::atomic<bool>>(false);
};

class ScriptedProjector final : public Projector {
  public:
    explicit ScriptedProjector(ProjectorScript script);

    std::shared_ptr<Media> read(std::string_view file) const override;

  private:
    ProjectorScript script_;
};

// Throws where llama.cpp would compute from the wrong rows, or with the wrong mask.
void check_media_in(const Batch& batch);

} // namespace kcpp::scripted

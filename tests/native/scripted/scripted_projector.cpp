#include "tests/native/scripted/scripted_projector.h"

#include "adapter/cache/hashing.h"

#include <thread>

namespace kcpp::scripted {
namespace {

constexpr int tile_width = 32;

// Stands for a row of embeddings.
float row_for(Token cell) {
    return static_cast<float>(cell % 1000003);
}

class ScriptedMedia final : public Media {
  public:
    ScriptedMedia(std::string_view file, ProjectorScript script)
        : Media(std::to_string(hash_of(file))), script_(std::move(script)),
          fails_(file.find("!fail") != std::string_view::npos) {
        if (file.rfind("P6", 0) != 0) {
            add_segment(cells_in_segment);
            return;
        }
        const int width = std::stoi(std::string(file.substr(2, 16)));
        for (int left = 0; left < width; left += tile_width) {
            add_text({left == 0 ? '<' : '|'});
            Segment& tile = add_segment(cells_in_segment);
            tile.attends_both_ways = tile.needs_own_step = script_.attends_both_ways;
        }
        add_text({'>'});
    }

    size_t bytes() const override { return tokens().size() * sizeof(float); }

    std::vector<float> encode(const Segment& segment, const std::function<bool()>& goes_on) override {
        for (; *script_.is_stuck; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
            if (!goes_on()) {
                return {};
            }
        }
        if (fails_) {
            throw std::runtime_error("the file asked for a failure");
        }
        std::vector<float> rows(segment.cells);
        for (int row = 0; row < segment.cells; ++row) {
            rows[row] = row_for(tokens()[segment.first + row]);
        }
        ++*script_.encoded;
        return rows;
    }

  private:
    ProjectorScript script_;
    bool fails_;
};

} // namespace

ScriptedProjector::ScriptedProjector(ProjectorScript script) : script_(std::move(script)) {
    sees = hears = true;
    shares_cores = script_.shares_cores;
}

std::shared_ptr<Media> ScriptedProjector::read(std::string_view file) const {
    return std::make_shared<ScriptedMedia>(file, script_);
}

void check_media_in(const Batch& batch) {
    for (const BatchEntry& entry : batch) {
        const Segment* segment = entry.segment;
        if (is_media(entry.token) != (segment != nullptr)) {
            throw std::logic_error("a cell of media lacks its segment, or text has one");
        }
        if (segment != nullptr && (!segment->is_encoded || segment->rows.at(entry.row) != row_for(entry.token))) {
            throw std::logic_error("a cell of media has no row, or another's");
        }
        if (segment != nullptr && segment->attends_both_ways &&
            (count(batch) != segment->cells || &entry != &batch[entry.row])) {
            throw std::logic_error("a segment that attends both ways is not whole, or not alone");
        }
    }
}

} // namespace kcpp::scripted

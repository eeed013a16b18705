// Drafts change no reply where pictures are read, or where sets of adapters take turns.
#include "adapter/drafting/draft_model.h"
#include "tests/native/rig.h"
#include "tests/native/scripted/scripted_projector.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <random>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

struct Company {
    bool pictures = false;
    bool adapters = false;
};

Model seeing_model(MemoryKind kind, const Sizes& sizes, bool attends_both_ways) {
    Model model = scripted_model_of(kind, sizes);
    model.projector = std::make_unique<scripted::ScriptedProjector>(scripted::ProjectorScript{attends_both_ways});
    return model;
}

// A mark is the same in every rig that has the file open.
struct Gallery {
    explicit Gallery(const Rig& rig) {
        for (const char* file : {"P6 64 1 255 one", "P6 32 1 255 two", "a sound"}) {
            open.push_back(rig.toolkit.assembler.media().open(file));
        }
    }

    std::vector<std::shared_ptr<Media>> open;
};

RequestOptions request_among(const Company& company, const Gallery& gallery, std::mt19937& random) {
    std::string prompt;
    for (int part = 0; part < 2; ++part) {
        prompt += prose(25, static_cast<int>(random() % 2));
        prompt += company.pictures ? mark_of(*gallery.open[random() % gallery.open.size()]) : "";
    }
    RequestOptions options = asking(prompt, 60 + static_cast<int>(random() % 120));
    options.reply.sampling.seed = random();
    options.exact_cache = true;
    if (random() % 3 == 0) {
        options.reply.bans = {{"e "}};
    }
    if (random() % 4 == 0) {
        options.negative_prompt = "dogs";
        options.reply.sampling.guidance_scale = 1.5F;
    }
    if (const uint64_t content = random() % 3; company.adapters && content != 0) {
        const auto lora = std::make_shared<Adapter>(AdapterFile{"", AdapterKind::lora, content, ""});
        options.adapters = AdapterSet({{lora, 1, 0, to_the_end}});
    }
    return options;
}

// Requests join while others draft. The context is small enough to roll, and the pool to pause them.
void check_drafts_among(const Company& company) {
    for (const MemoryKind kind : memory_kinds) {
        Usage total;
        for (int round = 0; round < 2; ++round) {
            CAPTURE(round);
            std::mt19937 random((10 * static_cast<int>(kind)) + round);
            const Sizes sizes{256, round == 0 ? 2048 : 512, 4, 64};
            const bool attends_both_ways = round == 1;
            Model model = seeing_model(kind, sizes, attends_both_ways);
            if (round == static_cast<int>(kind) % 2) {
                Model small = scripted_model_of(MemoryKind::rewindable, {512, 4096, 2, 64});
                model.drafter = std::make_shared<DraftModel>(std::move(small.runner), scripted::vocabulary_size, 512);
            }
            Rig drafting(std::move(model), on_a_fast_machine(), CutStyle::fine,
                         {usual_longest_draft, DraftOptions::FixedCosts{0.01, 0.01}});
            Rig plain(seeing_model(kind, sizes, attends_both_ways));
            const Gallery gallery(drafting);
            const Gallery same_gallery(plain);
            for (int index = 0; index < 4; ++index) {
                RequestOptions options = request_among(company, gallery, random);
                options.prediction = plain.complete(options).text;
                for (int flaw = 0; flaw < 5; ++flaw) {
                    options.prediction.at(random() % options.prediction.size()) = 'k';
                }
                const Job& job = drafting.submit(options);
                drafting.step_until([&] { return index % 2 == 1 || job.length() > 5 || job.finished(); });
            }
            drafting.finish_all();
            for (const auto& [id, job] : drafting.jobs) {
                CHECK(job.reason() == FinishReason::length);
                CHECK(job.text == plain.jobs.at(id).text);
                total.generated_tokens += job.usage().generated_tokens;
                total.drafted_tokens += job.usage().drafted_tokens;
                total.accepted_drafts += job.usage().accepted_drafts;
            }
        }
        CHECK(total.accepted_drafts > total.generated_tokens / 4);
        CHECK(total.drafted_tokens > total.accepted_drafts);
    }
}

} // namespace

TEST_CASE("drafts change no reply beside pictures and sounds") {
    check_drafts_among({/*pictures=*/true, /*adapters=*/false});
}

TEST_CASE("drafts change no reply while adapters take turns") {
    check_drafts_among({/*pictures=*/false, /*adapters=*/true});
}

TEST_CASE("drafts change no reply where adapters take turns at pictures") {
    check_drafts_among({/*pictures=*/true, /*adapters=*/true});
}

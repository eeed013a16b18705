// cache_drift BACKEND_FOLDER MODEL TEXT
// Prints a line of JSON for each prompt that was shifted or spliced: how far the model then is from a cold read.
#include "adapter/runner/llama_backend.h"
#include "adapter/scheduler/scheduler.h"

#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>

using namespace kcpp;

namespace {

constexpr int context_size = 4096;
constexpr int card_tokens = 200;
constexpr int entry_tokens = 60;
constexpr int turn_tokens = 100;
constexpr int turns = 8;
constexpr int turns_a_shift = 2;
constexpr int probed_tokens = 64;
constexpr int single_changes = 6;
constexpr int series_length = 50;
constexpr int period = 10;
constexpr int story_tokens = 4000;
constexpr std::array<const char*, 12> passwords = {" apple", " tiger", " river",  " silver", " winter", " piano",
                                                   " lemon", " eagle", " forest", " copper", " summer", " violin"};

// Log-probabilities, a row for each position.
using Rows = std::vector<std::vector<float>>;

Tokens operator+(Tokens left, const Tokens& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

std::vector<float> log_softmax(const float* logits, int size) {
    const float best = *std::max_element(logits, logits + size);
    double sum = 0;
    std::for_each(logits, logits + size, [&](float logit) { sum += std::exp(logit - best); });
    std::vector<float> row(logits, logits + size);
    const auto offset = static_cast<float>(best + std::log(sum));
    std::for_each(row.begin(), row.end(), [offset](float& value) { value -= offset; });
    return row;
}

class Reader {
  public:
    explicit Reader(const Model& model)
        : model_(model), toolkit_(model, false), scheduler_(model, options(), [this](const Event& event) {
              if (event.finish_reason == FinishReason::error) {
                  failure_ = event.text;
              }
              usage_ = event.usage;
          }) {}

    const Usage& usage() const { return usage_; }

    void read(const Tokens& prompt, bool is_cold) {
        RequestOptions request;
        request.prompt = prompt;
        request.reply.max_length = 0;
        request.cache_prompt = !is_cold;
        scheduler_.add(std::make_shared<Request>(request, toolkit_));
        while (scheduler_.has_work()) {
            scheduler_.step();
        }
        if (!failure_.empty()) {
            throw std::runtime_error(failure_);
        }
    }

    // What the model predicts after each of these tokens, if they follow the last prompt.
    Rows probe(const Tokens& tokens) {
        const SequenceId sequence = scheduler_.pool().current().front();
        const int length = scheduler_.pool().length(sequence);
        Batch batch;
        for (const Token token : tokens) {
            batch.push_back({token, length + count(batch), sequence, true});
        }
        if (model_.runner->decode(batch, nullptr) != DecodeResult::done) {
            throw std::runtime_error("the pool has no room for a probe");
        }
        Rows rows;
        for (int index = 0; index < count(batch); ++index) {
            rows.push_back(log_softmax(model_.runner->logits(index), model_.vocabulary->size()));
        }
        model_.runner->remove(sequence, length, to_the_end);
        return rows;
    }

  private:
    // As on a slow machine, so that a fast one does not pass by reading everything.
    static CacheOptions options() {
        CacheOptions options;
        options.ram_bytes = 0;
        options.fixed_costs = Costs{1, 1, 1};
        return options;
    }

    const Model& model_;
    Toolkit toolkit_;
    Scheduler scheduler_;
    Usage usage_;
    std::string failure_;
};

struct Scene {
    Tokens prompt;
    Tokens next;
};

class Trial {
  public:
    Trial(const Model& model, const std::string& text)
        : vocabulary_(*model.vocabulary), prose_(vocabulary_.tokenize(text)), reader_(model) {
        if (count(prose_) < (single_changes + 1) * story_tokens) {
            throw std::runtime_error("the text has fewer than 28,000 tokens");
        }
    }

    void change_once(int story) {
        const int old_entry = story;
        const int new_entry = story + single_changes;
        const Scene spliced = scene(story, new_entry, 0);
        const Scene shifted = scene(story, new_entry, 1);
        const Tokens question = vocabulary_.tokenize("\nAs was said above, the password of the vault is the word");
        const auto chance = [&](const Rows& rows, int entry) {
            return std::exp(rows.back()[vocabulary_.tokenize(passwords.at(entry)).front()]);
        };
        reader_.read(scene(story, old_entry, 0).prompt, /*is_cold=*/true);
        const Outcome after_splice = play(spliced, /*is_cold=*/false);
        const Rows answer = reader_.probe(question);
        report("splice", after_splice, play(spliced, /*is_cold=*/true).rows);
        const Rows cold_answer = reader_.probe(question);
        std::cout << R"({"kind": "fact", "new": )" << chance(answer, new_entry) << R"(, "old": )"
                  << chance(answer, old_entry) << R"(, "cold_new": )" << chance(cold_answer, new_entry)
                  << R"(, "cold_old": )" << chance(cold_answer, old_entry) << "}\n";
        const Outcome after_shift = play(shifted, /*is_cold=*/false);
        report("shift", after_shift, play(shifted, /*is_cold=*/true).rows);
    }

    void change_often(bool shifts) {
        const auto at_turn = [&](int turn) {
            return shifts ? scene(0, 0, turn % period) : scene(0, turn == 0 ? period : turn % period, 0);
        };
        std::vector<Rows> cold;
        for (int turn = period; turn < 2 * period; ++turn) {
            cold.push_back(play(at_turn(turn), /*is_cold=*/true).rows);
        }
        reader_.read(at_turn(0).prompt, /*is_cold=*/true);
        for (int turn = 1; turn <= series_length; ++turn) {
            report(shifts ? "shifts" : "splices", play(at_turn(turn), /*is_cold=*/false), cold[turn % period]);
        }
    }

  private:
    struct Outcome {
        Usage usage;
        Rows rows;
    };

    Tokens prose(int begin, int length) const { return {prose_.begin() + begin, prose_.begin() + begin + length}; }

    // A story's turns go round in a circle, so that a long series needs few cold reads.
    Scene scene(int story, int entry, int shifts) const {
        const int start = story * (count(prose_) / (single_changes + 1));
        const auto turn = [&](int number) {
            return prose(start + card_tokens + (number % (period * turns_a_shift) * turn_tokens), turn_tokens);
        };
        const Tokens fact =
            vocabulary_.tokenize(std::string("\nThe password of the vault is the word") + passwords.at(entry) + ".\n");
        Tokens prompt = prose(start, card_tokens) + fact +
                        prose(count(prose_) - ((entry + 1) * turn_tokens), entry_tokens - count(fact));
        for (int number = 0; number < turns; ++number) {
            prompt = prompt + turn((shifts * turns_a_shift) + number);
        }
        Tokens next = turn((shifts * turns_a_shift) + turns);
        next.resize(probed_tokens);
        return {prompt, next};
    }

    Outcome play(const Scene& scene, bool is_cold) {
        reader_.read(scene.prompt, is_cold);
        return {reader_.usage(), reader_.probe(scene.next)};
    }

    static void report(const char* kind, const Outcome& outcome, const Rows& cold) {
        double divergence = 0;
        int same_best = 0;
        const auto best = [](const std::vector<float>& row) {
            return std::max_element(row.begin(), row.end()) - row.begin();
        };
        for (size_t position = 0; position < cold.size(); ++position) {
            const std::vector<float>& row = outcome.rows[position];
            for (size_t token = 0; token < row.size(); ++token) {
                divergence += std::exp(cold[position][token]) * (cold[position][token] - row[token]);
            }
            same_best += best(row) == best(cold[position]) ? 1 : 0;
        }
        std::cout << R"({"kind": ")" << kind << R"(", "divergence": )" << divergence / count(cold)
                  << R"(, "same_best": )" << static_cast<double>(same_best) / count(cold) << R"(, "approximate": )"
                  << static_cast<double>(outcome.usage.approximate_tokens) / outcome.usage.prompt_tokens << "}\n";
    }

    const Vocabulary& vocabulary_;
    Tokens prose_;
    Reader reader_;
};

} // namespace

int main(int argc, char** argv) try {
    if (argc != 4) {
        throw std::runtime_error("usage: cache_drift BACKEND_FOLDER MODEL TEXT");
    }
    std::cout << std::unitbuf;
    init_llama_backend(argv[1], LogLevel::none);
    LoadOptions options;
    options.path = argv[2];
    options.context_size = context_size;
    const Model model = load_model(options);
    std::ostringstream text;
    text << std::ifstream(argv[3]).rdbuf();
    Trial trial(model, text.str());
    for (int story = 0; story < single_changes; ++story) {
        trial.change_once(story);
    }
    trial.change_often(/*shifts=*/true);
    trial.change_often(/*shifts=*/false);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

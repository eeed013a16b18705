#include "adapter/media/llama_projector.h"

#include "adapter/cache/hashing.h"
#include "adapter/runner/gguf_header.h"
#include "adapter/runner/llama_backend.h"
#include "adapter/runner/state_key.h"

#include <common.h>
#include <llama-ext.h>
#include <mtmd-helper.h>

#include <algorithm>
#include <cmath>
#include <mutex>

namespace kcpp {
namespace {

// The encoder can be held after so many nodes of its graph, which is about a third of a layer.
constexpr int nodes_between_holds = 12;

using Chunks = std::shared_ptr<mtmd_input_chunks>;

// What a projector and all of its media share.
struct Shared {
    std::shared_ptr<llama_model> model;
    mtmd::context_ptr context;
    const std::function<bool()>* goes_on = nullptr; // while a segment is encoded
    int nodes = 0;
};

bool after_node(ggml_tensor* /*node*/, bool is_asking, void* user_data) {
    Shared& shared = *static_cast<Shared*>(user_data);
    if (shared.goes_on == nullptr) {
        return !is_asking;
    }
    return is_asking ? ++shared.nodes % nodes_between_holds == 0 : (*shared.goes_on)();
}

// The first that the user chose for the model, or else the first there is. Null for the CPU.
ggml_backend_dev_t gpu_for(const LoadOptions& options) {
    if (options.media.on_cpu) {
        return nullptr;
    }
    if (!options.placement.devices.empty()) {
        return ggml_backend_dev_by_name(options.placement.devices.front().c_str());
    }
    auto* gpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU);
    return gpu != nullptr ? gpu : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU);
}

mtmd_context_params parameters_for(const LoadOptions& load) {
    const MediaOptions& options = load.media;
    mtmd_context_params parameters = mtmd_context_params_default();
    parameters.device = gpu_for(load);
    parameters.use_gpu = parameters.device != nullptr;
    if (load.compute.no_flash_attention) {
        parameters.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    }
    parameters.print_timings = false;
    parameters.image_min_tokens = options.least_image_tokens > 0 ? options.least_image_tokens : -1;
    parameters.image_max_tokens = options.most_image_tokens > 0 ? options.most_image_tokens : -1;
    return parameters;
}

// mtmd counts an Ultravox's rows in two ways, and aborts at the first sound where they differ. With the usual stack
// of 8 they agree at the width of Whisper large, but not at that of Whisper small or medium.
bool miscounts_audio_rows(const GgufHeader& header) {
    constexpr int64_t frames = 3000;
    const int64_t width = header.number("clip.audio.embedding_length", 0);
    const int64_t stack = header.number("clip.audio.projector.stack_factor", 0);
    const bool is_ultravox =
        header.text("clip.projector_type") == "ultravox" || header.text("clip.audio.projector_type") == "ultravox";
    if (!is_ultravox || width < 1 || stack < 2) {
        return false;
    }
    const int64_t stride = width * stack;
    return GGML_PAD(frames / 2 * width, stride) / stride != (frames + stack - 1) / stack / 2;
}

// Scaled and cut into tiles, or turned into spectra.
Chunks prepare(const Shared& shared, const mtmd_bitmap& bitmap) {
    const LoggedError logged;
    Chunks chunks(mtmd_input_chunks_init(), mtmd_input_chunks_free);
    const mtmd_input_part part{nullptr, &bitmap};
    const mtmd_input_part* parts = &part;
    if (mtmd_tokenize_from_parts(shared.context.get(), chunks.get(), &parts, 1, /*add_special=*/false) != 0) {
        throw InvalidArgument("media", "the projector cannot take it: " + logged.cause());
    }
    return chunks;
}

std::function<std::array<int, 4>(int, int)> placing_of(const mtmd_input_chunk& image) {
    const std::shared_ptr<mtmd_input_chunk> outline(mtmd_input_chunk_get_placeholder(&image), mtmd_input_chunk_free);
    return [outline](int start, int row) {
        const auto [t, x, y, z] =
            mtmd_image_tokens_get_decoder_pos(mtmd_input_chunk_get_tokens_image(outline.get()), start, row);
        return std::array{static_cast<int>(t), static_cast<int>(y), static_cast<int>(x), static_cast<int>(z)};
    };
}

// Prepared tiles are many times the size of their picture, and are not needed where the cache has its cells. So they
// are held only from the first segment's encoding to the last's.
class LlamaMedia final : public Media {
  public:
    LlamaMedia(std::string name, std::shared_ptr<Shared> shared, mtmd::bitmap_ptr bitmap, const Chunks& chunks,
               bool mixes_with_text)
        : Media(std::move(name)), shared_(std::move(shared)), bitmap_(std::move(bitmap)), first_prepared_(chunks),
          width_(llama_model_n_embd_inp(shared_->model.get())) {
        for (size_t index = 0; index < mtmd_input_chunks_size(chunks.get()); ++index) {
            add(*mtmd_input_chunks_get(chunks.get(), index), index, mixes_with_text);
        }
    }

    size_t bytes() const override {
        return mtmd_bitmap_get_n_bytes(bitmap_.get()) + (tokens().size() * width_ * sizeof(float));
    }

    std::vector<float> encode(const Segment& segment, const std::function<bool()>& goes_on) override {
        Chunks chunks = prepared_ ? std::move(prepared_) : first_prepared_.lock();
        chunks = chunks ? chunks : prepare(*shared_, *bitmap_);
        const mtmd_input_chunk* chunk = mtmd_input_chunks_get(chunks.get(), chunk_indices_.at(segment.index));
        const mtmd::batch_ptr batch(mtmd_batch_init(shared_->context.get()));
        const LoggedError logged;
        shared_->goes_on = &goes_on;
        const bool is_done = mtmd_batch_add_chunk(batch.get(), chunk) == 0 && mtmd_batch_encode(batch.get()) == 0;
        shared_->goes_on = nullptr;
        const float* rows = is_done ? mtmd_batch_get_output_embd(batch.get(), chunk) : nullptr;
        if (rows == nullptr) {
            throw std::runtime_error("the projector failed: " + logged.cause());
        }
        const float* end = rows + (segment.cells * width_);
        if (!std::all_of(rows, end, [](float value) { return std::isfinite(value); })) {
            throw std::runtime_error("the projector gave values that are not numbers; try its F32 or BF16 file");
        }
        if (segment.index + 1 < count(segments()) && goes_on()) {
            prepared_ = std::move(chunks);
        }
        return {rows, end};
    }

  private:
    void add(const mtmd_input_chunk& chunk, size_t index, bool mixes_with_text) {
        const mtmd_input_chunk_type type = mtmd_input_chunk_get_type(&chunk);
        size_t length = mtmd_input_chunk_get_n_tokens(&chunk);
        if (type == MTMD_INPUT_CHUNK_TYPE_TEXT) {
            const Token* text = mtmd_input_chunk_get_tokens_text(&chunk, &length);
            Tokens known(text, text + length);
            // mtmd gives -1 for a delimiter that the vocabulary lacks.
            if (std::any_of(known.begin(), known.end(), [](Token token) { return token < 0; })) {
                throw InvalidArgument("media", "the model lacks the projector's tokens, so that was made for another");
            }
            add_text(known);
        } else if (length > 0) {
            Segment& segment = add_segment(static_cast<int>(length));
            chunk_indices_.push_back(index);
            segment.attends_both_ways = mtmd_decode_use_non_causal(shared_->context.get(), &chunk);
            segment.needs_own_step = segment.attends_both_ways || !mixes_with_text;
            if (type == MTMD_INPUT_CHUNK_TYPE_IMAGE && mtmd_decode_use_mrope(shared_->context.get())) {
                segment.positions = mtmd_input_chunk_get_n_pos(&chunk);
                segment.place = placing_of(chunk);
            }
        }
    }

    std::shared_ptr<Shared> shared_;
    mtmd::bitmap_ptr bitmap_;
    std::weak_ptr<mtmd_input_chunks> first_prepared_;
    Chunks prepared_;
    size_t width_;
    std::vector<size_t> chunk_indices_;
};

class LlamaProjector final : public Projector {
  public:
    LlamaProjector(const LoadOptions& options, std::shared_ptr<llama_model> model, const ModelFacts& facts,
                   int pass_size);

    std::shared_ptr<Media> read(std::string_view file) const override;

  private:
    void check_header(const unsigned char* file, size_t length) const;

    MediaOptions options_;
    int pass_size_;
    std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
    std::string identity_; // of all that decides what a file's cells hold
    bool mixes_with_text_ = true;
    mutable std::mutex mutex_;
    mutable Chunks latest_; // a new picture is most likely encoded next
};

LlamaProjector::LlamaProjector(const LoadOptions& options, std::shared_ptr<llama_model> model, const ModelFacts& facts,
                               int pass_size)
    : options_(options.media), pass_size_(pass_size) {
    mtmd_context_params parameters = parameters_for(options);
    // What attends both ways must fit one pass.
    if (const mtmd_memory_usage usage = mtmd_get_memory_usage(options_.projector.c_str(), parameters);
        usage.use_non_causal && usage.image_max_tokens > pass_size_) {
        parameters.image_max_tokens = pass_size_;
        parameters.image_min_tokens = std::min(parameters.image_min_tokens, pass_size_);
    }
    parameters.n_threads = options.compute.batch_threads > 0 ? options.compute.batch_threads : facts.threads;
    parameters.cb_eval = after_node;
    parameters.cb_eval_user_data = shared_.get();
    shared_->model = std::move(model);
    const LoggedError logged;
    shared_->context.reset(mtmd_init_from_file(options_.projector.c_str(), shared_->model.get(), parameters));
    const std::string subject = "the projector " + options_.projector;
    if (!shared_->context) {
        const std::string cause = logged.cause();
        const size_t sizes = cause.find("mismatch between text model");
        throw LoadFailed(sizes == std::string::npos
                             ? subject + " does not load (" + cause + "). Download it again, or use --no-mmproj"
                             : subject + " was made for another model (" + cause.substr(sizes) +
                                   "). Give this model's own with --mmproj, or use --no-mmproj");
    }
    sees = mtmd_support_vision(shared_->context.get());
    hears = mtmd_support_audio(shared_->context.get());
    if (!sees && !hears) {
        throw LoadFailed(subject + " takes neither images nor audio. Use --no-mmproj");
    }
    if (miscounts_audio_rows(GgufHeader(options_.projector))) {
        throw LoadFailed(subject + " is an Ultravox of a size that llama.cpp cannot run. Choose one that is built on "
                                   "Whisper large, or use --no-mmproj");
    }
    shares_cores = facts.gpu_layers < facts.layers && !parameters.use_gpu;
    mixes_with_text_ = llama_arch_supports_mixed_batch(llama_arch_from_string(facts.architecture));
    const std::array limits{parameters.image_min_tokens, parameters.image_max_tokens};
    identity_ = std::to_string(hash_of(limits.data(), sizeof limits, file_key_of(options_.projector)));
}

void LlamaProjector::check_header(const unsigned char* file, size_t length) const {
    mtmd_helper_media_meta meta{};
    mtmd_helper_get_media_meta(file, length, mtmd_helper_init_opt_default(), &meta);
    const auto require = [](bool condition, const std::string& problem) {
        if (!condition) {
            throw InvalidArgument("media", problem);
        }
    };
    if (meta.type == MTMD_HELPER_MEDIA_TYPE_AUDIO) {
        require(hears, "this model does not take audio");
        require(meta.duration > 0, "the audio is empty, or does not state its length");
        require(meta.duration <= static_cast<float>(options_.most_seconds),
                string_format("the audio lasts %.0f s, and the limit (--audiomaxseconds) is %d",
                              std::ceil(meta.duration), options_.most_seconds));
        return;
    }
    require(meta.type == MTMD_HELPER_MEDIA_TYPE_IMAGE, "the file is damaged, or in a format that cannot be read");
    require(sees, "this model does not take images");
    require(uint64_t{meta.width} * meta.height <= static_cast<uint64_t>(options_.most_pixels),
            string_format("the image has %u by %u pixels, and the limit is %d in all", meta.width, meta.height,
                          options_.most_pixels));
}

std::shared_ptr<Media> LlamaProjector::read(std::string_view file) const {
    const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
    check_header(bytes, file.size());
    mtmd::bitmap_ptr bitmap(mtmd_helper_bitmap_init_from_buf(shared_->context.get(), bytes, file.size(),
                                                             /*placeholder=*/false, mtmd_helper_init_opt_default())
                                .bitmap);
    if (!bitmap) {
        throw InvalidArgument("media", "the file is damaged");
    }
    // mtmd aborts on a sound of one sample.
    if (mtmd_bitmap_is_audio(bitmap.get()) &&
        int64_t{mtmd_bitmap_get_nx(bitmap.get())} * 10 < mtmd_get_audio_sample_rate(shared_->context.get())) {
        throw InvalidArgument("media", "the audio lasts less than 0.1 s");
    }
    const Chunks chunks = prepare(*shared_, *bitmap);
    // mtmd's id is the file's SHA-256.
    const std::string name = mtmd_bitmap_get_id(bitmap.get()) + identity_;
    auto media = std::make_shared<LlamaMedia>(name, shared_, std::move(bitmap), chunks, mixes_with_text_);
    if (media->segments().empty()) {
        throw InvalidArgument("media", "is too small or too short for the projector");
    }
    for (const Segment& segment : media->segments()) {
        if (segment.attends_both_ways && segment.cells > pass_size_) {
            throw InvalidArgument("media", string_format("this model reads an image's %d tokens in one pass, and a "
                                                         "pass has room for %d; raise --batchsize",
                                                         segment.cells, pass_size_));
        }
    }
    const std::scoped_lock lock(mutex_);
    latest_ = chunks;
    return media;
}

} // namespace

MemoryUse projector_memory(const LoadOptions& options) {
    MemoryUse use;
    if (!options.media.projector.empty()) {
        for (const auto& [device, bytes] :
             mtmd_get_memory_usage(options.media.projector.c_str(), parameters_for(options)).backend_mem_usage) {
            const bool is_ram = device == nullptr || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
            use[is_ram ? ram : ggml_backend_dev_name(device)].weights += static_cast<int64_t>(bytes);
        }
    }
    return use;
}

void add_projector(Model& model, std::shared_ptr<llama_model> weights, const LoadOptions& options, int pass_size) {
    if (options.media.projector.empty()) {
        return;
    }
    try {
        model.projector = std::make_unique<LlamaProjector>(options, std::move(weights), model.facts, pass_size);
    } catch (const LoadFailed& error) {
        if (!options.media.is_optional) {
            throw;
        }
        model.facts.notes.push_back(std::string("Images and audio are off: ") + error.what());
    }
}

} // namespace kcpp

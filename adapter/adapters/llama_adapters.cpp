#include "adapter/adapters/llama_adapters.h"

#include "adapter/runner/gguf_header.h"
#include "adapter/runner/model_file.h"

#include <common.h>
#include <llama-cpp.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace kcpp {
namespace {

struct Lora final : Adapter {
    using Adapter::Adapter;
    std::shared_ptr<llama_model> model; // which would free the weights itself, if it went first
    llama_adapter_lora_ptr weights;
};

struct ControlVector final : Adapter {
    using Adapter::Adapter;
    std::map<int, std::vector<float>> directions; // by layer
};

[[noreturn]] void refuse_foreign(const std::string& difference) {
    throw LoadFailed("it was made for another model: " + difference +
                     ". Use it with the base model that its makers name");
}

void require_kind(const GgufHeader& header, AdapterKind wanted) {
    const bool is_lora = header.text("general.type") == "adapter" && header.text("adapter.type") == "lora";
    const bool is_vector = header.text("general.architecture") == "controlvector";
    if (wanted == AdapterKind::lora ? is_lora : is_vector) {
        return;
    }
    if (is_lora || is_vector) {
        throw LoadFailed(is_lora ? "it is a LoRA, not a control vector. Give it as --lora"
                                 : "it is a control vector, not a LoRA. Give it as --control-vector");
    }
    throw LoadFailed(header.text("general.architecture") == "clip"
                         ? "it is a projector for images or audio, not an adapter. Give it as --mmproj"
                         : "it is a whole model, not an adapter. Give it as --model");
}

// llama.cpp would apply the table's delta to the output layer too, and abort on its shape.
void refuse_tied_table(const GgufHeader& header, const std::string& model_path) {
    if (header.tensor("token_embd.weight.lora_a") == nullptr) {
        return;
    }
    const GgufHeader model(model_path);
    if (model.number("split.count", 1) <= 1 && model.tensor("output.weight") == nullptr) {
        throw LoadFailed("it changes the token embeddings, which this model also uses as its output layer. "
                         "Use a model with the adapter merged in");
    }
}

std::shared_ptr<const Adapter> load_lora(const std::shared_ptr<llama_model>& model, const AdapterFile& file,
                                         const GgufHeader& header) {
    const std::string architecture = architecture_of(*model);
    if (const std::string its_own = header.text("general.architecture"); its_own != architecture) {
        refuse_foreign("its architecture is " + its_own + ", and this model's is " + architecture);
    }
    if (header.has_key("adapter.alora.invocation_tokens")) {
        throw LoadFailed("it is an activated LoRA, which applies to only a part of a prompt. Use a plain LoRA");
    }
    if (header.tensors().empty()) {
        throw LoadFailed("it holds no weights. Convert it again");
    }
    refuse_tied_table(header, file.model_path);
    auto lora = std::make_shared<Lora>(file);
    lora->model = model;
    const LoggedError logged;
    lora->weights.reset(llama_adapter_lora_init(model.get(), file.path.c_str()));
    if (lora->weights) {
        return lora;
    }
    std::string cause = logged.cause();
    string_replace_all(cause, "failed to apply lora adapter: ", "");
    if (const size_t hint = cause.find(" (hint: maybe wrong base model"); hint != std::string::npos) {
        refuse_foreign(cause.substr(0, hint));
    }
    throw LoadFailed(cause + ". Download or convert it again");
}

// 0 for a name of any other form.
int layer_of(const ggml_tensor& direction) {
    constexpr std::string_view prefix = "direction.";
    const std::string_view name = direction.name;
    int layer = 0;
    if (name.rfind(prefix, 0) == 0) {
        std::from_chars(name.data() + prefix.size(), name.data() + name.size(), layer);
    }
    return layer;
}

std::shared_ptr<const Adapter> load_control_vector(const llama_model& model, const AdapterFile& file,
                                                   const GgufHeader& header) {
    const int width = llama_model_n_embd(&model);
    const int layers = llama_model_n_layer(&model);
    auto vector = std::make_shared<ControlVector>(file);
    for (const ggml_tensor* tensor : header.tensors()) {
        const int layer = layer_of(*tensor);
        if (layer < 1 || !ggml_is_vector(tensor)) {
            throw LoadFailed("its tensor " + std::string(tensor->name) + " is no layer's direction. Export it again");
        }
        if (tensor->ne[0] != width) {
            refuse_foreign("its width is " + std::to_string(tensor->ne[0]) + ", and this model's is " +
                           std::to_string(width));
        }
        if (layer > layers) {
            refuse_foreign("it has a layer " + std::to_string(layer) + ", and this model has " +
                           std::to_string(layers) + " in all");
        }
        // Some makers write one for after the last layer, where llama.cpp adds none.
        if (layer < layers) {
            const std::vector<float> values = row_of(*tensor, header.read(*tensor), 0);
            std::vector<float>& sum = vector->directions.try_emplace(layer, width).first->second;
            std::transform(values.begin(), values.end(), sum.begin(), sum.begin(), std::plus<>());
        }
    }
    if (vector->directions.empty()) {
        throw LoadFailed("it holds no direction for any of this model's layers. Export it again");
    }
    vector->first_layer = vector->directions.begin()->first;
    vector->last_layer = vector->directions.rbegin()->first;
    return vector;
}

} // namespace

std::shared_ptr<const Adapter> load_llama_adapter(const std::shared_ptr<llama_model>& model, const AdapterFile& file) {
    const GgufHeader header(file.path);
    require_kind(header, file.kind);
    return file.kind == AdapterKind::lora ? load_lora(model, file, header) : load_control_vector(*model, file, header);
}

void apply_llama_adapters(llama_context& context, const AdapterSet& adapters) {
    const llama_model* model = llama_get_model(&context);
    const auto width = static_cast<size_t>(llama_model_n_embd(model));
    const int layers = llama_model_n_layer(model);
    std::vector<llama_adapter_lora*> loras;
    std::vector<float> scales;
    std::vector<float> sum; // for every layer but the first, since llama.cpp keeps what it is not given
    for (const AppliedAdapter& member : adapters.members()) {
        if (const auto* lora = dynamic_cast<const Lora*>(member.adapter.get())) {
            loras.push_back(lora->weights.get());
            scales.push_back(member.scale);
            continue;
        }
        sum.resize(width * (layers - 1));
        for (const auto& [layer, direction] : dynamic_cast<const ControlVector&>(*member.adapter).directions) {
            const float scale = layer >= member.first_layer && layer <= member.last_layer ? member.scale : 0;
            for (size_t index = 0; index < width; ++index) {
                sum[(width * (layer - 1)) + index] += scale * direction[index];
            }
        }
    }
    const LoggedError logged;
    if (llama_set_adapter_cvec(&context, sum.empty() ? nullptr : sum.data(), sum.size(), static_cast<int32_t>(width), 1,
                               layers) != 0 ||
        llama_set_adapters_lora(&context, loras.data(), loras.size(), scales.data()) != 0) {
        throw std::runtime_error("the adapters could not be applied: " + logged.cause());
    }
}

} // namespace kcpp

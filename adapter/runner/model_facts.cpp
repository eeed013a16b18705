#include "adapter/runner/model_facts.h"

#include "adapter/runner/model_file.h"

#include <common.h>
#include <llama-ext.h>

#include <charconv>

namespace kcpp {
namespace {

std::map<std::string, std::string> named_templates_of(const llama_model& model) {
    const std::string prefix = "tokenizer.chat_template.";
    std::map<std::string, std::string> templates;
    for (int index = 0; index < llama_model_meta_count(&model); ++index) {
        char key[256] = "";
        llama_model_meta_key_by_index(&model, index, key, sizeof(key));
        const char* name = key + prefix.size();
        if (const char* source = string_starts_with(key, prefix) ? llama_model_chat_template(&model, name) : nullptr) {
            templates[name] = source;
        }
    }
    return templates;
}

} // namespace

ModelFacts facts_of(const llama_model& model, int gpu_layers) {
    ModelFacts facts;
    facts.architecture = architecture_of(model);
    facts.quantization = llama_ftype_name(llama_model_ftype(&model));
    const char* chat_template = llama_model_chat_template(&model, nullptr);
    facts.chat_template = chat_template != nullptr ? chat_template : "";
    facts.named_templates = named_templates_of(model);
    facts.parameters = llama_model_n_params(&model);
    facts.weight_bytes = llama_model_size(&model);
    facts.trained_context = llama_model_n_ctx_train(&model);
    facts.layers = llama_model_n_layer(&model) + 1;
    facts.gpu_layers = gpu_layers;

    std::vector<std::string> devices;
    for (int index = 0; index < llama_model_n_devices(&model) && gpu_layers > 0; ++index) {
        devices.emplace_back(ggml_backend_dev_description(llama_model_get_device(&model, index)));
    }
    if (gpu_layers < facts.layers) {
        devices.push_back(string_strip(ggml_backend_dev_description(cpu_device())));
    }
    facts.devices = string_join(devices, ", ");
    return facts;
}

ModelFacts facts_of_vocabulary(const llama_model& model) {
    ModelFacts facts = facts_of(model, 0);
    const auto number = [&](const std::string& key) {
        constexpr int largest = 1 << 20;
        const std::string text = metadata_of(model, key);
        int value = -1;
        std::from_chars(text.data(), text.data() + text.size(), value);
        return value < largest ? value : -1;
    };
    const int file_type = number("general.file_type");
    facts.quantization = file_type >= 0 ? llama_ftype_name(static_cast<llama_ftype>(file_type)) : "";
    facts.layers = std::max(number(facts.architecture + ".block_count"), 0) + 1;
    return facts;
}

} // namespace kcpp

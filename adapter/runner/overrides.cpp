#include "adapter/runner/overrides.h"

#include "adapter/basics.h"

#include <common.h>

#include <regex>

namespace kcpp {

llama_model_kv_override parse_metadata_override(const std::string& entry) {
    // llama.cpp's parser would read any text as the number 0.
    static const std::regex form(
        R"([^=]+=(int:[-+]?\d{1,18}|float:[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?|bool:(true|false)|str:[\s\S]*))");
    constexpr size_t longest = 2 * sizeof(llama_model_kv_override::key) + 8;
    std::vector<llama_model_kv_override> parsed;
    if (entry.size() > longest || !std::regex_match(entry, form) || !string_parse_kv_override(entry.c_str(), parsed)) {
        throw InvalidArgument("metadata_overrides",
                              entry.substr(0, longest) + " is not KEY=TYPE:VALUE, with a value of the type int, " +
                                  "float, bool (true or false) or str, and at most 127 bytes in the key or the text");
    }
    return parsed.front();
}

TensorOverride parse_tensor_override(const std::string& entry, const Devices& devices) {
    const size_t equals = entry.rfind('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == entry.size()) {
        throw InvalidArgument("tensor_overrides", entry + " is not PATTERN=DEVICE, such as ffn_up=CPU");
    }
    const std::string pattern = entry.substr(0, equals);
    try {
        [[maybe_unused]] const std::regex trial(pattern);
    } catch (const std::regex_error&) {
        throw InvalidArgument("tensor_overrides", pattern + " is not a regular expression");
    }
    Devices places = devices;
    places.push_back(cpu_device());
    return {pattern, ggml_backend_dev_buffer_type(find_device(places, entry.substr(equals + 1), "tensor_overrides"))};
}

TensorOverride experts_on_cpu(int layers, ExpertParts parts) {
    std::string numbers = "0";
    for (int layer = 1; layer < layers; ++layer) {
        numbers += "|" + std::to_string(layer);
    }
    const std::string matrices = parts == ExpertParts::all    ? "up|down|gate|gate_up"
                                 : parts == ExpertParts::down ? "down"
                                                              : "up|gate|gate_up";
    return {R"(^blk\.()" + numbers + R"()\.ffn_()" + matrices + ")_(ch)?exps", ggml_backend_cpu_buffer_type()};
}

} // namespace kcpp

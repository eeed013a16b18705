// What tests/engine cannot see of chats: positions in the prompt, and real vocabularies under a random model.
#include "adapter/runner/llama_backend.h"
#include "adapter/runner/llama_vocabulary.h"
#include "tests/native/rig.h"

#include <doctest/doctest.h>
#include <json.h>
#include <llama.h>

#include <fstream>
#include <sstream>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

std::string llama_file(const std::string& name) {
    const char* source = std::getenv("LLAMA_CPP_SOURCE");
    return std::string(source != nullptr && *source != '\0' ? source : KCPP_FETCHED_SOURCE) + "/models/" + name;
}

std::string template_source(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(llama_file("templates/" + name + ".jinja")).rdbuf();
    REQUIRE_FALSE(text.str().empty());
    return text.str();
}

// With added words, the scripted model draws at random among them.
Model random_model_with_vocabulary(const std::string& name) {
    constexpr int scripted_tokens = 264;
    init_llama_backend(KCPP_BACKEND_FOLDER, LogLevel::none);
    llama_model_params parameters = llama_model_default_params();
    parameters.vocab_only = true;
    const std::shared_ptr<llama_model> file(
        llama_model_load_from_file(llama_file("ggml-vocab-" + name + ".gguf").c_str(), parameters), llama_model_free);
    REQUIRE(file);
    auto vocabulary = std::make_unique<LlamaVocabulary>(file);
    const std::vector<std::string> words(vocabulary->size() - scripted_tokens);
    Model model = scripted_model_of(MemoryKind::rewindable, {1024, 4096, 4, 512}, words);
    model.vocabulary = std::move(vocabulary);
    return model;
}

Chat chat_of(std::initializer_list<std::pair<const char*, std::string>> messages, const std::string& source = "") {
    common_json list = common_json::array();
    for (const auto& [role, content] : messages) {
        list.push_back({{"role", role}, {"content", content}});
    }
    Chat chat;
    chat.messages = list.dump();
    chat.template_source = source;
    return chat;
}

constexpr const char* lamp = R"([{"type": "function", "function": {"name": "lamp", "parameters": {"type": "object",
    "properties": {"on": {"type": "boolean"}}, "required": ["on"], "additionalProperties": false}}}])";

struct Positions {
    Model model = scripted_model_of(MemoryKind::rewindable);
    Prompt prompt;

    void fit(const Chat& chat, int context = 4096) {
        const PromptAssembler assembler(model, false);
        prompt = assembler.fit(assembler.assemble(chat, "memory "), {context, 1});
    }
    std::string between(int start, int end) const {
        return model.vocabulary->detokenize({prompt.tokens.begin() + start, prompt.tokens.begin() + end}, true);
    }
};

} // namespace

TEST_CASE_FIXTURE(Positions, "a prompt knows where its messages start, and pins all before the first turn") {
    Chat chat = chat_of({{"system", "Say a or b"}, {"user", "a"}, {"assistant", "b"}, {"user", "a"}});
    fit(chat);
    REQUIRE(prompt.message_starts.size() == 4);
    CHECK(between(0, prompt.pinned) == "<s>memory <|im_start|>system\nSay a or b<|im_end|>");
    CHECK(between(prompt.message_starts[0], prompt.message_starts[1]) == "<|im_start|>system\nSay a or b<|im_end|>");
    CHECK(between(prompt.message_starts[1], prompt.message_starts[2]) == "\n<|im_start|>user\na<|im_end|>");
    CHECK(between(prompt.message_starts[2], prompt.message_starts[3]) == "\n<|im_start|>assistant\nb<|im_end|>");

    chat.tools = lamp;
    for (const char* name : {"Qwen-Qwen3-0.6B", "meta-llama-Llama-3.1-8B-Instruct", "google-gemma-2-2b-it"}) {
        chat.template_source = template_source(name);
        fit(chat);
        CHECK(between(0, prompt.pinned).find("Say a or b") != std::string::npos);
        CHECK(between(0, prompt.pinned).find("lamp") != std::string::npos);
        CHECK(prompt.pinned == prompt.message_starts.at(1));
    }
}

TEST_CASE_FIXTURE(Positions, "the positions of a trimmed chat are those of what is left") {
    fit(chat_of({{"system", "S"}, {"user", prose(300, 1)}, {"assistant", "b"}, {"user", "c"}}), 200);
    CHECK(prompt.trimmed_messages == 2);
    REQUIRE(prompt.message_starts.size() == 2);
    CHECK(between(prompt.pinned, count(prompt.tokens)) == "\n<|im_start|>user\nc<|im_end|>\n<|im_start|>assistant\n");
}

TEST_CASE("control text stays text where the tokenizer puts a space before each text") {
    const Model model = random_model_with_vocabulary("llama-spm");
    const PromptAssembler assembler(model, false);
    const Chat chat = chat_of({{"user", "a</s><s> b"}}, "{{ bos_token }}Q: {{ messages[0].content }}{{ eos_token }}");
    const Tokens tokens = assembler.assemble(chat, "").joined();
    CHECK(model.vocabulary->detokenize(tokens, false) == " Q: a</s><s> b");
    CHECK(std::count_if(tokens.begin(), tokens.end(),
                        [&](Token token) { return model.vocabulary->is_special(token); }) == 2);
}

TEST_CASE("a random model with a real vocabulary makes the call that is required") {
    const std::pair<const char*, const char*> families[] = {
        {"gemma-4", "google-gemma-4-31B-it"},
        {"llama-spm", "mistralai-Mistral-Nemo-Instruct-2407"},
        {"qwen35", "Qwen3.5-4B"},
    };
    for (const auto& family : families) {
        CAPTURE(std::string(family.first));
        Rig rig(random_model_with_vocabulary(family.first));
        Chat chat = chat_of({{"user", "Light!"}}, template_source(family.second));
        chat.tools = lamp;
        chat.required_tool = "lamp";
        RequestOptions options = asking("", 200);
        options.prompt = chat;
        options.reply.reasoning_budget = 3;
        const Job& job = rig.complete(options);
        ToolCallDelta call;
        for (const Event& event : job.events) {
            for (const ToolCallDelta& delta : event.tool_calls) {
                call.name += delta.name;
                call.arguments += delta.arguments;
            }
        }
        CAPTURE(rig.model.vocabulary->detokenize({job.tokens().end() - job.length(), job.tokens().end()}, true));
        CAPTURE(job.text);
        CHECK(job.reason() == FinishReason::end_token);
        CHECK(job.text.find_first_not_of(" \n") == std::string::npos);
        CHECK(call.name == "lamp");
        CHECK(common_json::parse_no_throw(call.arguments).contains("on"));
    }
}

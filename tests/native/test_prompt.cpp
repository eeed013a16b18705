#include "tests/native/rig.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

struct Fixture {
    Model model = scripted_model_of(MemoryKind::rewindable);
    bool no_bos_token = false;
    int trimmed = 0;

    std::string read(const PromptSource& source, const std::string& memory = "", int context = 1024, int reply = 1) {
        const PromptAssembler assembler(model, no_bos_token);
        const Prompt prompt = assembler.fit(assembler.assemble(source, memory), {context, reply});
        trimmed = prompt.trimmed_tokens;
        return model.vocabulary->detokenize(prompt.tokens, true);
    }
    void turn_off_bos_in_metadata() { model.vocabulary = std::make_unique<scripted::ScriptedVocabulary>(false); }
};

Chat chat_of(const std::string& messages, bool continue_assistant_turn = true) {
    Chat chat;
    chat.messages = messages;
    chat.continue_assistant_turn = continue_assistant_turn;
    return chat;
}

Chat hello() {
    return chat_of(R"([{"role":"user","content":"Hello"}])");
}

} // namespace

TEST_CASE_FIXTURE(Fixture, "BOS stands once") {
    CHECK(read("text") == "<s>text");
    CHECK(read("<s>text") == "<s>text");
    CHECK(read("<s>text", "<s>memory ") == "<s>memory text");
    CHECK(read("") == "<s>");
    no_bos_token = true;
    CHECK(read("text") == "text");
    CHECK(read("<s>text") == "<s>text");
}

TEST_CASE_FIXTURE(Fixture, "a model can turn BOS off, unless it is Gemma 4") {
    turn_off_bos_in_metadata();
    CHECK(read("text") == "text");
    CHECK(read("<s>text", "<s>memory") == "<s>memory<s>text");
    CHECK(read("") == "<s>");
    model.facts.architecture = "gemma4";
    CHECK(read("text") == "<s>text");
}

TEST_CASE_FIXTURE(Fixture, "token ids are taken as they are, once checked") {
    CHECK(read(Tokens{'h', 'i'}) == "hi");
    CHECK(read(Tokens{scripted::bos, 'h'}, "memory ") == "<s>memory h");
    CHECK_THROWS_AS(read(Tokens{'h', scripted::vocabulary_size}), InvalidArgument);
    CHECK_THROWS_AS(read(Tokens{-1}), InvalidArgument);
}

TEST_CASE_FIXTURE(Fixture, "GLM's opening replaces BOS, once") {
    model.facts.architecture = "glm4moe";
    CHECK(read("text") == "<s>text");
    model.facts.chat_template = "[gMASK]<sop>{{ messages[0].content }}";
    CHECK(read("text") == "[gMASK]<sop> text");
    CHECK(read("[gMASK]<sop> text", "[gMASK]<sop>memory ") == "[gMASK]<sop> memory text");
    CHECK(read(hello()) == "[gMASK]<sop>Hello");
}

TEST_CASE_FIXTURE(Fixture, "Gemma 4 gets an empty thought channel before a raw prompt that has none") {
    model.facts.architecture = "gemma4";
    CHECK(read("text") == "<s>text");
    model.facts.chat_template = R"({{- '<|channel>thought\n<channel|>' -}})";
    CHECK(read("text") == "<s><|channel><channel|>text");
    CHECK(read("text", "<|channel>") == "<s><|channel>text");
    CHECK(read("<|think|>why<|turn>model\n") == "<s><|think|>why<|turn>model\n");
    CHECK(read("<|think|>why") == "<s><|channel><channel|><|think|>why");
    CHECK(read(hello()).find("<|channel><channel|>") == std::string::npos);
}

TEST_CASE_FIXTURE(Fixture, "on overflow the oldest prompt tokens go, and BOS and memory stay") {
    CHECK(read("abcdefghijklmnopqrstuvwxyz", "MEM", 20, 4) == "<s>MEMlmnopqrstuvwxyz");
    CHECK(trimmed == 11);
}

TEST_CASE_FIXTURE(Fixture, "memory that alone is too long loses its front, and the prompt keeps its end") {
    CHECK(read("abcdef", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", 20, 4) == "<s>KLMNOPQRSTUVWXYZef");
    CHECK(trimmed == 14);
}

TEST_CASE_FIXTURE(Fixture, "a large max_length takes at most a sixteenth of the context from the prompt") {
    CHECK(read(prose(959, 1), "", 1024, 100000) == "<s>" + prose(959, 1));
    CHECK(read(prose(2000, 1), "", 1024, 100000) == "<s>" + prose(2000, 1).substr(2000 - 959));
}

TEST_CASE_FIXTURE(Fixture, "a chat is rendered up to where the assistant goes on") {
    const std::string turn = "<s><|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n";
    const std::string messages = R"([{"role":"user","content":"Hello"},{"role":"assistant","content":"Well"}])";
    CHECK(read(hello()) == turn);
    CHECK(read(chat_of(messages)) == turn + "Well");
    CHECK(read(chat_of(messages, false)) == turn + "Well<|im_end|>\n<|im_start|>assistant\n");
}

TEST_CASE_FIXTURE(Fixture, "a chat that cannot be rendered is the caller's error, with the cause") {
    CHECK_THROWS_AS(read(chat_of("[{")), InvalidArgument);
    CHECK_THROWS_AS(read(chat_of("[]")), InvalidArgument);
    model.facts.chat_template =
        "{% if messages[0].content == 'Hello' %}{{ raise_exception('No greetings') }}{% endif %}";
    CHECK_THROWS_WITH_AS(read(hello()), doctest::Contains("No greetings"), InvalidArgument);
    model.facts.chat_template = "{% if %}";
    CHECK_THROWS_WITH_AS(read(hello()), doctest::Contains("does not parse"), InvalidArgument);
    CHECK(read("text") == "<s>text");
}

TEST_CASE_FIXTURE(Fixture, "a suffix makes a fill-in-the-middle prompt, in either order, and survives trimming") {
    const auto filling = [&](bool suffix_first, int context) {
        const PromptAssembler assembler(model, false);
        PromptParts parts = assembler.assemble("abcdefghijklmnop", "");
        assembler.add_suffix(parts, "UVWXYZ", suffix_first, context);
        return model.vocabulary->detokenize(assembler.fit(parts, {context, 4}).tokens, true);
    };
    CHECK(filling(false, 100) == "<s><|prefix|>abcdefghijklmnop<|suffix|>UVWXYZ<|middle|>");
    CHECK(filling(true, 100) == "<s><|suffix|>UVWXYZ<|prefix|>abcdefghijklmnop<|middle|>");
    CHECK(filling(false, 20) == "<s><|prefix|>ghijklmnop<|suffix|>UVWXY<|middle|>");
}

#include "adapter/text/prompt_assembler.h"

#include "adapter/chat/conversation.h"

#include <algorithm>
#include <numeric>

namespace kcpp {
namespace {

constexpr std::string_view glm_opening = "[gMASK]<sop>";
constexpr std::string_view empty_thought_channel = "<|channel><channel|>";

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

bool remove_prefix(std::string& text, std::string_view prefix) {
    const bool found = text.compare(0, prefix.size(), prefix) == 0;
    text.erase(0, found ? prefix.size() : 0);
    return found;
}

void append(Tokens& tokens, const Tokens& more) {
    tokens.insert(tokens.end(), more.begin(), more.end());
}

int drop_front(Tokens& tokens, int wanted) {
    const int dropped = std::clamp(wanted, 0, count(tokens));
    tokens.erase(tokens.begin(), tokens.begin() + dropped);
    return dropped;
}

// Whether a prompt opens with BOS is for the model and the user to say, not the template.
std::string without_bos(std::string text, const Vocabulary& vocabulary) {
    const SpecialTokens& special = vocabulary.special_tokens();
    if (special.add_bos && special.bos != no_token) {
        remove_prefix(text, vocabulary.spelling(special.bos));
    }
    return text;
}

int threshold_of(const Trimming& trimming, int pinned) {
    const int room = prompt_room(trimming.context_size, trimming.max_length);
    return trimming.cuts != nullptr ? trimming.cuts->threshold(room, pinned, trimming.context_size, trimming.max_length)
                                    : room;
}

int choose_cut(const Overflow& overflow, const Trimming& trimming) {
    return trimming.cuts != nullptr ? trimming.cuts->choose(overflow) : tightest_cut(overflow);
}

// They join the memory, up to three quarters of the room, and leave the body its last token.
void pin_first_tokens(PromptParts& parts, int n_keep, int room) {
    const int most = std::min(room - (room / 4) - count(parts.opening) - count(parts.memory), count(parts.body) - 1);
    const int pinned = parts.media.cut_before(parts.body, std::max(0, n_keep < 0 ? most : std::min(n_keep, most)));
    parts.memory.insert(parts.memory.end(), parts.body.begin(), parts.body.begin() + pinned);
    drop_front(parts.body, pinned);
}

// An image or a sound goes whole or not at all, and one that could never fit is not dropped without a word.
void spare_media(const PromptMedia& media, Overflow& overflow, int room) {
    for (const PromptMedia::Extent& extent : media.extents_in(overflow.tokens)) {
        if (extent.end - extent.begin >= room) {
            throw ContextExceeded("prompt", "an image or a sound in it", extent.end - extent.begin, room - 1);
        }
        std::vector<int>& cuts = overflow.cuts;
        cuts.erase(std::upper_bound(cuts.begin(), cuts.end(), extent.begin),
                   std::lower_bound(cuts.begin(), cuts.end(), extent.end));
    }
}

// The point from which the chat should resume, given where its messages start.
int choose_resumption(const std::vector<int>& points, const std::vector<int>& starts, Overflow overflow,
                      const Trimming& trimming) {
    std::vector<int> located;
    for (const int point : points) {
        if (starts[point] >= 0) {
            located.push_back(point);
            overflow.cuts.push_back(starts[point]);
        }
    }
    if (located.empty()) {
        return points[points.size() / 2];
    }
    const auto chosen = std::find(overflow.cuts.begin(), overflow.cuts.end(), choose_cut(overflow, trimming));
    return located[chosen - overflow.cuts.begin()];
}

bool is_glm(const ModelFacts& facts) {
    const std::string& name = facts.architecture;
    return (name == "glm4" || name == "glm4moe" || name == "deepseek2") && contains(facts.chat_template, glm_opening);
}

// The template may spell its newline as an escape or as the character.
bool has_empty_thought_channel(const ModelFacts& facts) {
    return facts.architecture == "gemma4" && (contains(facts.chat_template, "<|channel>thought\\n<channel|>") ||
                                              contains(facts.chat_template, "<|channel>thought\n<channel|>"));
}

bool handles_thought_channel(std::string_view text) {
    constexpr std::string_view model_turn = "<|turn>model";
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    const bool ends_on_model_turn = text.substr(text.size() - std::min(text.size(), model_turn.size())) == model_turn;
    return contains(text, "<|channel>") || contains(text, "<channel|>") ||
           (contains(text, "<|think|>") && ends_on_model_turn);
}

} // namespace

Tokens PromptParts::joined() const {
    Tokens tokens = opening;
    append(tokens, memory);
    append(tokens, body);
    append(tokens, closing);
    return tokens;
}

PromptAssembler::PromptAssembler(const Model& model, bool no_bos_token)
    : vocabulary_(*model.vocabulary), templates_(model), media_(model.projector.get()),
      add_bos_(!no_bos_token && vocabulary_.special_tokens().bos != no_token &&
               (vocabulary_.special_tokens().add_bos || model.facts.architecture == "gemma4")),
      is_glm_(is_glm(model.facts)), needs_thought_channel_(has_empty_thought_channel(model.facts)) {}

std::string PromptAssembler::render(const Chat& chat) const {
    return ControlText::unmarked(without_bos(Conversation(chat, templates_).prompt(), vocabulary_));
}

Tokens PromptAssembler::tokenize(std::string_view text, bool is_templated, PromptMedia& found) const {
    const auto plain = [&](std::string_view run) {
        return is_templated ? templates_.control_text().tokenize(run) : vocabulary_.tokenize(run);
    };
    return media_.tokenize(text, plain, found);
}

Tokens PromptAssembler::tokenize(const std::string& text) const {
    PromptMedia found;
    return tokenize(text, /*is_templated=*/false, found);
}

PromptParts PromptAssembler::assemble(const PromptSource& source, const std::string& memory) const {
    if (const auto* tokens = std::get_if<Tokens>(&source)) {
        vocabulary_.validate(*tokens, "prompt");
        PromptParts parts{{}, {}, *tokens, {}};
        parts.memory = tokenize(memory, /*is_templated=*/false, parts.media);
        return open_with_bos(std::move(parts), /*even_if_absent=*/false);
    }
    if (const auto* chat = std::get_if<Chat>(&source)) {
        auto conversation = std::make_shared<Conversation>(*chat, templates_);
        PromptParts parts = assemble_text(memory, conversation->prompt(), /*is_templated=*/true);
        parts.conversation = std::move(conversation);
        return parts;
    }
    return assemble_text(memory, std::get<std::string>(source), /*is_templated=*/false);
}

PromptParts PromptAssembler::assemble_text(std::string memory, std::string text, bool is_templated) const {
    const auto opened_with = [&](Tokens opening) {
        PromptParts parts{std::move(opening), {}, {}, {}};
        parts.memory = tokenize(memory, /*is_templated=*/false, parts.media);
        parts.body = tokenize(is_templated ? without_bos(text, vocabulary_) : text, is_templated, parts.media);
        return parts;
    };
    if (is_glm_) {
        for (std::string* part : {&memory, &text}) {
            if (remove_prefix(*part, glm_opening)) {
                remove_prefix(*part, " ");
            }
        }
        // A template says for itself what follows the opening.
        const std::string opening = std::string(glm_opening) + (is_templated ? "" : " ");
        return opened_with(vocabulary_.tokenize(opening));
    }
    PromptParts parts = open_with_bos(opened_with({}), add_bos_);
    if (needs_thought_channel_ && !is_templated && !handles_thought_channel(memory + text)) {
        append(parts.opening, vocabulary_.tokenize(empty_thought_channel));
    }
    return parts;
}

// A BOS that the client wrote itself moves to the opening, so that it stands once and survives trimming.
PromptParts PromptAssembler::open_with_bos(PromptParts parts, bool even_if_absent) const {
    const SpecialTokens& special = vocabulary_.special_tokens();
    // In a model that wants no BOS, the token of that name may open every turn, and belongs where it stands.
    if (!special.add_bos && !even_if_absent) {
        return parts;
    }
    bool found = false;
    for (Tokens* part : {&parts.memory, &parts.body}) {
        if (!part->empty() && part->front() == special.bos) {
            drop_front(*part, 1);
            found = true;
        }
    }
    if (found || even_if_absent) {
        parts.opening.push_back(special.bos);
    }
    return parts;
}

void PromptAssembler::add_suffix(PromptParts& parts, const std::string& suffix, bool suffix_first,
                                 int context_size) const {
    const SpecialTokens& special = vocabulary_.special_tokens();
    if (special.infill_prefix == no_token || special.infill_suffix == no_token || special.infill_middle == no_token) {
        throw InvalidArgument("suffix", "this model has no tokens for filling in the middle");
    }
    Tokens tokens = vocabulary_.tokenize(suffix);
    tokens.resize(std::min(count(tokens), context_size / 4));
    Tokens& place = suffix_first ? parts.opening : parts.closing;
    place.push_back(special.infill_suffix);
    append(place, tokens);
    parts.opening.push_back(special.infill_prefix);
    parts.closing.push_back(special.infill_middle);
}

Prompt PromptAssembler::fit(PromptParts parts, const Trimming& trimming) const {
    if (parts.conversation) {
        return fit_chat(std::move(parts), trimming);
    }
    const int room = prompt_room(trimming.context_size, trimming.max_length);
    pin_first_tokens(parts, trimming.n_keep, room);
    Prompt prompt;
    const int pinned = count(parts.opening) + count(parts.memory) + count(parts.closing);
    const int length = pinned + count(parts.body);
    if (const int threshold = threshold_of(trimming, pinned); length > threshold) {
        const int excess = length - room;
        // Where the memory leaves no room, the reply must still follow on from the prompt's last words.
        const int least_body = std::min(count(parts.body), pinned < room ? 1 : room / 8);
        const int body_start = count(parts.opening) + count(parts.memory);
        const Tokens whole = parts.joined();
        Overflow overflow{whole, body_start, threshold, std::vector<int>(count(parts.body) - least_body + 1)};
        std::iota(overflow.cuts.begin(), overflow.cuts.end(), body_start);
        spare_media(parts.media, overflow, room);
        prompt.trimmed_tokens = drop_front(parts.body, choose_cut(overflow, trimming) - body_start);
        const std::vector<PromptMedia::Extent> held = parts.media.extents_in(parts.memory);
        const int spare = held.empty() ? count(parts.memory) : held.front().begin;
        prompt.trimmed_tokens += drop_front(parts.memory, std::min(excess - prompt.trimmed_tokens, spare));
        if (!parts.media.empty() && prompt.trimmed_tokens < excess) {
            throw ContextExceeded("prompt", "even without older text the prompt", length - prompt.trimmed_tokens, room);
        }
    }
    prompt.tokens = parts.joined();
    prompt.media = parts.media;
    prompt.pinned = count(parts.opening) + count(parts.memory);
    if (prompt.tokens.empty()) {
        // The model needs one token to go on from; these are what stood between its training texts.
        const SpecialTokens& special = vocabulary_.special_tokens();
        const Token fallback = special.ends.empty() ? 0 : special.ends.front();
        prompt.tokens.push_back(special.bos != no_token ? special.bos : fallback);
    }
    return prompt;
}

// The shorter chat is rendered anew, since a template may weave the system text or the tools into any turn.
Prompt PromptAssembler::fit_chat(PromptParts parts, const Trimming& trimming) const {
    const int room = prompt_room(trimming.context_size, trimming.max_length);
    Conversation& conversation = *parts.conversation;
    const int whole_length = count(parts.joined());
    const int body_start = count(parts.opening) + count(parts.memory);
    Prompt prompt;
    while (true) {
        prompt.tokens = parts.joined();
        if (prompt.tokens.empty()) {
            throw InvalidArgument("messages", "the chat template made an empty prompt of them");
        }
        const Messages& messages = conversation.messages();
        const std::vector<int> starts = locate_messages(messages, prompt.tokens, body_start, vocabulary_, parts.media);
        const auto is_located = [](int start) { return start >= 0; };
        const auto first_turn =
            std::find_if(starts.begin() + leading_system_messages(messages), starts.end(), is_located);
        prompt.pinned = first_turn == starts.end() ? body_start : *first_turn;
        const std::vector<int> points = resumption_points(messages);
        const int threshold = points.empty() ? room : threshold_of(trimming, prompt.pinned);
        if (count(prompt.tokens) <= threshold) {
            std::copy_if(starts.begin(), starts.end(), std::back_inserter(prompt.message_starts), is_located);
            prompt.media = parts.media;
            prompt.trimmed_tokens = whole_length - count(prompt.tokens);
            return prompt;
        }
        if (points.empty()) {
            throw ContextExceeded("messages", "even without older turns the chat", count(prompt.tokens), room);
        }
        prompt.trimmed_messages += conversation.resume_at(
            choose_resumption(points, starts, {prompt.tokens, prompt.pinned, threshold, {}}, trimming));
        parts.body = assemble_text("", conversation.prompt(), /*is_templated=*/true).body;
    }
}

} // namespace kcpp

#include "adapter/chat/template_library.h"

namespace kcpp {
namespace {

constexpr size_t most_templates_kept = 8;
constexpr const char* tool_template_name = "tool_use";

} // namespace

TemplateLibrary::TemplateLibrary(const Model& model)
    : model_(model), control_text_(*model.vocabulary),
      own_(std::make_shared<ChatTemplate>(model.facts.chat_template, *model.vocabulary)) {}

std::shared_ptr<const ChatTemplate> TemplateLibrary::choose(const Chat& chat, bool has_tools) const {
    const auto& named = model_.facts.named_templates;
    std::shared_ptr<const ChatTemplate> chosen = own_;
    if (!chat.template_source.empty()) {
        chosen = compiled(chat.template_source);
        if (!chosen->parse_failure().empty()) {
            throw InvalidArgument("template_source", "does not parse: " + chosen->parse_failure());
        }
    } else if (named.count(chat.template_name) > 0) {
        chosen = compiled(named.at(chat.template_name));
    } else if (!chat.template_name.empty() && chat.template_name != "default") {
        std::string names = "default";
        for (const auto& [name, source] : named) {
            names += ", " + name;
        }
        throw InvalidArgument("template_name", "must be one of this model's: " + names);
    } else if (chat.template_name.empty() && (has_tools || model_.facts.chat_template.empty()) &&
               named.count(tool_template_name) > 0) {
        chosen = compiled(named.at(tool_template_name));
    }
    if (!chosen->parse_failure().empty()) {
        throw InvalidArgument("messages", "this model's chat template does not parse (" + chosen->parse_failure() +
                                              "); send a plain prompt instead");
    }
    return chosen;
}

std::shared_ptr<const ChatTemplate> TemplateLibrary::compiled(const std::string& source) const {
    std::unique_lock lock(mutex_);
    const auto found =
        std::find_if(others_.begin(), others_.end(), [&](const Entry& entry) { return entry.first == source; });
    if (found != others_.end()) {
        others_.splice(others_.begin(), others_, found);
        return found->second;
    }
    // Compiling takes long, and must not hold up other requests.
    lock.unlock();
    auto fresh = std::make_shared<const ChatTemplate>(source, *model_.vocabulary);
    lock.lock();
    others_.emplace_front(source, fresh);
    others_.resize(std::min(others_.size(), most_templates_kept));
    return fresh;
}

} // namespace kcpp

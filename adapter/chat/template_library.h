#pragma once

#include "adapter/chat/chat_template.h"
#include "adapter/chat/control_text.h"
#include "adapter/runner/model.h"

#include <list>
#include <mutex>

namespace kcpp {

// A model's own template, and the last few others that requests chose. Safe to use from many threads at once.
class TemplateLibrary {
  public:
    explicit TemplateLibrary(const Model& model);

    const ChatTemplate& own() const { return *own_; }
    // Throws InvalidArgument for an unknown name, or a template that does not parse.
    std::shared_ptr<const ChatTemplate> choose(const Chat& chat, bool has_tools) const;
    const ControlText& control_text() const { return control_text_; }

  private:
    using Entry = std::pair<std::string, std::shared_ptr<const ChatTemplate>>;

    std::shared_ptr<const ChatTemplate> compiled(const std::string& source) const;

    const Model& model_;
    ControlText control_text_;
    std::shared_ptr<const ChatTemplate> own_;
    mutable std::mutex mutex_;
    mutable std::list<Entry> others_; // by source, the latest first
};

} // namespace kcpp

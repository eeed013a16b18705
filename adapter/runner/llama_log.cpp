#include "adapter/runner/llama_log.h"

#include <common.h>
#include <llama.h>
#include <log.h>
#include <mtmd-helper.h>

#include <array>
#include <atomic>
#include <cstdio>

namespace kcpp {
namespace {

std::atomic<LogLevel> shown_level{LogLevel::none};
std::atomic<LogLevel> forwarded_level{LogLevel::none};
std::atomic<LogCallback> log_callback{nullptr};
thread_local std::string* first_error = nullptr;
thread_local std::string* overheard = nullptr;

LogLevel level_of(ggml_log_level level) {
    thread_local LogLevel last = LogLevel::info;
    if (level != GGML_LOG_LEVEL_CONT) {
        last = level == GGML_LOG_LEVEL_ERROR   ? LogLevel::error
               : level == GGML_LOG_LEVEL_WARN  ? LogLevel::warning
               : level == GGML_LOG_LEVEL_DEBUG ? LogLevel::debug
                                               : LogLevel::info;
    }
    return last;
}

// A line can come in several parts.
void forward_lines(LogCallback callback, LogLevel level, const char* text) {
    thread_local std::string unsent;
    unsent += text;
    for (size_t end = 0; (end = unsent.find('\n')) != std::string::npos;) {
        const std::string line = unsent.substr(0, end);
        unsent.erase(0, end + 1);
        callback(static_cast<int32_t>(level), line.data(), line.size());
    }
}

void on_log(ggml_log_level level, const char* text, void* /*user_data*/) {
    if (level == GGML_LOG_LEVEL_ERROR && first_error != nullptr && first_error->empty()) {
        *first_error = text;
    }
    const LogLevel ours = level_of(level);
    if (overheard != nullptr && ours != LogLevel::debug) {
        *overheard += text;
    }
    if (ours <= shown_level) {
        (void)std::fputs(text, stderr);
    }
    if (const LogCallback callback = log_callback; callback != nullptr && ours <= forwarded_level) {
        forward_lines(callback, ours, text);
    }
}

} // namespace

void take_over_log(LogLevel level) {
    shown_level = level;
    constexpr std::array thresholds{-1, LOG_LEVEL_ERROR, LOG_LEVEL_WARN, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG};
    common_log_set_verbosity_thold(thresholds.at(static_cast<size_t>(level)));
    llama_log_set(on_log, nullptr);
    mtmd_helper_log_set(on_log, nullptr);
}

void forward_log(LogCallback callback, LogLevel level) {
    log_callback = callback;
    forwarded_level = level;
}

Overheard::Overheard() : outer_(overheard) {
    overheard = &lines_;
}

Overheard::~Overheard() {
    overheard = outer_;
}

std::string Overheard::word_after(const std::string& text) const {
    const size_t found = lines_.find(text);
    if (found == std::string::npos) {
        return "";
    }
    const size_t begin = found + text.size();
    return lines_.substr(begin, lines_.find_first_of(" \n", begin) - begin);
}

LoggedError::LoggedError() : outer_(first_error) {
    first_error = &line_;
}

LoggedError::~LoggedError() {
    first_error = outer_;
}

std::string LoggedError::cause() const {
    // A line starts with the name of the function that logged it, which means nothing to a user.
    const size_t separator = line_.find(": ");
    const bool names_function = separator != std::string::npos && line_.find(' ') > separator;
    const std::string cause = string_strip(names_function ? line_.substr(separator + 2) : line_);
    return cause.empty() ? "llama.cpp gave no reason" : cause.substr(0, cause.find('\n'));
}

} // namespace kcpp

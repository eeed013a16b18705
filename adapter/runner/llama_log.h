// llama.cpp's one log for the whole process.
#pragma once

#include <cstdint>
#include <string>

namespace kcpp {

enum class LogLevel : uint8_t { none, error, warning, info, debug };

// Copies it to standard error, up to that level.
void take_over_log(LogLevel level);
// See kcpp_log_to.
using LogCallback = void (*)(int32_t level, const char* line, size_t length);
void forward_log(LogCallback callback, LogLevel level);

// llama.cpp gives the cause of a failure only in its log. While one of these lives, it keeps the first error that
// is logged on its thread, which is the most specific one.
class LoggedError {
  public:
    LoggedError();
    ~LoggedError();
    LoggedError(const LoggedError&) = delete;
    LoggedError& operator=(const LoggedError&) = delete;

    std::string cause() const;

  private:
    std::string line_;
    std::string* outer_;
};

// While one lives, it keeps all but the debugging lines that are logged on its thread.
class Overheard {
  public:
    Overheard();
    ~Overheard();
    Overheard(const Overheard&) = delete;
    Overheard& operator=(const Overheard&) = delete;

    bool has(const std::string& text) const { return lines_.find(text) != std::string::npos; }
    std::string word_after(const std::string& text) const;

  private:
    std::string lines_;
    std::string* outer_;
};

} // namespace kcpp

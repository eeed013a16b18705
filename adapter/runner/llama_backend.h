// llama.cpp's process-wide state: its backend modules and its log.
#pragma once

#include <string>

namespace kcpp {

void init_llama_backend(const std::string& module_folder, bool verbose);
void require_llama_backend();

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

} // namespace kcpp

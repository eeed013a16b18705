#ifdef _WIN32

#include "system.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cstdio>
#include <string>
#include <system_error>

namespace starter {
namespace {

constexpr DWORD longest_text = 32768;

[[noreturn]] void fail() {
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

std::wstring variable(const wchar_t* name) {
    std::wstring value(longest_text, L'\0');
    value.resize(GetEnvironmentVariableW(name, value.data(), longest_text));
    return value;
}

// Its processes end when this one does. Those that they start, such as a browser, are free.
HANDLE job_that_ends_with_us() {
    HANDLE job = CreateJobObjectW(nullptr, nullptr);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
}

BOOL WINAPI leave_to_the_program(DWORD /*event*/) {
    return TRUE;
}

} // namespace

fs::path own_file() {
    std::wstring path(longest_text, L'\0');
    path.resize(GetModuleFileNameW(nullptr, path.data(), longest_text));
    return path;
}

std::vector<fs::path> candidate_folders() {
    std::vector<fs::path> folders;
    if (const fs::path home = variable(L"KCPP_HOME"); !home.empty()) {
        folders.push_back(fs::absolute(home) / "cache" / "program");
    } else if (const fs::path local = variable(L"LOCALAPPDATA"); !local.empty()) {
        folders.push_back(local / "kcpp" / "Cache" / "program");
    }
    std::error_code none;
    if (const fs::path temporary = fs::temp_directory_path(none); !none) {
        folders.push_back(temporary / "kcpp-program");
    }
    return folders;
}

void prepare_folder(const fs::path& folder) {
    fs::create_directories(folder);
}

FileLock::FileLock(const fs::path& file, Kind kind) {
    HANDLE handle = CreateFileW(file.c_str(), GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr,
                                OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
    if (handle == INVALID_HANDLE_VALUE) {
        fail();
    }
    handle_ = reinterpret_cast<intptr_t>(handle);
    const DWORD flags = (kind == Kind::shared_with_program ? 0 : LOCKFILE_EXCLUSIVE_LOCK) |
                        (kind == Kind::exclusive_if_free ? LOCKFILE_FAIL_IMMEDIATELY : 0);
    OVERLAPPED start{};
    is_held_ = LockFileEx(handle, flags, 0, 1, 0, &start) != 0;
}

FileLock::~FileLock() {
    CloseHandle(reinterpret_cast<HANDLE>(handle_));
}

int become(const fs::path& program, const fs::path& single_file, char** /*arguments*/) {
    SetEnvironmentVariableW(L"KCPP_SINGLE_FILE", single_file.c_str());
    SetEnvironmentVariableW(L"PYINSTALLER_RESET_ENVIRONMENT", L"1");
    SetConsoleCtrlHandler(leave_to_the_program, TRUE);
    STARTUPINFOW startup{};
    GetStartupInfoW(&startup);
    PROCESS_INFORMATION process{};
    std::wstring command_line = GetCommandLineW();
    if (CreateProcessW(program.c_str(), command_line.data(), nullptr, nullptr, TRUE, CREATE_SUSPENDED, nullptr, nullptr,
                       &startup, &process) == 0) {
        fail();
    }
    AssignProcessToJobObject(job_that_ends_with_us(), process.hProcess);
    ResumeThread(process.hThread);
    WaitForSingleObject(process.hProcess, INFINITE);
    DWORD status = 1;
    GetExitCodeProcess(process.hProcess, &status);
    return static_cast<int>(status);
}

void keep_console_open() {
    DWORD only_process = 0;
    DWORD mode = 0;
    if (GetConsoleProcessList(&only_process, 1) == 1 && GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode) != 0) {
        (void)std::fputs("Press Enter to close this window.", stderr);
        (void)std::getchar();
    }
}

} // namespace starter

#endif

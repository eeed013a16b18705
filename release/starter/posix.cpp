#ifndef _WIN32

#include "system.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <system_error>

namespace starter {
namespace {

[[noreturn]] void fail() {
    throw std::system_error(errno, std::generic_category());
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::string home_folder() {
    if (std::string home = variable("HOME"); !home.empty()) {
        return home;
    }
    const passwd* user = getpwuid(geteuid());
    return user != nullptr ? user->pw_dir : "";
}

fs::path cache_folder() {
    if (const std::string home = variable("KCPP_HOME"); !home.empty()) {
        const bool is_in_home = home == "~" || home.rfind("~/", 0) == 0;
        return fs::absolute(is_in_home ? home_folder() + home.substr(1) : home) / "cache";
    }
    if (const fs::path chosen = variable("XDG_CACHE_HOME"); chosen.is_absolute()) {
        return chosen / "kcpp";
    }
#ifdef __APPLE__
    return fs::path(home_folder()) / "Library/Caches/kcpp";
#else
    return fs::path(home_folder()) / ".cache/kcpp";
#endif
}

} // namespace

fs::path own_file() {
#ifdef __APPLE__
    char path[PATH_MAX] = "";
    uint32_t size = sizeof path;
    _NSGetExecutablePath(path, &size);
    return fs::canonical(path);
#else
    return fs::read_symlink("/proc/self/exe");
#endif
}

std::vector<fs::path> candidate_folders() {
    std::vector<fs::path> folders;
    const std::string own = "kcpp-" + std::to_string(geteuid());
    for (const fs::path& folder : {cache_folder() / "program", fs::path(variable("TMPDIR")) / own,
                                   fs::path("/var/tmp") / own, fs::path("/tmp") / own}) {
        if (folder.is_absolute()) {
            folders.push_back(folder);
        }
    }
    return folders;
}

void prepare_folder(const fs::path& folder) {
    if (folder.native().find_first_of(":;") != std::string::npos) {
        throw std::runtime_error("a library path cannot hold a colon or a semicolon");
    }
    fs::create_directories(folder.parent_path());
    struct stat facts = {};
    struct statvfs volume = {};
    if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder.c_str(), &facts) != 0 ||
        statvfs(folder.c_str(), &volume) != 0) {
        fail();
    }
    if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || (facts.st_mode & S_IWOTH) != 0) {
        throw std::runtime_error("it is not a private folder of this user's");
    }
#ifdef ST_NOEXEC
    if ((volume.f_flag & ST_NOEXEC) != 0) {
        throw std::runtime_error("programs may not run from there");
    }
#endif
}

FileLock::FileLock(const fs::path& file, Kind kind) {
    const bool is_shared = kind == Kind::shared_with_program;
    const int opened = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (opened < 0) {
        fail();
    }
    // Above the standard streams, any of which may be closed.
    const int descriptor = fcntl(opened, is_shared ? F_DUPFD : F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(opened);
    handle_ = descriptor;
    is_held_ =
        flock(descriptor, (is_shared ? LOCK_SH : LOCK_EX) | (kind == Kind::exclusive_if_free ? LOCK_NB : 0)) == 0;
}

FileLock::~FileLock() {
    close(static_cast<int>(handle_));
}

int become(const fs::path& program, const fs::path& single_file, char** arguments) {
    setenv("KCPP_SINGLE_FILE", single_file.c_str(), 1);
    setenv("PYINSTALLER_RESET_ENVIRONMENT", "1", 1);
    // PyInstaller would join it to its own folder, and an empty entry means the current directory.
    if (variable("LD_LIBRARY_PATH").empty()) {
        unsetenv("LD_LIBRARY_PATH");
    }
    execv(program.c_str(), arguments);
    fail();
}

void keep_console_open() {}

} // namespace starter

#endif

#include "adapter/core_turns.h"

#include "adapter/basics.h"

#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <io.h>
#include <windows.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

namespace kcpp {
namespace {

#ifdef _WIN32
int open_file(const std::filesystem::path& path) {
    return _wopen(path.c_str(), _O_RDWR | _O_CREAT | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
}

bool take(int file, bool waits) {
    OVERLAPPED start{};
    const DWORD flags = LOCKFILE_EXCLUSIVE_LOCK | (waits ? 0 : LOCKFILE_FAIL_IMMEDIATELY);
    return LockFileEx(reinterpret_cast<HANDLE>(_get_osfhandle(file)), flags, 0, 1, 0, &start) != 0;
}

void release(int file) {
    UnlockFile(reinterpret_cast<HANDLE>(_get_osfhandle(file)), 0, 0, 1, 0);
}
#else
int open_file(const std::filesystem::path& path) {
    return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool take(int file, bool waits) {
    while (flock(file, waits ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
        if (errno != EINTR) {
            return errno != EWOULDBLOCK; // a file system without locks never makes anyone wait
        }
    }
    return true;
}

void release(int file) {
    flock(file, LOCK_UN);
}
#endif

} // namespace

void CoreTurns::join(const std::string& folder) {
    leave();
    turn_ = open_file(std::filesystem::u8path(folder) / "turn");
    queue_ = open_file(std::filesystem::u8path(folder) / "queue");
    if (turn_ < 0 || queue_ < 0) {
        leave();
        throw InvalidArgument("turn_folder", "is no folder that can be written to");
    }
}

void CoreTurns::leave() {
    for (int* file : {&turn_, &queue_}) {
        if (*file >= 0) {
            ::close(std::exchange(*file, -1));
        }
    }
}

void CoreTurns::lock() const {
    if (turn_ >= 0) {
        is_waiting_ = true;
        take(queue_, /*waits=*/true);
        take(turn_, /*waits=*/true);
        is_waiting_ = false;
        release(queue_);
    }
}

void CoreTurns::unlock() const {
    if (turn_ >= 0) {
        release(turn_);
    }
}

bool CoreTurns::is_awaited() const {
    if (queue_ < 0) {
        return false;
    }
    if (!take(queue_, /*waits=*/false)) {
        return true;
    }
    release(queue_);
    return false;
}

} // namespace kcpp

// The front of the single file: unpacks the program behind it, once for each version, and then becomes that program.
#include "archive.h"
#include "system.h"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <optional>
#include <system_error>
#include <utility>

namespace starter {
namespace {

constexpr const char* in_use_name = ".in-use";
// So that two files that are used in turn, such as the CUDA one and the usual one, both stay unpacked.
constexpr size_t other_versions_kept = 1;

bool is_running(const fs::path& version) {
    return !FileLock(version / in_use_name, FileLock::Kind::exclusive_if_free).is_held();
}

void remove_old_versions(const fs::path& current) {
    std::vector<std::pair<fs::file_time_type, fs::path>> others;
    for (const fs::path& version : fs::directory_iterator(current.parent_path())) {
        std::error_code is_not_ours;
        const fs::file_time_type last_started = fs::last_write_time(version / in_use_name, is_not_ours);
        if (!is_not_ours && version != current) {
            others.emplace_back(last_started, version);
        }
    }
    std::sort(others.begin(), others.end(), std::greater<>());
    for (size_t index = other_versions_kept; index < others.size(); ++index) {
        if (std::error_code stays; !is_running(others[index].second)) {
            fs::remove_all(others[index].second, stays);
        }
    }
}

int run_from(const fs::path& folder, const Archive& archive, const fs::path& file, char** arguments) {
    prepare_folder(folder);
    const fs::path version = folder / archive.name();
    std::optional<FileLock> alone(std::in_place, folder / ".lock", FileLock::Kind::exclusive);
    fs::create_directories(version);
    const FileLock in_use(version / in_use_name, FileLock::Kind::shared_with_program);
    std::error_code unimportant;
    fs::last_write_time(version / in_use_name, fs::file_time_type::clock::now(), unimportant);
    remove_old_versions(version);
    archive.unpack_into(version);
    alone.reset();
    return become(version / archive.program(), file, arguments);
}

int run(char** arguments) {
    const fs::path file = own_file();
    const Archive archive(file);
    std::string problems;
    for (const fs::path& folder : candidate_folders()) {
        try {
            return run_from(folder, archive, file, arguments);
        } catch (const Damaged&) {
            throw;
        } catch (const std::system_error& error) {
            problems += "\n  " + folder.u8string() + ": " + error.code().message();
        } catch (const std::runtime_error& error) {
            problems += "\n  " + folder.u8string() + ": " + error.what();
        }
    }
    throw std::runtime_error("there is no folder to unpack into. Set KCPP_HOME to one." + problems);
}

} // namespace
} // namespace starter

int main(int /*count*/, char** arguments) {
    int status = 1;
    try {
        status = starter::run(arguments);
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "kcpp: %s\n", error.what());
    }
    if (status != 0) {
        starter::keep_console_open();
    }
    return status;
}

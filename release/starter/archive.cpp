#include "archive.h"

// Only for its zlib decoder, which llama.cpp's source brings to every system.
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#include <stb_image.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <future>
#include <sstream>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

namespace starter {
namespace {

constexpr std::string_view magic = "kcpp-pk1";
constexpr size_t trailer_size = 12 + magic.size();
constexpr size_t checksum_size = 4;
constexpr unsigned most_threads = 8;

uint32_t big_endian(std::string_view bytes) {
    uint32_t value = 0;
    for (const char byte : bytes.substr(0, 4)) {
        value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
}

uint32_t adler32(std::string_view bytes) {
    constexpr uint32_t modulus = 65521;
    constexpr size_t longest_run = 5552; // before a sum can overflow
    uint32_t low = 1;
    uint32_t high = 0;
    for (size_t start = 0; start < bytes.size(); start += longest_run) {
        for (const char byte : bytes.substr(start, longest_run)) {
            low += static_cast<unsigned char>(byte);
            high += low;
        }
        low %= modulus;
        high %= modulus;
    }
    return high << 16 | low;
}

std::string read_at(std::ifstream& file, uint64_t offset, size_t size) {
    std::string bytes(size, '\0');
    if (!file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), static_cast<std::streamsize>(size))) {
        throw Damaged();
    }
    return bytes;
}

std::string inflated(std::ifstream& file, const Piece& piece) {
    const std::string packed = read_at(file, piece.offset, piece.packed_size);
    std::string bytes(piece.size, '\0');
    const int size = stbi_zlib_decode_buffer(bytes.data(), static_cast<int>(bytes.size()), packed.data(),
                                             static_cast<int>(packed.size()));
    if (size < 0 || static_cast<size_t>(size) != bytes.size() || packed.size() < checksum_size ||
        adler32(bytes) != big_endian(std::string_view(packed).substr(packed.size() - checksum_size))) {
        throw Damaged();
    }
    return bytes;
}

bool is_in_place(const Entry& entry, const fs::path& target) {
    std::error_code missing;
    return entry.link_target.empty() ? fs::file_size(target, missing) == entry.size
                                     : fs::read_symlink(target, missing) == entry.link_target;
}

std::string next_field(std::istream& line) {
    std::string field;
    std::getline(line, field, '\t');
    return field;
}

} // namespace

Archive::Archive(fs::path file) : file_(std::move(file)) {
    std::ifstream input(file_, std::ios::binary);
    if (!input) {
        throw std::system_error(errno, std::generic_category(), "cannot read " + file_.u8string());
    }
    const uint64_t end = fs::file_size(file_) - trailer_size;
    const std::string trailer = read_at(input, end, trailer_size);
    Piece index{0, big_endian(trailer), big_endian(trailer.substr(4))};
    if (trailer.substr(12) != magic || adler32(trailer.substr(0, 8)) != big_endian(trailer.substr(8))) {
        throw Damaged();
    }
    index.offset = end - index.packed_size;
    read_index(inflated(input, index));
}

void Archive::read_index(const std::string& text) {
    std::istringstream lines(text);
    std::string row;
    std::getline(lines, name_);
    std::getline(lines, row);
    program_ = fs::u8path(row).make_preferred();
    while (std::getline(lines, row)) {
        std::istringstream line(row);
        const std::string kind = next_field(line);
        Entry& entry = entries_.emplace_back();
        entry.path = fs::u8path(next_field(line)).make_preferred();
        entry.is_executable = kind == "program";
        if (kind == "link") {
            entry.link_target = fs::u8path(next_field(line));
        }
        for (Piece piece; line >> piece.offset >> piece.packed_size >> piece.size;) {
            entry.pieces.push_back(piece);
            entry.size += piece.size;
        }
    }
}

void Archive::unpack(const Entry& entry, const fs::path& target) const {
    const fs::path partial = fs::path(target) += ".partial";
    fs::remove(partial);
    if (!entry.link_target.empty()) {
        fs::create_symlink(entry.link_target, partial);
        fs::rename(partial, target);
        return;
    }
    std::ifstream input(file_, std::ios::binary);
    std::ofstream output(partial, std::ios::binary);
    for (const Piece& piece : entry.pieces) {
        output << inflated(input, piece);
    }
    output.close();
    if (!output) {
        throw std::system_error(errno, std::generic_category());
    }
    if (entry.is_executable) {
        fs::permissions(partial, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                        fs::perm_options::add);
    }
    fs::rename(partial, target);
}

void Archive::unpack_into(const fs::path& folder) const {
    std::vector<const Entry*> missing;
    for (const Entry& entry : entries_) {
        if (!is_in_place(entry, folder / entry.path)) {
            fs::create_directories((folder / entry.path).parent_path());
            missing.push_back(&entry);
        }
    }
    if (missing.empty()) {
        return;
    }
    std::sort(missing.begin(), missing.end(), [](const Entry* a, const Entry* b) { return a->size > b->size; });
    std::atomic<size_t> next{0};
    std::vector<std::future<void>> helpers(std::clamp(std::thread::hardware_concurrency(), 1U, most_threads));
    for (auto& helper : helpers) {
        helper = std::async(std::launch::async, [&] {
            for (size_t index = next++; index < missing.size(); index = next++) {
                unpack(*missing[index], folder / missing[index]->path);
            }
        });
    }
    for (auto& helper : helpers) {
        helper.get();
    }
}

} // namespace starter

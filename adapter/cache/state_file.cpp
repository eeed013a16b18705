#include "adapter/cache/state_file.h"

#include "adapter/cache/hashing.h"

#include <array>
#include <cstring>
#include <ctime>
#include <random>

#ifndef _WIN32
#include <fcntl.h>
#include <unistd.h>
#endif

namespace kcpp {
namespace {

constexpr uint64_t magic = 0x746174737070636B; // "kcppstat"
constexpr uint64_t checksum_bytes = sizeof(uint64_t);
constexpr uint64_t most_header_bytes = uint64_t{1} << 28U;
using Opening = std::array<uint64_t, 3>;

void require(bool condition, const char* problem) {
    if (!condition) {
        throw BadStateFile(problem);
    }
}

struct Packer {
    State bytes;

    template <typename Value> void operator()(const Value& value) { append(&value, sizeof value); }
    template <typename Value> void operator()(const std::vector<Value>& values) {
        append(values.data(), values.size() * sizeof(Value));
    }
    template <typename Value> void length_of(const std::vector<Value>& values) { (*this)(uint64_t{values.size()}); }

    void append(const void* data, size_t size) {
        bytes.insert(bytes.end(), static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + size);
    }
};

struct Unpacker {
    const State& bytes;
    size_t offset = 0;

    template <typename Value> void operator()(Value& value) { take(&value, sizeof value); }
    void operator()(bool& value) {
        uint8_t byte = 0;
        take(&byte, 1);
        value = byte != 0;
    }
    template <typename Value> void operator()(std::vector<Value>& values) {
        take(values.data(), values.size() * sizeof(Value));
    }
    template <typename Value> void length_of(std::vector<Value>& values) {
        uint64_t length = 0;
        (*this)(length);
        require(length > 0 && length <= (bytes.size() - offset) / sizeof(Token), "a list does not fit its header");
        values.resize(length);
    }

    void take(void* data, size_t size) {
        require(size <= bytes.size() - offset, "its header is cut short");
        std::memcpy(data, bytes.data() + offset, size);
        offset += size;
    }
};

// The one list of a header's fields, for writing and for reading.
template <typename Field, typename AnySnapshot> void each_field(Field& field, AnySnapshot& snapshot) {
    auto& transcript = snapshot.transcript;
    field(transcript.identity.owner);
    field(transcript.identity.lineage);
    field(transcript.identity.prompt_length);
    field(transcript.identity.own_from);
    field(transcript.identity.adapters);
    field(transcript.exact);
    field.length_of(transcript.tokens);
    field(transcript.tokens);
    field.length_of(transcript.staleness);
    field(transcript.staleness);
    field.length_of(snapshot.pieces);
    for (auto& piece : snapshot.pieces) {
        field(piece.end);
        field(piece.is_checkpoint);
        field(piece.landmark);
        field(piece.bytes);
    }
}

State header_of(uint64_t key, const Snapshot& snapshot) {
    Packer packer;
    packer(key);
    packer(static_cast<int64_t>(std::time(nullptr)));
    each_field(packer, snapshot);
    return std::move(packer.bytes);
}

void require_sense(const Snapshot& snapshot, const Vocabulary& vocabulary) {
    const Transcript& transcript = snapshot.transcript;
    const auto all_within = [](const std::vector<int32_t>& values, int limit) {
        return std::all_of(values.begin(), values.end(), [=](int32_t value) { return value >= 0 && value < limit; });
    };
    constexpr int most_tokens = 1 << 28;
    const Identity& identity = transcript.identity;
    const auto is_known = [&](Token token) { return token != no_token && token < vocabulary.size(); };
    require(std::all_of(transcript.tokens.begin(), transcript.tokens.end(), is_known) &&
                all_within(transcript.staleness, most_tokens) &&
                all_within({identity.prompt_length, identity.own_from}, most_tokens) &&
                all_within({transcript.exact}, transcript.length() + 1) &&
                transcript.staleness.size() == transcript.tokens.size(),
            "its books make no sense");
    int cells = 0;
    for (const StatePiece& piece : snapshot.pieces) {
        require(piece.is_checkpoint ? piece.end > 0 && piece.end <= cells : piece.end > cells,
                "its pieces are out of order");
        cells = piece.is_checkpoint ? cells : piece.end;
    }
    require(cells == transcript.length(), "its pieces do not add up");
}

// Made private as it is made: a stream could only change that afterwards.
void create_private(const std::filesystem::path& path) {
#ifndef _WIN32
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) {
        throw std::system_error(errno, std::generic_category());
    }
    ::close(descriptor);
#else
    static_cast<void>(path); // it inherits the access list of the user's folder
#endif
}

} // namespace

uint64_t state_file_bytes(const Snapshot& snapshot) {
    return sizeof(Opening) + header_of(0, snapshot).size() + snapshot.bytes() +
           ((snapshot.pieces.size() + 2) * checksum_bytes);
}

StateWriter::StateWriter(ByteSink sink, uint64_t key, const Snapshot& snapshot) : sink_(std::move(sink)) {
    const State header = header_of(key, snapshot);
    const Opening opening{magic, state_file_version, header.size()};
    // Each piece's checksum starts from the header's, so that none can stand in another place or file.
    next_seed_ = hash_of(header.data(), header.size());
    write_checked(opening.data(), sizeof opening, hash_of(opening.data(), sizeof opening));
    write_checked(header.data(), header.size(), next_seed_);
}

void StateWriter::add(const State& piece) {
    write_checked(piece.data(), piece.size(), hash_of(piece.data(), piece.size(), next_seed_++));
}

void StateWriter::write_checked(const void* data, size_t bytes, uint64_t checksum) {
    sink_(data, bytes);
    sink_(&checksum, sizeof checksum);
}

StateFileWriter::StateFileWriter(std::filesystem::path path, uint64_t key, const Snapshot& snapshot)
    : path_(std::move(path)), partial_path_(path_) {
    partial_path_.replace_extension(std::to_string(std::random_device()()) + std::string(partial_file_extension));
    create_private(partial_path_);
    file_.open(partial_path_, std::ios::binary);
    const auto write = [this](const void* data, size_t bytes) {
        file_.write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes));
    };
    writer_.emplace(write, key, snapshot);
}

StateFileWriter::~StateFileWriter() {
    file_.close();
    std::error_code ignored;
    std::filesystem::remove(partial_path_, ignored);
}

void StateFileWriter::add(const State& piece) {
    if (writer_) {
        writer_->add(piece);
    }
    if (!file_) {
        throw std::runtime_error("the file could not be written");
    }
}

void StateFileWriter::finish() {
    file_.close();
    if (!file_) {
        throw std::runtime_error("the file could not be closed");
    }
    std::filesystem::rename(partial_path_, path_);
}

StateFileReader::StateFileReader(const std::filesystem::path& path, uint64_t key, const Vocabulary& vocabulary)
    : file_(path, std::ios::binary | std::ios::ate) {
    if (!file_.is_open()) {
        throw UnopenedStateFile();
    }
    read_header(static_cast<uint64_t>(file_.tellg()), key, vocabulary);
}

StateFileReader::StateFileReader(std::string_view bytes, uint64_t key, const Vocabulary& vocabulary) : bytes_(bytes) {
    read_header(bytes.size(), key, vocabulary);
}

void StateFileReader::read_header(uint64_t file_bytes, uint64_t key, const Vocabulary& vocabulary) {
    Opening opening{};
    std::memcpy(opening.data(), read_checked(sizeof opening, 0).data(), sizeof opening);
    const auto [its_magic, version, header_bytes] = opening;
    require(its_magic == magic && version == state_file_version, "it is of another format");
    require(header_bytes <= std::min(most_header_bytes, file_bytes), "its header is too long");

    const State header = read_checked(header_bytes, 0);
    first_seed_ = hash_of(header.data(), header.size());
    Unpacker unpacker{header};
    uint64_t its_key = 0;
    unpacker(its_key);
    require(its_key == key, "it was made for another model");
    unpacker(written_at_);
    each_field(unpacker, snapshot_);
    require_sense(snapshot_, vocabulary);

    uint64_t offset = position_;
    for (const StatePiece& piece : snapshot_.pieces) {
        require(piece.bytes <= file_bytes, "it is cut short");
        offsets_.push_back(std::exchange(offset, offset + piece.bytes + checksum_bytes));
    }
    require(offset == file_bytes, "it has the wrong length");
}

bool StateFileReader::read(void* data, uint64_t bytes) {
    const uint64_t start = std::exchange(position_, position_ + bytes);
    if (!file_.is_open()) {
        return start <= bytes_.size() && bytes_.copy(static_cast<char*>(data), bytes, start) == bytes;
    }
    file_.seekg(static_cast<std::streamoff>(start));
    return !file_.read(static_cast<char*>(data), static_cast<std::streamsize>(bytes)).fail();
}

State StateFileReader::read_checked(uint64_t bytes, uint64_t seed) {
    State data(bytes);
    uint64_t checksum = 0;
    const bool is_whole = read(data.data(), bytes) && read(&checksum, sizeof checksum);
    require(is_whole && checksum == hash_of(data.data(), data.size(), seed), "it is damaged");
    return data;
}

State StateFileReader::piece(int index) {
    position_ = offsets_.at(index);
    return read_checked(snapshot_.pieces[index].bytes, first_seed_ + index);
}

} // namespace kcpp

// Reads a C caller's pointers and fills its buffers, by the conventions of expose.h. Throws InvalidArgument.
#pragma once

#include "adapter/basics.h"
#include "expose.h"

#include <cstring>

namespace kcpp::abi {

template <typename Type> Type& required(Type* pointer, const char* field) {
    if (pointer == nullptr) {
        throw InvalidArgument(field, "must not be NULL");
    }
    return *pointer;
}

// Each struct has had one layout so far. One that grows must still be taken in its earlier sizes.
template <typename Struct> Struct& sized(Struct* pointer, const char* field) {
    if (required(pointer, field).size != sizeof(Struct)) {
        throw InvalidArgument(field, "has size " + std::to_string(pointer->size) + ", where this library expects " +
                                         std::to_string(sizeof(Struct)));
    }
    return *pointer;
}

template <typename Container, typename Element>
Container copy_of(const Element* data, size_t length, const char* field) {
    return length == 0 ? Container() : Container(&required(data, field), data + length);
}

inline std::string text_of(const char* data, size_t length, const char* field) {
    return copy_of<std::string>(data, length, field);
}

inline std::vector<std::string> texts_of(const kcpp_strings* list, const char* field) {
    std::vector<std::string> texts;
    if (list != nullptr) {
        const char* next = sized(list, field).bytes;
        for (const size_t length : copy_of<std::vector<size_t>>(list->lengths, list->count, field)) {
            texts.push_back(text_of(next, length, field));
            next += length;
        }
    }
    return texts;
}

template <typename Container> kcpp_status write_to(kcpp_buffer* destination, const Container& content) {
    kcpp_buffer& buffer = sized(destination, "buffer");
    buffer.length = content.size() * sizeof(content[0]);
    if (buffer.length > buffer.capacity) {
        return KCPP_BUFFER_TOO_SMALL;
    }
    if (buffer.length > 0) {
        std::memcpy(&required(static_cast<char*>(buffer.data), "buffer"), content.data(), buffer.length);
    }
    return KCPP_OK;
}

} // namespace kcpp::abi

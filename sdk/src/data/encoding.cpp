#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <harmonium/core/error.hpp>
#include <harmonium/data/encoding.hpp>
#include <iconv.h>

namespace harmonium {

using namespace std::string_view_literals;

Decoder::Decoder(std::string_view encoding)
    : state_(nullptr, [](void* state) { iconv_close(static_cast<iconv_t>(state)); }) {
    iconv_t state = iconv_open("UTF-8", std::string(encoding).c_str());
    if (reinterpret_cast<std::intptr_t>(state) == -1) {
        throw InputError(in_quotes(encoding), " is no known encoding; `iconv --list` names them");
    }
    state_.reset(state);
}

bool Decoder::decode(std::string_view& bytes, std::string& out) {
    std::array<char, 1U << 14U> letters; // NOLINT(*-member-init): iconv fills it
    int failure = E2BIG;
    while (failure == E2BIG && !bytes.empty()) {
        char* from = const_cast<char*>(bytes.data());
        std::size_t left = bytes.size();
        char* to = letters.data();
        std::size_t room = letters.size();
        failure = iconv(static_cast<iconv_t>(state_.get()), &from, &left, &to, &room) == SIZE_MAX ? errno : 0;
        out.append(letters.data(), to);
        bytes = {from, left};
    }
    return failure != EILSEQ;
}

void Decoder::finish(std::string& out) {
    std::array<char, 64> letters{};
    char* to = letters.data();
    std::size_t room = letters.size();
    iconv(static_cast<iconv_t>(state_.get()), nullptr, nullptr, &to, &room);
    out.append(letters.data(), to);
}

std::string to_utf8(std::string_view bytes, std::string_view encoding, int unit_bytes) {
    Decoder decoder(encoding);
    std::string letters;
    for (decoder.decode(bytes, letters); !bytes.empty(); decoder.decode(bytes, letters)) {
        letters += "\uFFFD";
        bytes.remove_prefix(std::min<std::size_t>(unit_bytes, bytes.size()));
    }
    decoder.finish(letters);
    return letters;
}

std::string_view marked_encoding(std::string_view head) {
    if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) {
        return head[0] == 0 ? "UTF-32BE" : "UTF-32LE";
    }
    if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
        return head[0] == '\xFE' ? "UTF-16BE" : "UTF-16LE";
    }
    return head.starts_with("\uFEFF") ? "UTF-8" : "";
}

std::string as_text(std::string_view bytes) {
    const std::string_view encoding = marked_encoding(bytes);
    const std::string letters = encoding.empty() || encoding == "UTF-8"
                                    ? std::string(bytes)
                                    : to_utf8(bytes, encoding, encoding.starts_with("UTF-32") ? 4 : 2);
    return letters.substr(letters.starts_with("\uFEFF") ? 3 : 0);
}

} // namespace harmonium

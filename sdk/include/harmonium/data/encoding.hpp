#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace harmonium {

/// Turns text into UTF-8, piece by piece, with iconv.
class Decoder {
  public:
    /// Throws an InputError unless iconv knows the name.
    explicit Decoder(std::string_view encoding);

    /// Moves whole letters from `bytes` to `out`. False if it has stopped at bytes that are no letter.
    bool decode(std::string_view& bytes, std::string& out);
    /// At the end of the text: gives the letter that an encoding such as CP1258 holds back for an accent to follow.
    void finish(std::string& out);

  private:
    std::unique_ptr<void, void (*)(void*)> state_;
};

/// The same letters in UTF-8. A unit of `unit_bytes` that is no letter becomes U+FFFD.
std::string to_utf8(std::string_view bytes, std::string_view encoding, int unit_bytes = 1);

/// Such as "UTF-16LE" if these bytes begin with a byte-order mark, and otherwise empty.
std::string_view marked_encoding(std::string_view head);

/// A text file or its start without a byte-order mark, and in UTF-8 if it had one.
std::string as_text(std::string_view bytes);

} // namespace harmonium

#include "verify.hpp"

#include "mat_file.hpp"

#include <algorithm>
#include <array>
#include <zlib.h>

namespace harmonium::mat {
namespace {

constexpr std::size_t block_bytes = 1U << 16U;
constexpr std::uint64_t tag_bytes = 8;
constexpr int deepest_variable = 64;

/// What a compressed element of the file unpacks to.
class Unpacked final : public Input {
  public:
    Unpacked(Input& file, std::size_t size) : Input(file.path()), file_(file), left_(size) {
        status_ = inflateInit(&stream_);
    }
    ~Unpacked() override { inflateEnd(&stream_); }

    /// Goes on to the end of the element, and so past its checksum.
    void finish() {
        for (std::vector<char> rest(block_bytes); read_some(rest.data(), rest.size()) > 0;) {
        }
        while (left_ > 0) {
            refill();
        }
    }

  private:
    void refill() {
        stream_.next_in = packed_.data();
        stream_.avail_in = std::min(left_, packed_.size());
        left_ -= stream_.avail_in;
        file_.read(packed_.data(), stream_.avail_in, "a variable");
    }

    std::size_t fetch(void* buffer, std::size_t size) override {
        stream_.next_out = static_cast<Bytef*>(buffer);
        stream_.avail_out = size;
        while (status_ == Z_OK && stream_.avail_out > 0) {
            if (stream_.avail_in == 0) {
                refill();
            }
            status_ = inflate(&stream_, Z_NO_FLUSH);
        }
        if (status_ != Z_OK && status_ != Z_STREAM_END) {
            throw corrupt(path(), "a compressed variable does not unpack");
        }
        return size - stream_.avail_out;
    }

    Input& file_;
    std::size_t left_;
    std::vector<Bytef> packed_ = std::vector<Bytef>(block_bytes);
    z_stream stream_{};
    int status_;
};

struct Tag {
    std::uint32_t type = 0;
    std::uint32_t size = 0;
    /// Up to four bytes of data can stand in the tag itself, and then none follow it.
    std::uint32_t following = 0;
};

/// A variable is a list of parts: its flags, its sides, its name, and then its values or further variables.
struct Contents {
    std::uint32_t kind = 0;
    double claimed = 1;
    std::vector<Tag> parts;
    double variables = 0;

    bool holds_its_claim() const {
        const Tag values = parts.size() > 3 ? parts[3] : Tag{};
        if (kind >= MAT_C_DOUBLE && kind <= MAT_C_UINT64) {
            constexpr std::array<int, MAT_T_UINT64 + 1> bytes_of_type{1, 1, 1, 2, 2, 4, 4, 4, 1, 8, 1, 1, 8, 8};
            return claimed * (values.type < bytes_of_type.size() ? bytes_of_type[values.type] : 1) <= values.size;
        }
        if (kind == MAT_C_CHAR) {
            return claimed <= values.size + 1.0; // MATLAB can save one blank as no bytes
        }
        const bool has_fields = kind == MAT_C_STRUCT && parts.size() > 4 && parts[4].size > 0;
        const bool is_container = has_fields || kind == MAT_C_CELL || kind == MAT_C_FUNCTION;
        return !is_container || claimed <= variables;
    }
};

class Walker {
  public:
    explicit Walker(bool big_endian) : big_endian_(big_endian) {}

    void walk_file(Input& file) {
        for (Tag tag; next_tag(file, tag);) {
            if (tag.type != MAT_T_COMPRESSED) {
                tag.type == MAT_T_MATRIX ? walk_variable(file, tag.size, 0) : skip(file, tag.size);
                continue;
            }
            Unpacked unpacked(file, tag.size);
            if (next_tag(unpacked, tag) && tag.type == MAT_T_MATRIX) {
                walk_variable(unpacked, tag.size, 0);
            }
            unpacked.finish();
        }
    }

  private:
    std::uint32_t word_at(const unsigned char* bytes) const {
        std::uint32_t word = 0;
        for (int at = 0; at < 4; ++at) {
            word = word << 8U | bytes[big_endian_ ? at : 3 - at];
        }
        return word;
    }

    /// False at the end of the input.
    bool next_tag(Input& input, Tag& tag) const {
        std::array<unsigned char, tag_bytes> bytes{};
        if (input.read_some(bytes.data(), 1) == 0) {
            return false;
        }
        input.read(&bytes[1], bytes.size() - 1, "a variable");
        const std::uint32_t first = word_at(bytes.data());
        const std::uint32_t second = word_at(&bytes[4]);
        tag = first >> 16U != 0 ? Tag{first & 0xFFFFU, std::min(first >> 16U, 4U), 0} : Tag{first, second, second};
        return true;
    }

    /// The last block stays in `block_`.
    void skip(Input& input, std::uint64_t size) {
        for (; size > 0; size -= std::min(size, block_.size())) {
            input.read(block_.data(), std::min(size, block_.size()), "a variable");
        }
    }

    void take_part(Input& input, const Tag& tag, Contents& contents) {
        skip(input, tag.following);
        const std::size_t words = std::min<std::size_t>(tag.following, block_.size()) / 4;
        if (contents.parts.empty() && words > 0) {
            contents.kind = word_at(block_.data()) & 0xFFU;
        }
        for (std::size_t side = 0; contents.parts.size() == 1 && side < words; ++side) {
            contents.claimed *= word_at(&block_[4 * side]);
        }
        if (constexpr std::size_t parts_of_interest = 5; contents.parts.size() < parts_of_interest) {
            contents.parts.push_back(tag);
        }
    }

    void walk_variable(Input& input, std::uint64_t left, int depth) {
        if (depth > deepest_variable) {
            throw InputError(input.path(), ": a variable is nested more than ", deepest_variable,
                             " levels deep, which is the limit; save the rows in a file of their own");
        }
        // matio lists every cell and field, at a few hundred bytes each.
        if (++variables_ % block_bytes == 0) {
            require_memory(256.0 * static_cast<double>(variables_), text(input.path(), ": its cells and fields"));
        }
        Contents contents;
        // Some writers overstate the size of a compressed variable, so its end may come early.
        for (Tag tag; left >= tag_bytes;) {
            if (!next_tag(input, tag)) {
                left = dynamic_cast<Unpacked*>(&input) != nullptr ? 0 : left;
                break;
            }
            if (left -= tag_bytes; tag.following > left) {
                throw corrupt(input.path(), "a part of a variable is larger than the whole");
            }
            const bool is_nested = tag.type == MAT_T_MATRIX;
            is_nested ? walk_variable(input, tag.following, depth + 1) : take_part(input, tag, contents);
            contents.variables += is_nested ? 1 : 0;
            const std::uint64_t padding =
                std::min(left - tag.following, (0 - std::uint64_t{tag.following}) % tag_bytes);
            skip(input, padding);
            left -= tag.following + padding;
        }
        skip(input, left);
        if (!contents.holds_its_claim()) {
            throw corrupt(input.path(), "a variable claims more values than it holds");
        }
    }

    bool big_endian_;
    std::vector<unsigned char> block_ = std::vector<unsigned char>(block_bytes);
    std::uint64_t variables_ = 0;
};

} // namespace

void verify(const std::string& path) {
    InputFile file(path);
    if (file.gzipped()) {
        throw InputError(path, ": a MATLAB file cannot be read inside gzip; run gunzip on it");
    }
    std::string header(128, 0);
    header.resize(file.read_some(header.data(), header.size()));
    const bool big_endian = header.ends_with(std::string_view("\1\0MI", 4));
    if (big_endian || header.ends_with(std::string_view("\0\1IM", 4))) {
        Walker(big_endian).walk_file(file);
    }
}

} // namespace harmonium::mat

#include "engine/io/safetensors.hpp"

#include "engine/io/files.hpp"
#include "engine/io/json.hpp"

#include <algorithm>
#include <bit>
#include <harmonium/data/input_file.hpp>
#include <zlib.h>

namespace harmonium {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::uint64_t largest_header = 100'000'000;

/// The digits in a type's name, such as F32 or BF16, count its bits.
std::uint64_t element_size(const std::string& type) {
    const std::size_t digits = type.find_first_of("123456789");
    return digits == std::string::npos ? 1 : std::max(std::strtoul(&type[digits], nullptr, 10) / 8, 1UL);
}

struct Extent {
    std::uint64_t begin;
    std::uint64_t end;
    std::string name;

    auto operator<=>(const Extent&) const = default;
};

std::vector<Extent> read_header(const std::string& header, Archive& archive) {
    const auto shallow = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*parsed*/) {
        return depth <= 4 ? true : throw InputError("it is nested too deeply");
    };
    const auto entries = nlohmann::json::parse(header, shallow).get<nlohmann::json::object_t>();
    std::vector<Extent> extents;
    for (const auto& [name, entry] : entries) {
        if (name == "__metadata__") {
            entry.get_to(archive.metadata);
            continue;
        }
        Tensor& tensor = archive.tensors[name];
        entry.at("dtype").get_to(tensor.type);
        entry.at("shape").get_to(tensor.shape);
        const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
        auto size = static_cast<double>(element_size(tensor.type));
        for (const std::int64_t side : tensor.shape) {
            size *= side >= 0 ? static_cast<double>(side)
                              : throw InputError("the shape of ", in_quotes(name), " is negative");
        }
        if (end < begin || size != static_cast<double>(end - begin)) {
            throw InputError("the shape of ", in_quotes(name), " does not match its bytes");
        }
        extents.push_back({begin, end, name});
    }
    std::ranges::sort(extents);
    for (std::size_t index = 0; index < extents.size(); ++index) {
        if (extents[index].begin != (index == 0 ? 0 : extents[index - 1].end)) {
            throw InputError("the bytes of ", in_quotes(extents[index].name), " do not follow those before");
        }
    }
    return extents;
}

} // namespace

std::string Archive::note(const std::string& key, const std::string& fallback) const {
    const auto found = metadata.find(key);
    return found == metadata.end() ? fallback : found->second;
}

Archive read_safetensors(const std::filesystem::path& path) {
    InputFile file(path.string());
    std::uint64_t length = 0;
    file.read(&length, sizeof(length), "the header");
    if (length > largest_header) {
        throw InputError(
            file.path(),
            ": this is no safetensors file, or its header is corrupt; name the model.safetensors of a run");
    }
    file.require_bytes(static_cast<double>(length), "a list of entries");
    std::string header(length, 0);
    file.read(header.data(), length, "the header");
    Archive archive;
    std::vector<Extent> extents;
    try {
        extents = read_header(header, archive);
    } catch (const std::exception& error) {
        const bool is_ours = dynamic_cast<const InputError*>(&error) != nullptr;
        throw InputError(file.path(), ": the header is corrupt (",
                         is_ours ? error.what() : "it is not the JSON that safetensors prescribes",
                         "); copy the file again");
    }
    const auto total = static_cast<double>(extents.empty() ? 0 : extents.back().end);
    file.require_bytes(total, text(extents.size(), " entries"));
    require_memory(total, file.path());
    for (const Extent& extent : extents) {
        std::vector<std::byte>& bytes = archive.tensors[extent.name].bytes;
        bytes.resize(extent.end - extent.begin);
        file.read(bytes.data(), bytes.size(), extent.name);
    }
    file.require_end();
    return archive;
}

void write_safetensors(const std::filesystem::path& path, const Archive& archive, bool durable) {
    // Wider types come first, so that every entry is aligned for a reader that maps the file.
    std::vector<const Tensors::value_type*> order;
    for (const auto& entry : archive.tensors) {
        order.push_back(&entry);
    }
    std::ranges::stable_sort(order, std::greater(), [](const auto* entry) { return element_size(entry->second.type); });
    Json header{{"__metadata__", archive.metadata}};
    std::size_t offset = 0;
    for (const auto* entry : order) {
        const Tensor& tensor = entry->second;
        header[entry->first] = {
            {"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes.size()}}};
        offset += tensor.bytes.size();
    }
    std::string listing = json_text(header, -1);
    listing.append((8 - listing.size() % 8) % 8, ' ');
    const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{listing.size()});

    WholeFile file(path);
    file.write({length.data(), length.size()});
    file.write(listing);
    for (const auto* entry : order) {
        file.write({reinterpret_cast<const char*>(entry->second.bytes.data()), entry->second.bytes.size()});
    }
    file.commit(durable);
}

std::uint32_t checksum(const void* data, std::size_t size, std::uint32_t earlier) {
    return size == 0 ? earlier : static_cast<std::uint32_t>(crc32_z(earlier, static_cast<const Bytef*>(data), size));
}

} // namespace harmonium

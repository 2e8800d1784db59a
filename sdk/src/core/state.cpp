#include <algorithm>
#include <harmonium/core/state.hpp>

namespace harmonium {
namespace {

std::string layout_text(const std::string& type, const std::vector<std::int64_t>& shape) {
    std::string sizes;
    for (const std::int64_t size : shape) {
        sizes += text(sizes.empty() ? "" : " x ", size);
    }
    return text(type, " [", sizes, "]");
}

} // namespace

const Tensor& State::find(std::string_view name) const {
    const auto found = source_->find(text(prefix_, name));
    if (found == source_->end()) {
        throw InputError("the entry ", prefix_, name, " is missing");
    }
    return found->second;
}

void State::save(std::string_view name, const char* type, const std::vector<std::int64_t>& shape, const void* data,
                 std::size_t size) const {
    const auto* bytes = static_cast<const std::byte*>(data);
    (*target_)[text(prefix_, name)] = {type, shape, {bytes, bytes + size}};
}

void State::exchange(std::string_view name, const char* type, const std::vector<std::int64_t>& shape, void* data,
                     std::size_t size) {
    if (!is_restoring()) {
        save(name, type, shape, data, size);
        return;
    }
    const Tensor& tensor = find(name);
    if (tensor.type != type || tensor.shape != shape || tensor.bytes.size() != size) {
        throw InputError("the entry ", prefix_, name, " is ", layout_text(tensor.type, tensor.shape),
                         ", but should be ", layout_text(type, shape));
    }
    std::ranges::copy(tensor.bytes, static_cast<std::byte*>(data));
}

} // namespace harmonium

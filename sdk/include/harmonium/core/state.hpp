#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <harmonium/core/error.hpp>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace harmonium {

class Backend;
template <class T> class Array;
template <class T> class Download;
template <class T> struct View;

/// An entry of a model file or checkpoint.
struct Tensor {
    std::string type; ///< as safetensors spells it: F32, F64, I32, I64, U64 or U8
    std::vector<std::int64_t> shape;
    std::vector<std::byte> bytes;

    bool operator==(const Tensor&) const = default;
};

using Tensors = std::map<std::string, Tensor>;

template <class T> constexpr const char* tensor_type() {
    if constexpr (std::is_same_v<T, float>) {
        return "F32";
    } else if constexpr (std::is_same_v<T, double>) {
        return "F64";
    } else if constexpr (std::is_same_v<T, std::int32_t>) {
        return "I32";
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
        return "I64";
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
        return "U64";
    } else {
        static_assert(std::is_same_v<T, std::uint8_t>,
                      "a field holds float, double, int, int64_t, uint64_t or uint8_t");
        return "U8";
    }
}

/// Saves named fields into tensors, or restores them. One function that lists the fields does both.
class State {
  public:
    static State saving(Tensors& tensors) { return {&tensors, &tensors, "", nullptr}; }
    static State restoring(const Tensors& tensors) { return {nullptr, &tensors, "", nullptr}; }

    bool is_restoring() const { return target_ == nullptr; }
    bool has(std::string_view name) const { return source_->contains(text(prefix_, name)); }
    /// The fields under "name.".
    State child(std::string_view name) const { return {target_, source_, text(prefix_, name, "."), unfinished_}; }

    /// Saves or restores a member that has its own `state` function. To save it waits once for the device.
    template <class T>
        requires requires(T& object, State& state) { object.state(state); }
    void field(std::string_view name, T& object) {
        Unfinished own;
        State inner = child(name);
        inner.unfinished_ = unfinished_ != nullptr ? unfinished_ : &own;
        object.state(inner);
        for (const std::function<void()>& finish : own) {
            finish();
        }
    }

    template <class T>
        requires std::is_arithmetic_v<T>
    void field(std::string_view name, T& value) {
        exchange(name, tensor_type<T>(), {}, &value, sizeof(T));
    }

    /// A vector is restored to its saved length.
    template <class T> void field(std::string_view name, std::vector<T>& values) {
        if (is_restoring()) {
            values.resize(find(name).bytes.size() / sizeof(T));
        }
        exchange(name, tensor_type<T>(), {std::ssize(values)}, values.data(), values.size() * sizeof(T));
    }

    /// An array must already have its shape when it is restored; a file with another is refused.
    template <class T> void field(std::string_view name, Array<T>& array) {
        field(name, array.backend(), array.view(), {array.rows(), array.cols()});
    }

    /// Part of an array, which the file holds in the given shape.
    template <class T>
    void field(std::string_view name, Backend& backend, View<T> view, const std::vector<std::int64_t>& shape) {
        if (is_restoring()) {
            std::vector<T> values(view.size());
            exchange(name, tensor_type<T>(), shape, values.data(), values.size() * sizeof(T));
            upload(backend, view, View<const T>{values.data(), view.rows, view.cols, view.cols});
            return;
        }
        const Download<T> values(backend, view);
        const auto finish = [state = *this, key = std::string(name), shape, values] {
            state.save(key, tensor_type<T>(), shape, values.get().data(), values.get().size() * sizeof(T));
        };
        if (unfinished_ == nullptr || values.has_arrived()) {
            finish();
        } else {
            unfinished_->emplace_back(finish);
        }
    }

  private:
    using Unfinished = std::vector<std::function<void()>>;

    State(Tensors* target, const Tensors* source, std::string prefix, Unfinished* unfinished)
        : target_(target), source_(source), prefix_(std::move(prefix)), unfinished_(unfinished) {}

    const Tensor& find(std::string_view name) const;
    void save(std::string_view name, const char* type, const std::vector<std::int64_t>& shape, const void* data,
              std::size_t size) const;
    void exchange(std::string_view name, const char* type, const std::vector<std::int64_t>& shape, void* data,
                  std::size_t size);

    Tensors* target_;
    const Tensors* source_;
    std::string prefix_;
    /// The arrays that are still on their way, of the outermost member that is being saved; or null.
    Unfinished* unfinished_;
};

} // namespace harmonium

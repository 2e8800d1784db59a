#pragma once

#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/view.hpp>
#include <memory>
#include <type_traits>
#include <vector>

namespace harmonium {

/// Copies host memory into a back end's memory of the same shape.
template <class T> void upload(Backend& backend, View<T> to, View<const std::type_identity_t<T>> from) {
    if (to.rows != from.rows || to.cols != from.cols) {
        throw RunError("cannot upload ", from.rows, " x ", from.cols, " values into ", to.rows, " x ", to.cols);
    }
    if (!to.empty()) {
        backend.upload({to.data, to.stride * sizeof(T), from.data, from.stride * sizeof(T), to.cols * sizeof(T),
                        static_cast<std::size_t>(to.rows)});
    }
}

/// A back end's memory as dense rows on the host. It waits for the device, so keep it out of an update.
template <class T> std::vector<std::remove_const_t<T>> download(Backend& backend, View<T> from) {
    std::vector<std::remove_const_t<T>> values(from.size());
    if (!from.empty()) {
        backend.download({values.data(), from.cols * sizeof(T), from.data, from.stride * sizeof(T),
                          from.cols * sizeof(T), static_cast<std::size_t>(from.rows)});
    }
    return values;
}

/// The same, on its way. It has the values that the memory held when it was made, and `get` waits only if nothing has
/// waited for the device since. So several of them, all made before any is read, cost one wait.
template <class T> class Download {
  public:
    Download(Backend& backend, View<const T> from)
        : backend_(&backend), target_(std::make_shared<Target>(Target{std::vector<T>(from.size()), from.empty()})) {
        if (!from.empty()) {
            backend.queue_download({target_->values.data(), from.cols * sizeof(T), from.data, from.stride * sizeof(T),
                                    from.cols * sizeof(T), static_cast<std::size_t>(from.rows)},
                                   [target = target_] { target->has_arrived = true; });
        }
    }

    bool has_arrived() const { return target_->has_arrived; }

    const std::vector<T>& get() const {
        if (!has_arrived()) {
            backend_->synchronize();
        }
        if (!has_arrived()) {
            throw RunError("a download was lost to an earlier failure of the device");
        }
        return target_->values;
    }

  private:
    /// The back end shares it, since it may write there after this object is gone.
    struct Target {
        std::vector<T> values;
        bool has_arrived;
    };

    Backend* backend_;
    std::shared_ptr<Target> target_;
};

/// A matrix or vector in a back end's memory. New elements are uninitialised.
template <class T> class Array {
  public:
    explicit Array(Backend& backend) : memory_(nullptr, Release{&backend}) {}
    Array(Backend& backend, int count) : Array(backend, 1, count) {}
    Array(Backend& backend, int rows, int cols) : Array(backend) { resize(rows, cols); }

    /// Allocates only to grow past its largest size so far, and then loses the content.
    void resize(int rows, int cols) {
        // An odd number of cache lines to a row keeps rows aligned and spreads a column over the cache's sets.
        constexpr std::int64_t line = 64 / sizeof(T);
        const std::int64_t stride = cols < line ? cols : ((cols + line - 1) / line | 1) * line;
        if (rows * stride > capacity_) {
            memory_.reset();
            capacity_ = 0;
            memory_.reset(static_cast<T*>(backend().allocate(rows * stride * sizeof(T))));
            capacity_ = rows * stride;
        }
        view_ = {memory_.get(), rows, cols, stride};
    }
    void resize(int count) { resize(1, count); }

    /// Takes the shape and content of host memory.
    void assign(View<const T> values) {
        resize(values.rows, values.cols);
        upload(backend(), view_, values);
    }
    void assign(const std::vector<T>& values) { assign(view_of(values)); }
    std::vector<T> to_host() const { return download(backend(), view_); }
    Download<T> queue_to_host() const { return {backend(), view_}; }

    int rows() const { return view_.rows; }
    int cols() const { return view_.cols; }
    Backend& backend() const { return *memory_.get_deleter().backend; }
    View<T> view() { return view_; }
    View<const T> view() const { return view_; }
    operator View<T>() { return view_; }
    operator View<const T>() const { return view_; }

  private:
    struct Release {
        Backend* backend;
        void operator()(T* memory) const { backend->release(memory); }
    };

    std::unique_ptr<T, Release> memory_;
    std::int64_t capacity_ = 0;
    View<T> view_;
};

} // namespace harmonium

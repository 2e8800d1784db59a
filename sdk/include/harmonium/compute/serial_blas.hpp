#pragma once

#include <mutex>

// As in OpenBLAS's cblas.h, which a program that includes every header of the SDK need not have.
extern "C" {
int openblas_get_num_threads();             // NOLINT(readability-redundant-declaration)
void openblas_set_num_threads(int threads); // NOLINT(readability-redundant-declaration,readability-inconsistent-*)
}

namespace harmonium {

/// Keeps OpenBLAS on one thread while it lives, since OpenBLAS rounds differently with each number of them.
///
/// That number belongs to the whole process, and so to the host program: the last of these to end puts it back.
class SerialBlas {
  public:
    SerialBlas() {
        const std::scoped_lock lock(shared().mutex);
        ++shared().holders;
        if (const int threads = openblas_get_num_threads(); threads != 1) {
            shared().own_threads = threads;
            openblas_set_num_threads(1);
        }
    }
    SerialBlas(const SerialBlas&) = delete;
    SerialBlas& operator=(const SerialBlas&) = delete;
    ~SerialBlas() {
        const std::scoped_lock lock(shared().mutex);
        if (--shared().holders == 0 && shared().own_threads != 1) {
            openblas_set_num_threads(shared().own_threads);
            shared().own_threads = 1;
        }
    }

  private:
    struct [[gnu::visibility("default")]] Shared {
        std::mutex mutex;
        int holders = 0;
        int own_threads = 1;
    };

    /// Visible, so that GCC makes it a unique symbol: one for all plugins, though each is loaded on its own.
    [[gnu::visibility("default")]] static Shared& shared() {
        static Shared state;
        return state;
    }
};

} // namespace harmonium

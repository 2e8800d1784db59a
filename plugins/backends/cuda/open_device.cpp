#include "open_device.hpp"

#include "cuda_device.hpp"

#include <map>
#include <mutex>

namespace harmonium::cuda {
namespace {

/// The devices that nobody uses at present.
class Shelf {
  public:
    /// A device's number, and whether its products use TF32.
    using Key = std::pair<int, bool>;

    /// Null if there is none.
    std::unique_ptr<OpenDevice> take(Key key) {
        const std::scoped_lock lock(mutex_);
        auto kept = devices_.extract(key);
        return kept ? std::move(kept.mapped()) : nullptr;
    }

    void put_back(Key key, std::unique_ptr<OpenDevice> open) noexcept {
        // Other libraries of the process may need the memory.
        constexpr std::uint64_t most_kept = 64 << 20;
        try {
            open->copier.wait();
            if (open->pool.idle_bytes() > most_kept) {
                open->pool.free_idle();
            }
            const std::scoped_lock lock(mutex_);
            devices_.emplace(key, std::move(open));
        } catch (const std::exception&) {
            open.reset();
        }
    }

  private:
    std::mutex mutex_;
    std::multimap<Key, std::unique_ptr<OpenDevice>> devices_;
};

} // namespace

std::shared_ptr<OpenDevice> borrow_device(const Options& options) {
    // It is never destroyed, since the CUDA runtime may be gone by then.
    static Shelf& shelf = *new Shelf;
    const Installation installation = find_installation();
    const Shelf::Key key{choose_device(installation, options), options.flag("tf32")};
    std::unique_ptr<OpenDevice> open = shelf.take(key);
    if (!open) {
        open = std::make_unique<OpenDevice>(make_device(installation, key.first, options));
    }
    return {open.release(), [key](OpenDevice* used) { shelf.put_back(key, std::unique_ptr<OpenDevice>(used)); }};
}

} // namespace harmonium::cuda

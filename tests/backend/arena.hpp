#pragma once

#include <cstddef>
#include <map>

namespace harmonium::test {

/// The stand-in's device memory. The host faults if it touches this while the arena is closed.
/// New blocks hold NaNs and have guard bytes on both sides, which AddressSanitizer also watches.
class Arena {
  public:
    explicit Arena(std::size_t capacity);
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    std::size_t free_bytes() const { return capacity_ - taken_; }
    /// Null if there is no room. An address is never used twice.
    void* allocate(std::size_t bytes);
    void release(void* memory);
    /// Whether these bytes lie within one live block.
    bool holds(const void* first, std::size_t bytes) const;

    void open() const;
    void close() const;
    /// The arena must be open.
    bool guards_intact() const;

  private:
    std::size_t capacity_;
    std::size_t taken_ = 0;
    unsigned char* start_;
    std::size_t end_ = 0;
    std::map<const unsigned char*, std::size_t> blocks_;
};

} // namespace harmonium::test

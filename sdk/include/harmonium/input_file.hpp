#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace harmonium {

/// A data file, gzipped or not. Every failure is an InputError that names it.
class InputFile {
  public:
    explicit InputFile(std::string path);

    const std::string& path() const { return path_; }
    bool gzipped() const { return gzipped_; }

    /// Reads up to `size` bytes; fewer means that the file has ended.
    std::size_t read_some(void* buffer, std::size_t size);
    /// Reads `size` bytes, or says that the file is cut short inside `what`.
    void read(void* buffer, std::size_t size, std::string_view what);
    std::string read_rest();
    /// Starts again from the first byte.
    void rewind();

    /// Checks a size that a header claims against what the file can hold, before anything is allocated.
    void require_bytes(double size, std::string_view what) const;
    /// Checks that nothing is left, and with that a gzipped file's checksum.
    void require_end();

  private:
    struct Close {
        void operator()(gzFile_s* file) const;
    };

    std::string path_;
    std::unique_ptr<gzFile_s, Close> file_;
    std::uint64_t size_on_disk_ = 0;
    std::uint64_t position_ = 0;
    bool gzipped_ = false;
};

} // namespace harmonium

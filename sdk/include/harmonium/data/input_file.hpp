#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace harmonium {

/// Bytes that are read in order, such as a file or a member of an archive. Every failure is an InputError
/// that names them.
class Input {
  public:
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    virtual ~Input() = default;

    const std::string& path() const { return path_; }

    /// Reads up to `size` bytes; fewer means that the input has ended.
    std::size_t read_some(void* buffer, std::size_t size);
    /// Reads `size` bytes, or says that the input is cut short inside `what`.
    void read(void* buffer, std::size_t size, std::string_view what);
    std::string read_rest();

    /// Checks a size that a header claims against what the input can hold, before anything is allocated.
    void require_bytes(double size, std::string_view what) const;
    /// Checks that nothing is left, and with that any checksum.
    void require_end();

  protected:
    explicit Input(std::string path) : path_(std::move(path)) {}

    /// How many bytes are stored, and whether they unfold to more.
    std::uint64_t stored_size_ = 0;
    bool deflated_ = false;
    std::uint64_t position_ = 0;

  private:
    virtual std::size_t fetch(void* buffer, std::size_t size) = 0;

    std::string path_;
};

/// A data file, gzipped or not.
class InputFile final : public Input {
  public:
    explicit InputFile(const std::string& name) : InputFile(name, name) {}
    /// The bytes are those of the file `stored`, and messages give the other name.
    InputFile(const std::string& name, const std::string& stored);

    bool gzipped() const { return deflated_; }
    /// Starts again from the first byte.
    void rewind();

  private:
    struct Close {
        void operator()(gzFile_s* file) const;
    };

    std::size_t fetch(void* buffer, std::size_t size) override;

    std::unique_ptr<gzFile_s, Close> file_;
};

/// A file's name as one word of a command that a message suggests.
std::string for_shell(std::string_view path);

} // namespace harmonium

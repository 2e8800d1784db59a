#include <algorithm>
#include <cctype>
#include <cerrno>
#include <harmonium/core/error.hpp>
#include <harmonium/data/input_file.hpp>
#include <sys/stat.h>
#include <system_error>
#include <zlib.h>

namespace harmonium {

void InputFile::Close::operator()(gzFile_s* file) const { gzclose(file); }

InputFile::InputFile(const std::string& name, const std::string& stored) : Input(name) {
    struct stat status{};
    if (stat(stored.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
        throw InputError(path(), ": this is ", S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device",
                         "; name a file");
    }
    file_.reset(gzopen(stored.c_str(), "rbe"));
    if (!file_) {
        throw InputError(path(), ": cannot be opened (", std::generic_category().message(errno),
                         "); check the path and its permissions");
    }
    stored_size_ = status.st_size;
    gzbuffer(file_.get(), 1U << 17U);
    deflated_ = gzdirect(file_.get()) == 0;
}

std::size_t InputFile::fetch(void* buffer, std::size_t size) {
    const std::size_t count = gzfread(buffer, 1, size, file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) {
        throw InputError(path(), ": cannot be read (", std::generic_category().message(errno), ")");
    }
    if (status != Z_OK && (status != Z_BUF_ERROR || count < size)) {
        throw InputError(path(), ": the gzip data is ", status == Z_BUF_ERROR ? "cut short" : "corrupt",
                         "; copy or download the file again");
    }
    return count;
}

void InputFile::rewind() {
    if (gzrewind(file_.get()) != 0) {
        throw InputError(path(), ": cannot be read a second time");
    }
    position_ = 0;
}

std::size_t Input::read_some(void* buffer, std::size_t size) {
    const std::size_t count = fetch(buffer, size);
    position_ += count;
    return count;
}

void Input::read(void* buffer, std::size_t size, std::string_view what) {
    if (read_some(buffer, size) < size) {
        throw InputError(path(), ": the file is cut short at byte ", position_, ", inside ", what,
                         "; copy or download it again");
    }
}

std::string Input::read_rest() {
    std::string content;
    for (std::size_t step = stored_size_ - std::min(stored_size_, position_) + 1;; step = content.size() / 2 + 4096) {
        const std::size_t size = content.size();
        require_memory(static_cast<double>(size + step), path());
        content.resize(size + step);
        if (const std::size_t count = read_some(&content[size], step); count < step) {
            content.resize(size + count);
            return content;
        }
    }
}

void Input::require_bytes(double size, std::string_view what) const {
    constexpr double best_deflate_ratio = 1032;
    const double most = static_cast<double>(stored_size_) * (deflated_ ? best_deflate_ratio : 1);
    if (const double left = most - static_cast<double>(position_); size > left) {
        throw InputError(path(), ": the header promises ", what, " in ", size, " bytes, but the file holds ",
                         deflated_ ? "at most " : "only ", left,
                         "; it is cut short or corrupt, so copy or download it again");
    }
}

void Input::require_end() {
    if (char extra = 0; read_some(&extra, 1) > 0) {
        throw InputError(path(), ": more follows byte ", position_ - 1,
                         ", where the header says the data ends; the file is corrupt or holds several arrays, so "
                         "save it again");
    }
}

std::string for_shell(std::string_view path) {
    std::string word;
    bool is_plain = true;
    for (const char letter : path) {
        is_plain = is_plain && (std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                                std::string_view("/._-").find(letter) != std::string_view::npos);
        word += letter == '\'' ? R"('\'')" : std::string(1, letter);
    }
    return is_plain ? word : text("'", word, "'");
}

} // namespace harmonium

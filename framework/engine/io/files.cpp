#include "engine/io/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <harmonium/core/error.hpp>
#include <harmonium/data/input_file.hpp>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utility>
#include <zlib.h>

namespace harmonium {
namespace {

constexpr std::string_view partial_suffix = ".partial";
constexpr auto signature_attribute = "user.harmonium.written";
constexpr auto lock_name = ".harmonium.lock";

std::string last_error() { return std::generic_category().message(errno); }

/// A partial file's name, up to its process number. Machines that share a folder can share such a number too.
std::string partial_stem(const std::filesystem::path& path) {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const std::string_view name = host.data();
    return text(path.string(), ".", name.substr(0, name.find('.')), ".");
}

/// Removes the partial files that dead processes of this machine have left for this path.
void remove_orphans(const std::filesystem::path& path) {
    const std::filesystem::path stem = std::filesystem::absolute(partial_stem(path));
    std::error_code failure;
    for (const auto& entry : std::filesystem::directory_iterator(stem.parent_path(), failure)) {
        const std::string& name = entry.path().native();
        if (name.starts_with(stem.native()) && name.ends_with(partial_suffix)) {
            if (const auto writer = static_cast<pid_t>(std::strtol(&name[stem.native().size()], nullptr, 10));
                writer > 0 && kill(writer, 0) != 0 && errno == ESRCH) {
                unlink(name.c_str());
            }
        }
    }
}

std::string signature_of(const std::filesystem::path& path, std::string_view writer) {
    std::ifstream file(path, std::ios::binary);
    std::string block(std::size_t{1} << 16U, 0);
    std::int64_t size = 0;
    uLong sum = 0;
    while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
        sum = crc32_z(sum, reinterpret_cast<const Bytef*>(block.data()), file.gcount());
        size += file.gcount();
    }
    return text(writer, " ", size, " ", sum);
}

bool is_still_at(int descriptor, const std::filesystem::path& path) {
    struct stat opened{};
    struct stat named{};
    return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

/// A folder's name may hold spaces, so only its closing quote ends a path, or else punctuation or another path. A
/// folder that exists may hold those too.
std::size_t end_of_path(std::string_view words, std::size_t start) {
    std::size_t known = start;
    std::error_code failure;
    for (std::size_t next = start; next != std::string_view::npos; next = words.find('/', next + 1)) {
        if (!std::filesystem::is_directory(words.substr(start, next + 1 - start), failure)) {
            break;
        }
        known = next;
    }
    const std::string_view line = words.substr(0, words.find_first_of("\"\n", known));
    if (start > 0 && words[start - 1] == '"') {
        return line.size();
    }
    return std::min({line.find(';', known), line.find(": ", known), line.find(" /", known), line.size()});
}

} // namespace

WholeFile::WholeFile(std::filesystem::path path)
    : path_(std::move(path)), partial_(text(partial_stem(path_), getpid(), partial_suffix)) {
    remove_orphans(path_);
    descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
        fail();
    }
}

WholeFile::~WholeFile() {
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
    unlink(partial_.c_str());
}

void WholeFile::fail() const {
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    throw RunError(path_.string(), ": cannot be written (", last_error(), "); ",
                   full ? "free some space on the disk" : "check the folder and its permissions");
}

void WholeFile::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written < 0) {
            fail();
        }
        bytes.remove_prefix(written);
    }
}

void WholeFile::commit(bool durable) {
    if ((durable && fsync(descriptor_) != 0 && errno != EINVAL) || close(std::exchange(descriptor_, -1)) != 0 ||
        rename(partial_.c_str(), path_.c_str()) != 0) {
        fail();
    }
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
    WholeFile file(path);
    file.write(bytes);
    file.commit();
}

std::string read_file(const std::filesystem::path& path) { return InputFile(path.string()).read_rest(); }

bool is_taken(const std::filesystem::path& path) {
    std::error_code failure;
    return std::filesystem::exists(std::filesystem::symlink_status(path, failure));
}

std::string head_of(const std::filesystem::path& path) {
    if (std::error_code failure; !std::filesystem::is_regular_file(path, failure)) {
        return {};
    }
    std::string head(1024, 0);
    head.resize(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
    return head;
}

bool is_partial_of(std::string_view name, std::string_view file) {
    if (!name.ends_with(partial_suffix)) {
        return false;
    }
    const std::filesystem::path with_process(name.substr(0, name.size() - partial_suffix.size()));
    const std::string process = with_process.extension().string();
    return process.size() > 1 && process.find_first_not_of("0123456789", 1) == std::string::npos &&
           with_process.stem().stem() == file;
}

void sign_file(const std::filesystem::path& path, std::string_view writer) {
    const std::string signature = signature_of(path, writer);
    lsetxattr(path.c_str(), signature_attribute, signature.data(), signature.size(), 0);
}

bool is_signed(const std::filesystem::path& path, std::string_view writer) {
    std::array<char, 256> found{};
    return lgetxattr(path.c_str(), signature_attribute, found.data(), found.size() - 1) > 0 &&
           found.data() == signature_of(path, writer);
}

std::string without_folders(std::string_view words) {
    constexpr std::string_view openers = " \t\n\"'(=[";
    std::string kept;
    for (std::size_t at = 0; at < words.size(); ++at) {
        const bool begins_path = words[at] == '/' && at + 1 < words.size() && words[at + 1] != ' ' &&
                                 (at == 0 || openers.find(words[at - 1]) != std::string_view::npos);
        if (begins_path) {
            const std::size_t end = end_of_path(words, at);
            const std::size_t last = words.substr(0, end).find_last_of('/', end - 2);
            if (last > at && words[at + 1] != '/') {
                at = last;
                continue;
            }
        }
        kept += words[at];
    }
    return kept;
}

FolderLock::FolderLock(std::filesystem::path folder, bool shared)
    : folder_(std::move(folder)), is_new_(!is_taken(folder_)) {
    std::error_code failure;
    std::filesystem::create_directories(folder_, failure);
    if (failure) {
        throw InputError(folder_.string(), ": this folder cannot be made (", failure.message(),
                         "); choose another with --out");
    }
    require_writable(folder_);
    lock_file((shared ? LOCK_SH : LOCK_EX) | LOCK_NB);
}

// NFS locks only what is open for writing, which a folder cannot be. The last holder removes the file, so a lock
// counts only if the file is still there once it is taken.
void FolderLock::lock_file(int operation) {
    const std::filesystem::path file = folder_ / lock_name;
    do {
        if (file_descriptor_ >= 0) {
            close(file_descriptor_);
        }
        file_descriptor_ = open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (file_descriptor_ < 0 || flock(file_descriptor_, operation) != 0) {
            if (errno == EWOULDBLOCK) {
                refuse();
            }
            warning_ = text(folder_.string(), " cannot be locked (", last_error(),
                            "), so make sure yourself that no other run uses it");
            return;
        }
    } while (!is_still_at(file_descriptor_, file));
}

void FolderLock::refuse() const {
    close(file_descriptor_);
    throw InputError(folder_.string(), ": another run is using this folder; wait for it, or choose another with --out");
}

FolderLock::~FolderLock() {
    if (file_descriptor_ >= 0) {
        if (flock(file_descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            unlink((folder_ / lock_name).c_str());
        }
        close(file_descriptor_);
    }
    if (is_new_) {
        rmdir(folder_.c_str());
    }
}

void require_writable(const std::filesystem::path& folder) {
    const std::filesystem::path place = folder.empty() ? "." : folder;
    if (access((place / ".").c_str(), W_OK | X_OK) != 0) {
        throw InputError(place.string(), ": no file can be made in this folder (", last_error(),
                         "); choose another with --out");
    }
}

} // namespace harmonium

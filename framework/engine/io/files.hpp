#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace harmonium {

/// A file that appears whole or not at all: it is written beside its place, and renamed by `commit`.
/// A failure to write is a RunError, and leaves an earlier file of that name as it was.
class WholeFile {
  public:
    explicit WholeFile(std::filesystem::path path);
    WholeFile(const WholeFile&) = delete;
    WholeFile& operator=(const WholeFile&) = delete;
    ~WholeFile();

    void write(std::string_view bytes);
    /// A durable file has reached the disk before it takes the earlier one's place.
    void commit(bool durable = false);

  private:
    [[noreturn]] void fail() const;

    std::filesystem::path path_;
    std::filesystem::path partial_;
    int descriptor_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);
std::string read_file(const std::filesystem::path& path);

/// Whether anything has this name, be it a link that leads nowhere.
bool is_taken(const std::filesystem::path& path);

/// The first bytes of a regular file; empty for anything else.
std::string head_of(const std::filesystem::path& path);

/// Whether `name` is what a WholeFile for `file` has on its way, on whichever machine.
bool is_partial_of(std::string_view name, std::string_view file);

/// Notes beside a file's content, in an extended attribute, who wrote it and what. Some file systems keep none.
void sign_file(const std::filesystem::path& path, std::string_view writer);
/// Whether `writer` has signed the file, and it has not changed since.
bool is_signed(const std::filesystem::path& path, std::string_view writer);

/// The text with only the file's name for each absolute path in it, since a folder's name may be a person's.
std::string without_folders(std::string_view words);

/// Makes a folder and keeps other runs out of it for as long as this object lives. A folder that it has made
/// goes with it, if it is still empty.
class FolderLock {
  public:
    /// Those who ask for it `shared` keep out only the others.
    explicit FolderLock(std::filesystem::path folder, bool shared = false);
    FolderLock(const FolderLock&) = delete;
    FolderLock& operator=(const FolderLock&) = delete;
    ~FolderLock();

    /// Empty unless the file system has no locks, where a run must still be possible.
    const std::string& warning() const { return warning_; }

  private:
    void lock_file(int operation);
    [[noreturn]] void refuse() const;

    std::filesystem::path folder_;
    bool is_new_;
    int file_descriptor_ = -1;
    std::string warning_;
};

/// Throws an InputError unless files can be made in the folder.
void require_writable(const std::filesystem::path& folder);

} // namespace harmonium

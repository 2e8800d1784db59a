#pragma once

#include <harmonium/data/input_file.hpp>
#include <vector>
#include <zip.h>

namespace harmonium {

/// A zip archive, through libzip.
class ZipFile {
  public:
    static constexpr std::string_view magic = "PK\3\4";

    explicit ZipFile(const std::string& path);

    std::vector<std::string> names() const;
    /// The archive must outlive the member, whose checksum is verified when it has been read to its end.
    std::unique_ptr<Input> open(const std::string& name) const;

  private:
    std::string path_;
    std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
};

} // namespace harmonium

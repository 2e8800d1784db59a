#pragma once

#include "engine/io/tables.hpp"

#include <filesystem>
#include <string>
#include <string_view>

namespace harmonium {

/// Text that stays text in HTML or SVG, in an element or in a quoted attribute.
std::string escaped(std::string_view raw);

/// One page that needs no other file and no network. Every argument is plain text unless it says otherwise.
class Page {
  public:
    explicit Page(std::string title);

    void heading(const std::string& words);
    void paragraph(const std::string& words);
    void warning(const std::string& words);
    /// The first row holds the column names, and the first column the row names.
    void table(const TextTable& cells);
    void facts(const std::vector<std::pair<std::string, std::string>>& pairs);
    void listing(const std::string& summary, const std::string& content);
    /// Figures stand side by side as far as they fit. `svg` is markup.
    void chart(const std::string& svg);
    /// A wide one has a line to itself, and scrolls under its caption.
    void picture(const std::filesystem::path& file, const std::string& caption, bool is_wide = false);

    std::string html() const;
    /// Whether a file that begins like this is a page of a run or of a comparison.
    static bool is_page(std::string_view head);

  private:
    std::string title_;
    std::string body_;
};

} // namespace harmonium

#include "tools/report/html.hpp"

#include "engine/io/files.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <harmonium/core/error.hpp>

namespace harmonium {
namespace {

constexpr auto style = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 1120px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin-bottom: .5rem; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin: 2rem 0 .75rem; padding-bottom: .25rem; border-bottom: 1px solid #d5dae1 }
dl { display: grid; grid-template-columns: max-content auto; gap: .1rem 1.25rem; margin: 0 }
dt, figcaption { color: #566070 }
dd { margin: 0; overflow-wrap: anywhere }
.wide { overflow-x: auto; margin: .75rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #e6e9ee }
th:first-child { text-align: left; padding-left: 0 }
tbody th { font-weight: 400 }
thead th { border-bottom: 2px solid #9aa3b0 }
figure { display: inline-block; vertical-align: top; width: 530px; max-width: 100%; margin: 0 24px 20px 0 }
@media (min-width: 800px) { figure { max-width: calc(50% - 24px) } }
figure svg, figure img { display: block; max-width: 100%; height: auto }
figure img { image-rendering: pixelated }
figure.wide { display: block; width: auto; max-width: 100%; max-height: 720px; overflow-y: auto }
figcaption { font-size: .9rem; margin-top: .3rem }
.warning { background: #fff4dc; border-left: 4px solid #e69f00; padding: .4rem .8rem }
details { margin: 1rem 0 }
pre { background: #f4f6f8; padding: 1rem; overflow-x: auto }
)";

std::string base64(const std::string& bytes) {
    namespace iterators = boost::archive::iterators;
    using Encoder = iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
    std::string digits(Encoder(bytes.begin()), Encoder(bytes.end()));
    return digits.append((3 - bytes.size() % 3) % 3, '=');
}

/// A report is made to be passed on.
std::string shown(std::string_view words) { return escaped(without_folders(words)); }

} // namespace

std::string escaped(std::string_view raw) {
    constexpr std::string_view special = "&<>\"'";
    constexpr std::array entities{"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    std::string out;
    // XML allows neither broken UTF-8 nor control characters.
    for (const char letter : boost::locale::conv::utf_to_utf<char>(std::string(raw))) {
        if (const std::size_t index = special.find(letter); index != std::string_view::npos) {
            out += entities[index];
        } else {
            out += static_cast<unsigned char>(letter) < ' ' && letter != '\n' ? ' ' : letter;
        }
    }
    return out;
}

Page::Page(std::string title) : title_(std::move(title)) {}

void Page::heading(const std::string& words) { body_ += text("<h2>", shown(words), "</h2>\n"); }
void Page::paragraph(const std::string& words) { body_ += text("<p>", shown(words), "</p>\n"); }
void Page::warning(const std::string& words) { body_ += text("<p class=\"warning\">", shown(words), "</p>\n"); }
void Page::chart(const std::string& svg) { body_ += text("<figure>", svg, "</figure>"); }

void Page::table(const TextTable& cells) {
    body_ += "<div class=\"wide\"><table>\n";
    for (const auto& row : cells) {
        const bool is_head = &row == cells.data();
        body_ += is_head ? "<thead><tr>" : "<tr>";
        for (const std::string& cell : row) {
            const char* tag = is_head || &cell == row.data() ? "th" : "td";
            body_ += text("<", tag, ">", shown(cell), "</", tag, ">");
        }
        body_ += is_head ? "</tr></thead>\n" : "</tr>\n";
    }
    body_ += "</table></div>\n";
}

void Page::facts(const std::vector<std::pair<std::string, std::string>>& pairs) {
    body_ += "<dl>\n";
    for (const auto& [name, value] : pairs) {
        body_ += text("<dt>", escaped(name), "</dt><dd>", shown(value), "</dd>\n");
    }
    body_ += "</dl>\n";
}

void Page::listing(const std::string& summary, const std::string& content) {
    body_ += text("<details><summary>", escaped(summary), "</summary><pre>", shown(content), "</pre></details>\n");
}

void Page::picture(const std::filesystem::path& file, const std::string& caption, bool is_wide) {
    const std::string words = text("<figcaption>", escaped(caption), "</figcaption>");
    body_ += text(is_wide ? "<figure class=\"wide\">" + words : "<figure>", "<img alt=\"", escaped(caption),
                  "\" src=\"data:image/", file.extension() == ".svg" ? "svg+xml" : "png", ";base64,",
                  base64(read_file(file)), "\">", is_wide ? "" : words, "</figure>");
}

bool Page::is_page(std::string_view head) {
    return head.starts_with("<!doctype html>\n") &&
           (head.find("\n<title>Harmonium run: ") != std::string_view::npos ||
            head.find("\n<title>Harmonium comparison: ") != std::string_view::npos);
}

std::string Page::html() const {
    return text("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
                escaped(title_), "</title>\n<style>", style, "</style>\n</head>\n<body>\n<h1>", escaped(title_),
                "</h1>\n", body_, "</body>\n</html>\n");
}

} // namespace harmonium

#include "host/config/syntax.hpp"

#include "host/config/node.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <harmonium/data/encoding.hpp>
#include <sstream>

namespace harmonium::syntax {
namespace {

constexpr std::string_view no_break_space = "\xc2\xa0";
constexpr std::size_t npos = std::string::npos;

void require_depth(int depth, const std::string& file) {
    if (depth > deepest_config) {
        throw InputError(file, ": the config is nested more than ", deepest_config, " levels deep, which is the limit");
    }
}

/// One past the quote that closes the string at `start`, or npos.
std::size_t end_of_string(std::string_view source, std::size_t start) {
    for (std::size_t at = start + 1; at < source.size(); at += source[at] == '\\' ? 2 : 1) {
        if (source[at] == '"') {
            return at + 1;
        }
    }
    return npos;
}

class InfoLines {
  public:
    explicit InfoLines(const std::string& file) : file_(file) {}

    /// The line without its comment, and with spaces around its braces.
    std::string prepare(std::string_view line) {
        ++number_;
        std::string out;
        bool is_key = true;
        while (skip_space(line), !line.empty() && line[0] != ';') {
            if (line.starts_with("#include")) {
                throw error("#include is not supported, so that one file holds the whole config; paste the text in, "
                            "or change values with --set");
            }
            if (line[0] == '#' || line.starts_with("// ")) {
                break;
            }
            const std::string_view token = next_token(line);
            line.remove_prefix(token.size());
            if (token == "{" || token == "}") {
                nest(token == "{");
                is_key = true;
            } else {
                check_word(token, is_key);
                is_key = !is_key;
            }
            out += text(token, " ");
        }
        return out;
    }

    void finish() {
        if (!opened_.empty()) {
            number_ = opened_.back();
            throw error("the { on this line is never closed; add a }");
        }
    }

  private:
    template <class... Parts> InputError error(const Parts&... parts) const {
        return InputError(file_, ": line ", number_, ": ", parts...);
    }

    static void skip_space(std::string_view& line) {
        while (line.starts_with(' ') || line.starts_with('\t') || line.starts_with(no_break_space)) {
            line.remove_prefix(line.starts_with(no_break_space) ? no_break_space.size() : 1);
        }
    }

    std::string_view next_token(std::string_view line) const {
        if (line[0] != '"') {
            return line.substr(
                0, std::max<std::size_t>(1, std::min(line.find_first_of(" \t;{}"), line.find(no_break_space))));
        }
        const std::size_t end = end_of_string(line, 0);
        if (end == npos) {
            throw error("a quotation mark is never closed; end the text with \" on the same line");
        }
        return line.substr(0, end);
    }

    void nest(bool opens) {
        if (opens) {
            opened_.push_back(number_);
            require_depth(static_cast<int>(opened_.size()), file_);
        } else if (opened_.empty()) {
            throw error("this } closes nothing; remove it");
        } else {
            opened_.pop_back();
        }
    }

    void check_word(std::string_view word, bool is_key) const {
        const bool quoted = word[0] == '"';
        if (word[0] == '=' || (is_key && !quoted && (word.find('=') != npos || word.back() == ':'))) {
            throw error("INFO has no \"", word.back() == ':' ? ":" : "=",
                        "\" between a key and its value; write them as in: rate 0.1");
        }
        if (word[0] == '\'' || word.starts_with("“") || word.starts_with("„") || word.starts_with("‘")) {
            throw error("INFO knows only straight double quotes; replace those at ", in_quotes(word), " by \"");
        }
        for (std::size_t at = word.find('\\'); at != npos && word != "\\"; at = word.find('\\', at + 2)) {
            if (at + 1 == word.size() || std::string_view("\\\"nrt").find(word[at + 1]) == npos) {
                throw error("a backslash begins an escape in ", in_quotes(word), "; use / in paths, or double it");
            }
        }
    }

    const std::string& file_;
    int number_ = 0;
    std::vector<int> opened_;
};

/// An INI value without its quotes or its trailing comment.
std::string ini_value(std::string value) {
    boost::trim(value);
    if (const std::size_t end = value.starts_with('"') ? value.find('"', 1) : npos; end != npos) {
        const std::size_t next = value.find_first_not_of(" \t", end + 1);
        if (next == npos || value[next] == ';' || value[next] == '#') {
            return value.substr(1, end - 1);
        }
    }
    return value.substr(0, std::min({value.find(" ;"), value.find(" #"), value.find("\t;"), value.find("\t#")}));
}

} // namespace

std::string decode(const std::string& bytes, const std::string& file) {
    std::string source = as_text(bytes);
    if (source.find('\0') != npos) {
        throw InputError(file,
                         ": this is not text in UTF-8; save the config as UTF-8, or name a data file with --data");
    }
    boost::replace_all(source, "\r\n", "\n");
    std::ranges::replace(source, '\r', '\n');
    return source;
}

std::string prepare_info(const std::string& source, const std::string& file) {
    InfoLines lines(file);
    std::istringstream stream(source);
    std::string out;
    for (std::string line; std::getline(stream, line);) {
        out += lines.prepare(line) + '\n';
    }
    lines.finish();
    return out;
}

std::string prepare_ini(const std::string& source, const std::string& file) {
    std::istringstream stream(source);
    std::string out;
    int number = 0;
    for (std::string line; std::getline(stream, line);) {
        ++number;
        boost::replace_all(line, no_break_space, " ");
        boost::trim(line);
        const std::size_t equals = line.find('=');
        if (line.empty() || line[0] == ';' || line[0] == '#') {
            continue;
        }
        // The line number keeps each name apart, so that a repeated one is judged as in the other formats.
        if (const std::size_t end = line.find(']'); line[0] == '[' && end != npos) {
            out += text("[", number, ":", boost::trim_copy(line.substr(1, end - 1)), "]\n0:", ini_placeholder, "=\n");
        } else if (line[0] != '[' && equals != npos && equals > 0) {
            out += text(number, ":", line.substr(0, equals), "=", ini_value(line.substr(equals + 1)), "\n");
        } else {
            throw InputError(file, ": line ", number, ": ", in_quotes(line), " is neither [section] nor key = value");
        }
    }
    return out;
}

void require_shallow_json(const std::string& source, const std::string& file) {
    int depth = 0;
    for (std::size_t at = 0; at < source.size(); at = source[at] == '"' ? end_of_string(source, at) : at + 1) {
        depth += source[at] == '{' || source[at] == '[' ? 1 : 0;
        depth -= source[at] == '}' || source[at] == ']' ? 1 : 0;
        require_depth(depth, file);
    }
}

void require_shallow_xml(const std::string& source, const std::string& file) {
    int depth = 0;
    for (std::size_t at = source.find('<'); at != npos; at = source.find('<', at)) {
        const std::string_view tag = std::string_view(source).substr(at);
        if (tag.starts_with("<!--") || tag.starts_with("<![CDATA[") || tag.starts_with("<?")) {
            at = source.find(tag[1] == '?' ? "?>" : (tag[2] == '-' ? "-->" : "]]>"), at + 2);
            continue;
        }
        if (tag.starts_with("<!")) {
            throw InputError(file, ": a config has no use for a DOCTYPE or entities; remove ",
                             in_quotes(tag.substr(0, tag.find('\n'))));
        }
        for (++at; at < source.size() && source[at] != '>'; ++at) {
            if (source[at] == '"' || source[at] == '\'') {
                at = std::min(source.find(source[at], at + 1), source.size());
            }
        }
        if (tag.starts_with("</")) {
            depth = std::max(depth - 1, 0);
        } else if (at < source.size() && source[at - 1] != '/') {
            require_depth(depth++, file);
        }
    }
}

} // namespace harmonium::syntax

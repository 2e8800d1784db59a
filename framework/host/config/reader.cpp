#include "host/config/reader.hpp"

#include "host/config/syntax.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/property_tree/info_parser.hpp>
#include <boost/property_tree/ini_parser.hpp>
#include <boost/property_tree/json_parser.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <harmonium/data/input_file.hpp>
#include <set>
#include <sstream>

namespace harmonium {
namespace {

namespace pt = boost::property_tree;

constexpr std::size_t largest_config = 1U << 20U;
constexpr std::size_t most_siblings = 4096;

/// Takes the line numbers off the names that syntax::prepare_ini wrote.
pt::ptree from_ini(const pt::ptree& tree) {
    pt::ptree result(tree.data());
    for (const auto& [numbered, child] : tree) {
        if (const std::string key = numbered.substr(numbered.find(':') + 1); key != syntax::ini_placeholder) {
            result.push_back({key, from_ini(child)});
        }
    }
    return result;
}

pt::ptree parse(const std::string& source, const std::string& file) {
    const std::string extension = boost::to_lower_copy(std::filesystem::path(file).extension().string());
    pt::ptree tree;
    std::istringstream stream(source);
    if (extension == ".json") {
        syntax::require_shallow_json(source, file);
        pt::read_json(stream, tree);
    } else if (extension == ".xml") {
        syntax::require_shallow_xml(source, file);
        pt::read_xml(stream, tree, pt::xml_parser::no_comments | pt::xml_parser::trim_whitespace);
        if (tree.size() == 1 && (tree.front().first == "harmonium" || tree.front().first == "config")) {
            return tree.front().second;
        }
    } else if (extension == ".ini") {
        stream.str(syntax::prepare_ini(source, file));
        pt::read_ini(stream, tree);
        return from_ini(tree);
    } else if (extension == ".yaml" || extension == ".yml" || extension == ".toml") {
        throw InputError(file, ": a config is in INFO (.info), JSON, INI or XML; write it in one of these");
    } else {
        stream.str(syntax::prepare_info(source, file));
        pt::read_info(stream, tree);
    }
    return tree;
}

void absorb(Node& node, const pt::ptree& tree);

/// An item of a JSON array: a word of a list, a {"type": ...} object, or an object of named entries.
void absorb_item(Node& node, const pt::ptree& item) {
    if (const auto type = item.find("type"); type != item.not_found()) {
        pt::ptree options = item;
        options.erase("type");
        absorb(node.add(type->second.data()), options);
    } else if (!item.empty()) {
        absorb(node, item);
    } else if (node.key == "preprocess") {
        node.add(item.data());
    } else {
        node.value += text(node.value.empty() ? "" : " ", item.data());
    }
}

void absorb(Node& node, const pt::ptree& tree) {
    if (!tree.data().empty()) {
        if (!node.value.empty()) {
            throw node.error("this key is given twice; remove one");
        }
        node.value = tree.data();
    }
    if (tree.size() > most_siblings) {
        throw node.error("more than ", most_siblings, " entries stand side by side, which is the limit");
    }
    std::set<std::string> seen;
    for (const auto& [key, child] : tree) {
        if (key.empty()) {
            absorb_item(node, child);
        } else if (key == "<xmlattr>") {
            absorb(node, child);
        } else if (const bool is_step =
                       (node.key == "preprocess" || node.key == "columns") && key.find('.') == std::string::npos;
                   !is_step && !seen.insert(key).second) {
            throw node.at(key).error("this key is given twice; remove one, or join the two");
        } else if (is_step || (node.key == "variants" && child.data().empty())) {
            absorb(node.add(key), child); // A chain may hold one type twice, and a name such as "rate 0.1" is no path.
        } else {
            absorb(node.reach(key), child);
        }
    }
}

} // namespace

Node read_config(const std::filesystem::path& file) {
    InputFile input(file.string());
    std::string bytes(largest_config + 1, 0);
    bytes.resize(input.read_some(bytes.data(), bytes.size()));
    return parse_config(bytes, {file.string(), std::filesystem::absolute(file).parent_path()});
}

Node parse_config(const std::string& bytes, const Origin& origin) {
    if (bytes.size() > largest_config) {
        throw InputError(origin.name, ": a config is at most 1 MiB; if this is a data file, name it with --data");
    }
    Node root{.origin = origin};
    try {
        absorb(root, parse(syntax::decode(bytes, origin.name), origin.name));
    } catch (const pt::file_parser_error& error) {
        throw InputError(origin.name, ": line ", error.line(), ": ", error.message(), "; mend the syntax there",
                         origin.name.ends_with(".json") ? " (JSON has no comments, no trailing commas and no NaN)"
                                                        : "");
    }
    return root;
}

} // namespace harmonium

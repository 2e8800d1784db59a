#include "engine/data/classes.hpp"

#include "engine/data/words.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <map>
#include <set>

namespace harmonium {
namespace {

std::optional<double> as_number(const std::string& label) {
    double value = 0;
    const auto [end, status] = std::from_chars(label.data(), label.data() + label.size(), value);
    return status == std::errc() && end == label.data() + label.size() && std::isfinite(value) ? std::optional(value)
                                                                                               : std::nullopt;
}

std::optional<int> class_or_other(const std::vector<std::string>& classes, const std::string& label) {
    const std::optional<int> own = find_class(classes, label);
    return own || label.empty() ? own : find_class(classes, std::string(other_word));
}

} // namespace

std::vector<std::string> class_names(const std::vector<std::string>& labels) {
    std::set<std::string> distinct(labels.begin(), labels.end());
    distinct.erase("");
    const std::vector<std::string> spelled(distinct.begin(), distinct.end());
    const std::vector<std::string> plain = plain_labels(spelled);
    const bool numeric =
        std::ranges::all_of(plain, [](const std::string& name) { return as_number(name).has_value(); });
    std::map<std::pair<double, std::string_view>, std::string_view> order;
    for (std::size_t index = 0; index < plain.size(); ++index) {
        order[{numeric ? as_number(plain[index]).value_or(0) : 0, plain[index]}] = spelled[index];
    }
    std::vector<std::string> names;
    names.reserve(order.size());
    for (const auto& entry : order) {
        names.emplace_back(entry.second);
    }
    return names;
}

std::optional<int> find_class(const std::vector<std::string>& classes, const std::string& label) {
    auto found = std::ranges::find(classes, label);
    if (found == classes.end() && std::ranges::count(classes, label_text(label), label_text) == 1) {
        found = std::ranges::find(classes, label_text(label), label_text);
    }
    return found == classes.end() ? std::nullopt : std::optional<int>(found - classes.begin());
}

std::vector<int> class_indices(const Table& data, const std::vector<std::string>& classes) {
    std::map<std::string_view, int> places;
    for (const std::string& name : classes) {
        places.emplace(name, places.size());
    }
    std::vector<int> indices;
    for (const std::string& label : data.labels) {
        if (!places.contains(label)) {
            const std::optional<int> place = class_or_other(classes, label);
            if (!place && label.empty()) {
                throw InputError(data.origin, ": row ", data.row_number(static_cast<int>(indices.size())),
                                 " has no label; fill it in, or set data.missing to drop");
            }
            if (!place) {
                throw InputError(data.origin, ": row ", data.row_number(static_cast<int>(indices.size())),
                                 " has the class ", in_quotes(label),
                                 ", which was never seen in training; remove such rows, or train on some");
            }
            places[label] = *place;
        }
        indices.push_back(places[label]);
    }
    return indices;
}

std::vector<int> known_class_indices(Host& host, const Table& data, const std::vector<std::string>& classes) {
    std::map<std::string_view, int> places{{"", -1}};
    std::vector<int> indices;
    bool has_warned = false;
    for (const std::string& label : data.labels) {
        const bool is_new = !places.contains(label);
        if (is_new) {
            places[label] = class_or_other(classes, label).value_or(-1);
        }
        if (is_new && places[label] < 0 && !has_warned) {
            host.warn(text(data.origin, ": row ", data.row_number(static_cast<int>(indices.size())), " has the class ",
                           in_quotes(label), ", which was never seen in training; such a label is summed out"));
            has_warned = true;
        }
        indices.push_back(places[label]);
    }
    return indices;
}

std::vector<std::string> plain_labels(std::vector<std::string> labels) {
    std::map<std::string, std::string> plain;
    std::set<std::string_view> taken;
    for (const std::string& label : labels) {
        if (!plain.contains(label) && !taken.insert(plain.emplace(label, label_text(label)).first->second).second) {
            return labels;
        }
    }
    for (std::string& label : labels) {
        label = plain[label];
    }
    return labels;
}

std::string doubt_about_classes(const std::vector<std::string>& labels) {
    std::map<std::string, std::string_view> spellings;
    for (const std::string_view name : std::set<std::string_view>(labels.begin(), labels.end())) {
        std::string folded = boost::to_lower_copy(std::string(name));
        std::erase_if(folded, [](char letter) { return letter == ' ' || letter == '\t'; });
        if (const auto [first, is_new] = spellings.emplace(folded, name); !is_new) {
            return text("the labels ", in_quotes(first->second), " and ", in_quotes(name),
                        " differ only in case or spaces, but are two classes; if they are one, spell them alike");
        }
    }
    return {};
}

} // namespace harmonium

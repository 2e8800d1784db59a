#include "engine/data/sources.hpp"
#include "engine/data/former_encoding.hpp"
#include "engine/data/groups.hpp"
#include "engine/data/identifiers.hpp"
#include "engine/data/lags.hpp"
#include "engine/data/rare_words.hpp"
#include "engine/data/reader_choice.hpp"
#include "engine/data/row_weights.hpp"
#include "engine/data/totals.hpp"

#include "engine/data/classes.hpp"
#include "engine/data/notation.hpp"
#include "engine/data/pivot.hpp"
#include "host/config/schema.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <harmonium/toolkit/binary_array.hpp>
#include <sstream>

namespace harmonium {
namespace {

/// Gives a reader the encoding that its stored run has had.
void keep_former_encoding(Options& options) {
    if (has_former_rules(options) && options.has("file") && !options.has("encoding")) {
        options.set("encoding", former_encoding(options.text("file")));
    }
}

ReadRequest request_for(const std::string& split, std::uint64_t seed) {
    return {.split = split, .random = Random(seed, "source").branch(split), .shared = Random(seed, "distribution")};
}

void pass_on_warnings(Session& session, const Table& data, const std::string& origin) {
    for (const std::string& warning : data.warnings) {
        session.warn(text(origin, ": ", warning));
    }
}

/// The file in the option `labels` or `weights`, which has one for each row.
std::vector<std::string> read_beside(Session& session, const Choice& source, const char* option, ReadRequest request,
                                     int rows) {
    const std::string& file = source.options.text(option);
    Node node{.key = option, .path = source.options.path(option), .value = file};
    for (const char* shared : {"encoding", "rules"}) {
        if (source.options.has(shared)) {
            node.add(shared, source.options.text(shared));
        }
    }
    request.labels_only = true;
    Choice reader = choose_source(session, node, {});
    keep_former_encoding(reader.options);
    Table data = session.make<Source>(reader)->read(request);
    pass_on_warnings(session, data, file);
    if (data.labels.empty()) {
        data.labels = as_labels(data.rows, file);
    }
    // Above words, only the count tells a header from a label.
    if (std::ssize(data.labels) - 1 == rows && !parse_number(data.labels[0]) &&
        std::ranges::count(data.labels, data.labels[0]) == 1) {
        session.notice(text(file, ": skipped ", in_quotes(data.labels[0]), " as a header"));
        data.labels.erase(data.labels.begin());
    }
    if (std::ssize(data.labels) != rows) {
        throw InputError(file, " holds ", data.labels.size(), " ", option, ", but there are ", rows,
                         " rows; check that ", node.path, " belongs to these rows");
    }
    return std::move(data.labels);
}

void set_against_rest(const Choice& source, const std::string& split, Table& data, const std::string& wanted) {
    const std::vector<std::string> classes = class_names(data.labels);
    const std::optional<int> found = find_class(classes, wanted);
    if (classes.empty() || (split == "train" && !found)) {
        throw source.options.error("negative_class", "no row has the label ", in_quotes(wanted),
                                   "; `harmonium data` lists the classes");
    }
    // A number gets its shortest form, unless that is another class.
    const std::string plain = label_text(wanted);
    const std::string negative = std::ranges::count(classes, plain, label_text) > 1 ? wanted : plain;
    for (std::string& label : data.labels) {
        if (!label.empty()) {
            label = found && label == classes[*found] ? negative : text("not ", negative);
        }
    }
}

void settle_labels(Session& session, const Choice& source, Table& data, const Expectation& expected,
                   std::uint64_t seed) {
    const Options& options = source.options;
    if (options.has("labels")) {
        if (!data.labels.empty()) {
            throw options.error("labels", "the rows have labels of their own already; keep one of the two");
        }
        data.labels = read_beside(session, source, "labels", request_for(data.split, seed), data.rows.count());
    }
    if (!expected.labels_wanted && !expected.labels_welcome) {
        data.labels.clear();
    } else if (options.has("negative_class")) {
        set_against_rest(source, data.split, data, options.text("negative_class"));
    } else if (!expected.schema.negative_class.empty() && !data.labels.empty()) {
        set_against_rest(source, data.split, data, expected.schema.negative_class);
    }
    if (const std::string doubt = doubt_about_classes(data.labels); !doubt.empty()) {
        session.warn(text(data.origin, ": ", doubt));
    }
}

void read_weights(Session& session, const Choice& source, Table& data, std::uint64_t seed) {
    data.weights.clear();
    for (const std::string& word :
         read_beside(session, source, "weights", request_for(data.split, seed), data.rows.count())) {
        const std::optional<double> weight = parse_number(word);
        if (!weight) {
            throw InputError(source.options.text("weights"), ": row ", data.weights.size() + 1, ": ", in_quotes(word),
                             " is not a number; give each row a weight of at least 0");
        }
        data.weights.push_back(static_cast<float>(*weight));
    }
}

void keep_range(Table& data, const Options& options) {
    const std::string_view range = options.text("only");
    const std::size_t dash = range.find('-');
    const double rows = data.rows.count() + static_cast<double>(data.empty_rows.size());
    const auto bound = [](std::string_view digits, double open) {
        return trimmed(digits).empty() ? open : parse_number(trimmed(digits)).value_or(0);
    };
    const double first = bound(range.substr(0, dash), range.empty() ? 0 : 1);
    const double last = dash == std::string_view::npos ? first : bound(range.substr(dash + 1), rows);
    const bool is_inside = first >= 1 && first <= last && last <= rows;
    if (!is_inside || first != std::floor(first) || last != std::floor(last)) {
        throw options.error("only", in_quotes(range), " is no range of the ", rows, " rows of ", data.origin,
                            "; give one such as \"1-", rows, "\"");
    }
    data.cut(static_cast<int>(first) - 1, static_cast<int>(last));
}

/// A program's own rows have been through no reader.
void require_consistent(const Table& data) {
    for (const auto& [size, what] :
         {std::pair(data.labels.size(), "labels"), std::pair(data.weights.size(), "weights")}) {
        if (size > 0 && std::cmp_not_equal(size, data.rows.count())) {
            throw InputError(data.origin, ": there are ", size, " ", what, " for ", data.rows.count(),
                             " rows; give one for each");
        }
    }
}

/// `reweight` alone, or with a number, stands for its option `identity`.
void spell_out_reweight(Node& source) {
    if (source.find("reweight") == nullptr) {
        return;
    }
    Node& node = source.reach("reweight");
    const std::string value = std::exchange(node.value, "");
    if (value == "false") {
        source.erase("reweight");
    } else if (node.find("identity") == nullptr || !value.empty()) {
        node.set("identity", value.empty() || value == "true" ? usual_identity : value, node.origin);
    }
}

/// A pivoted table is mostly missing values.
void keep_pivoted_gaps(Node& source) {
    if (source.find("pivot") != nullptr && source.find("missing") == nullptr) {
        source.add("missing", "keep");
    }
}

ImageShape read_shape(const Choice& source, int width) {
    std::string words = source.options.text("shape");
    std::ranges::replace(words, 'x', ' ');
    std::istringstream stream(words);
    ImageShape shape;
    if (!(stream >> shape.height >> shape.width) || !(stream >> std::ws).eof() || !shape ||
        std::int64_t{shape.height} * shape.width != width) {
        throw source.options.error(
            "shape", "give a height and a width, such as \"8 8\", whose product is the row length ", width);
    }
    return shape;
}

/// The rows without a NaN. Anything else that is not finite is an error, and so is NaN unless it is allowed.
std::vector<int> complete_rows(const Table& data, const Choice& source) {
    std::vector<int> complete;
    const bool allowed = source.options.text("missing") != "error";
    data.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::span values(block.row(row).data, block.cols);
            const auto bad = std::ranges::find_if(
                values, [&](float value) { return std::isinf(value) || (std::isnan(value) && !allowed); });
            if (bad != values.end()) {
                throw InputError(data.place(first + row, static_cast<int>(bad - values.begin())), " is ",
                                 std::isnan(*bad) ? text("NaN or missing; mend it, or set ",
                                                         source.options.path("missing"), " to drop or mean, or to keep")
                                                  : "infinite, or too large for float32; mend or rescale it");
            }
            if (!allowed || std::ranges::none_of(values, [](float value) { return std::isnan(value); })) {
                complete.push_back(first + row);
            }
        }
    });
    return complete;
}

void handle_missing(Session& session, Table& data, const Choice& source) {
    if (data.rows.compact()) {
        return;
    }
    const std::vector<int> complete = complete_rows(data, source);
    const auto incomplete = data.rows.count() - std::ssize(complete);
    if (incomplete == 0) {
        return;
    }
    data.incomplete_rows = static_cast<int>(incomplete);
    if (source.options.text("missing") == "drop") {
        session.warn(
            text(data.origin, ": dropped ", incomplete, " of ", data.rows.count(), " rows, which have missing values"));
        data.keep(complete);
    }
}

/// Those with fewer values than `least`.
std::vector<int> empty_columns(const Rows& rows, int least = 1) {
    if (!rows.has_gaps()) {
        return {};
    }
    std::vector<int> counts(rows.width());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int col = 0; col < block.cols; ++col) {
                counts[col] += std::isnan(block(row, col)) ? 0 : 1;
            }
        }
    });
    std::vector<int> empty = evenly_spaced(0, rows.width());
    std::erase_if(empty, [&](int col) { return counts[col] >= least; });
    return empty;
}

/// But for those that the user has `kept`, and unless nothing would be left. Of a few values among many rows, a model
/// could only keep copies, and a split might have none.
void leave_out_empty_columns(Session& session, Table& data, std::string_view kept) {
    const int least = data.rows.count() >= 5 * many_copies ? many_copies : 1;
    std::vector<int> empty = empty_columns(data.rows, least);
    const std::vector<bool> is_kept = columns_in(data, kept);
    std::erase_if(empty, [&](int col) { return is_kept[col]; });
    if (empty.empty() || std::ssize(empty) == data.rows.width()) {
        return;
    }
    const bool is_one = empty.size() == 1;
    data.decisions.push_back(
        text("left out: ", is_one ? "column " : "columns ", some_of(data.columns, empty),
             is_one ? ", which has" : ", which have",
             empty == empty_columns(data.rows) ? " no value in any row" : text(" under ", least, " values")));
    session.notice(text(data.origin, ": ", data.decisions.back()));
    leave_out_columns(data, empty);
}

/// Whether the columns are a table's, each with a meaning of its own, and are judged as such.
bool is_judged_as_table(const Table& data, const Options& options) {
    return !has_former_rules(options) && !(data.columns.names.empty() && data.columns.numbers.empty()) &&
           data.columns.alphabet.empty() && data.rows.sparse_cells() == nullptr;
}

/// It runs twice, since totals are told by their sums, and only once they are gone may a column be all dates.
void read_notations(Session& session, Table& data, const Expectation& expected, bool is_table, bool is_last) {
    if (expected.width > 0) {
        follow_notations(data, expected.schema, is_last);
    } else if (is_table) {
        find_notations(session, data, expected.word_columns, is_last);
    }
}

void follow_words(Session& session, Table& data, const Expectation& expected) {
    const Schema& known = expected.schema;
    if (const std::string& alphabet = data.columns.alphabet; alphabet != known.alphabet && !alphabet.empty()) {
        throw InputError(data.origin, ": it holds sequences of ", alphabet, ", and ", expected.owner,
                         " does not; check the file");
    }
    for (const std::string& warning :
         recode(data, expected.admits_words ? with_other_word(known.words) : known.words)) {
        session.warn(warning);
    }
}

} // namespace

Choice choose_source(Session& session, const Node& node, const Node& shared) {
    Node merged = node;
    for (const Node& option : shared.children) {
        if (const Node* own = merged.find(option.key); own == nullptr || own->origin.order < option.origin.order) {
            merged.erase(option.key);
            merged.children.push_back(option);
        }
    }
    Node file = main_option(merged, "file");
    file.key = "file";
    file.children.clear();
    merged.value.clear();
    merged.replaced.clear();
    merged.origin.order = 0;
    merged.erase("file");
    spell_out_reweight(merged);
    keep_pivoted_gaps(merged);
    if (file.value.empty()) {
        if (merged.at("type").value.empty()) {
            throw node.error("name a file, or a generator as in: ", node.key, " { type bars_and_stripes }");
        }
        return session.choose(Kind::source, merged, "");
    }
    merged.children.push_back(file);
    return session.choose(Kind::source, merged,
                          merged.find("type") != nullptr ? "" : reader_for(session, locate(file), merged));
}

Choice memory_source(const Node& node, const Node& shared) {
    static const Descriptor descriptor{.abi = abi_version,
                                       .kind = Kind::source,
                                       .name = "memory",
                                       .summary = "Rows that a program has handed over",
                                       .options = Source::common_options.data(),
                                       .option_count = Source::common_options.size(),
                                       .common_option_count = Source::common_options.size(),
                                       .create = nullptr,
                                       .recognise = nullptr};
    if (!node.value.empty()) {
        throw node.error("these rows are given in memory, and by this file too; keep one");
    }
    Node merged = node;
    merged.children.insert(merged.children.begin(), shared.children.begin(), shared.children.end());
    spell_out_reweight(merged);
    keep_pivoted_gaps(merged);
    return {{&descriptor, {}}, read_options(merged, Source::common_options, "a table in memory")};
}

void write_source(Node& node, const Choice& source) {
    node.add("type", source.name());
    source.write_options(node);
    node.value = node.at("file").value;
    node.erase("file");
}

Table read_source(Session& session, const Choice& source, const std::string& split, std::uint64_t seed,
                  const Expectation& with_lags, const Group* noise_units, const Table* in_memory) {
    const Expectation expected = without_lags(with_lags);
    Choice reader = source;
    follow_schema(reader, expected.schema);
    keep_former_encoding(reader.options);
    const Options& options = reader.options;
    ReadRequest request = request_for(split, seed);
    request.units = noise_units;
    request.width = expected.width;
    request.columns = expected.schema;
    request.settled = expected.schema.reader == source.name() ? expected.schema.settled : Settings();
    request.labels_wanted = expected.labels_wanted;
    request.takes_words = expected.takes_words || holds_words(expected.schema);
    request.word_columns = expected.word_columns;
    request.fields_wanted = expected.fields_wanted;
    request.seeks_label = expected.seeks_label || options.has("negative_class");
    request.labels_welcome = expected.labels_welcome;
    expect_weight_column(request, expected);
    expect_group_column(request, options);
    if (options.has("pivot")) {
        request_long_layout(request, options);
    }
    Table data = in_memory != nullptr ? *in_memory : session.make<Source>(reader)->read(request);
    data.split = split;
    data.origin = options.has("file") ? options.text("file") : text(options.path(), " (", source.name(), ")");
    if (!data.columns.names.empty() && std::ssize(data.columns.names) != data.rows.width()) {
        throw RunError(source.name(), " gave ", data.columns.names.size(), " names for ", data.rows.width(),
                       " columns");
    }
    if (in_memory != nullptr) {
        require_consistent(data);
    }
    spell_alphabet(data.columns, data.rows.width());
    pass_on_warnings(session, data, data.origin);
    add_absent_columns(data, expected);
    const bool is_table = is_judged_as_table(data, options) && !options.has("pivot");
    if (options.has("pivot")) {
        pivot(session, data, options, expected.schema, expected.fields_wanted);
    }
    read_notations(session, data, expected, is_table, false);
    settle_labels(session, source, data, expected, seed);
    take_weight_column(session, data, options, expected);
    take_group_column(data, options);
    if (options.has("weights")) {
        read_weights(session, source, data, seed);
    }
    leave_out_unknown_columns(session, data, data.origin, expected, in_memory == nullptr);
    // A program that asks about its rows needs an answer for each.
    if (is_table && (in_memory == nullptr || expected.width == 0)) {
        leave_out_totals(session, data, expected.schema);
    }
    blank_out(data, missing_values(options));
    if (options.has("only")) {
        keep_range(data, options);
    }
    read_notations(session, data, expected, is_table, true);
    // An answer for each row needs neither labels nor weights.
    expected.labels_wanted ? settle_weights(session, data, options) : data.weights.clear();
    if (is_table && expected.width == 0) {
        leave_out_empty_columns(session, data, expected.kept_columns);
    }
    if (is_table && expected.width == 0 && data.rows.count() > 0 && options.text("identifiers") == "drop") {
        remark_on_long_layout(session, data);
        leave_out_identifiers(session, data, options, expected.kept_columns);
    }
    if (options.has("shape")) {
        data.image = read_shape(source, data.rows.width());
    }
    handle_missing(session, data, source);
    if (data.rows.count() == 0 || data.rows.width() == 0) {
        throw InputError(data.origin, ": no ", data.rows.count() == 0 ? "rows" : "columns",
                         " of numbers are left; check the file and its options");
    }
    match_columns(session, data, data.origin, options, expected);
    settle_lags(data, options, with_lags);
    if (expected.width == 0) {
        tidy_words(session, data, expected.word_columns, expected.takes_words && !has_former_rules(options));
    } else {
        follow_words(session, data, with_lags);
    }
    if (expected.labels_wanted) {
        reweight(session, data, options);
    }
    return data;
}

Schema schema_of(const Choice& source, const Table& data) {
    Schema schema = data.columns;
    schema.reader = source.name();
    schema.negative_class = source.options.has("negative_class") ? source.options.text("negative_class") : "";
    schema.keeps_gaps = source.options.text("missing") == "keep";
    if (source.options.has("missing_values")) {
        schema.missing_values = source.options.text("missing_values");
    }
    schema.rows = data.rows.count();
    return schema;
}

void follow_schema(Choice& source, const Schema& schema) {
    if (schema.missing_values && !source.options.has("missing_values")) {
        source.options.set("missing_values", *schema.missing_values);
    }
    for (const auto& [option, value] : schema.settled) {
        if (source.name() == schema.reader && source.options.has(option) && source.options.text(option) == "auto") {
            source.options.set(option, value);
        }
    }
}

void require_values(const Table& data) {
    if (const std::vector<int> empty = empty_columns(data.rows); !empty.empty()) {
        throw InputError(data.origin, ": ", column_text(data.columns, empty.front()),
                         " has no value in any row, from row 1 to ", data.rows.count(),
                         ", so nothing can be learned of it; leave it out with data.ignore");
    }
}

void fill_missing(Session& session, Table& data, const std::vector<float>& means) {
    if (!data.rows.has_gaps()) {
        return;
    }
    std::int64_t missing = 0;
    data.rows.map_values([&](Matrix all) {
        for (std::int64_t index = 0; index < all.size(); ++index) {
            const auto col = static_cast<int>(index % all.cols);
            if (!std::isnan(all.data[index]) || data.unseen.contains({static_cast<int>(index / all.cols), col})) {
                continue;
            }
            if (holds_words(data.columns, col)) {
                throw InputError(data.place(static_cast<int>(index / all.cols), col),
                                 " is missing, and categories have no mean; set data.missing to keep or drop");
            }
            all.data[index] = means[col];
            ++missing;
        }
    });
    session.warn(
        text(data.origin, ": replaced ", missing, " missing values by their columns' means in the training rows"));
}

} // namespace harmonium

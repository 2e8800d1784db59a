#include "engine/data/splits.hpp"

#include "engine/data/copies.hpp"
#include "engine/data/groups.hpp"
#include "engine/data/row_weights.hpp"
#include "engine/io/safetensors.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

namespace harmonium {
namespace {

constexpr std::array data_options{
    Option::real("test_fraction", 0, "the share of the training file that is set aside as test rows")
        .at_least(0)
        .below(1),
    Option::real("validation_fraction", 0, "the same for validation rows").at_least(0).below(1),
    Option::integer("folds", automatic, "cut the training file into this many folds").at_least(3),
    Option::integer("fold", automatic, "the fold that tests, from 1; the next one validates").at_least(1),
};
constexpr std::array split_names{"train", "validation", "test"};

std::vector<std::string> own_keys() {
    std::vector<std::string> keys{split_names.begin(), split_names.end()};
    keys.emplace_back("noise");
    for (const Option& option : data_options) {
        keys.emplace_back(option.name);
    }
    return keys;
}

std::vector<std::string> reader_keys(Session& session) {
    std::set<std::string> keys{"type"};
    for (const Entry& entry : session.registry().list(Kind::source)) {
        for (const Option& option : entry.options()) {
            keys.emplace(option.name, std::strcspn(option.name, "."));
        }
    }
    return {keys.begin(), keys.end()};
}

void require_consistent(const DataPlan& plan) {
    const Options& options = plan.options;
    if (options.has("folds") != options.has("fold") ||
        (options.has("fold") && options.integer("fold") > options.integer("folds"))) {
        throw options.error("fold",
                            "give both folds and a fold from 1 to that number; compare { folds N } runs them all");
    }
    for (const std::string split : {"validation", "test"}) {
        const bool has_file = std::ranges::count(plan.sources, split, &decltype(plan.sources)::value_type::first) > 0;
        if ((has_file ? 1 : 0) + (options.real(split + "_fraction") > 0 ? 1 : 0) + (options.has("folds") ? 1 : 0) > 1) {
            throw options.error(split, "the ", split, " rows come from just one of: their own source, ", split,
                                "_fraction, and folds; keep one");
        }
    }
    if (options.real("test_fraction") + options.real("validation_fraction") >= 1) {
        throw options.error("test_fraction", "with validation_fraction it leaves no training rows; lower them");
    }
}

/// Deals rows that are sorted by class out in turn, so that every split gets its share of each class.
std::vector<std::string_view> deal(const Options& options, int count) {
    std::vector<std::string_view> splits(count, "train");
    if (options.has("folds")) {
        for (int position = 0; position < count; ++position) {
            const int fold = position % options.integer("folds") + 1;
            if (fold == options.integer("fold")) {
                splits[position] = "test";
            } else if (fold == options.integer("fold") % options.integer("folds") + 1) {
                splits[position] = "validation";
            }
        }
        return splits;
    }
    for (const std::string_view split : {"test", "validation"}) {
        const std::int64_t wanted = std::llround(options.real(text(split, "_fraction")) * count);
        const std::int64_t left = std::ranges::count(splits, "train");
        std::int64_t due = left / 2;
        for (std::string_view& place : splits) {
            due += place == "train" ? wanted : 0;
            if (due >= left) {
                due -= left;
                place = split;
            }
        }
    }
    return splits;
}

/// Deals single rows. A copy goes where its original does, or it would be judged by a model that has trained on it.
std::vector<std::string_view> deal_rows(const DataPlan& plan, const Table& whole, const std::vector<int>& shuffled) {
    std::vector<int> originals(shuffled.size());
    std::iota(originals.begin(), originals.end(), 0);
    if (!has_former_rules(plan.source_of("train").options)) {
        originals = originals_of(whole);
    }
    std::vector<int> by_class = shuffled;
    std::erase_if(by_class, [&](int row) { return originals[row] != row; });
    if (const std::vector<std::string> labels = plain_labels(whole.labels); !labels.empty()) {
        std::ranges::stable_sort(by_class, {}, [&](int row) -> const std::string& { return labels[row]; });
    }
    const std::vector<std::string_view> dealt = deal(plan.options, static_cast<int>(by_class.size()));
    std::vector<std::string_view> split_of(shuffled.size());
    for (std::size_t position = 0; position < dealt.size(); ++position) {
        split_of[by_class[position]] = dealt[position];
    }
    std::ranges::transform(originals, split_of.begin(), [&](int original) { return split_of[original]; });
    return split_of;
}

/// Deals whole groups. It gives nothing if they are so large that a split or a fold stays under half of its size.
std::vector<std::string_view> deal_groups(const Options& options, const std::vector<int>& groups, Random random) {
    const auto count = static_cast<double>(groups.size());
    std::vector<int> sizes(std::ranges::max(groups) + 1);
    std::ranges::for_each(groups, [&](int group) { ++sizes[group]; });
    const std::vector<int> order = random.permutation(static_cast<int>(sizes.size()));
    std::vector<std::string_view> of_group(sizes.size(), "train");
    bool is_filled = true;
    if (options.has("folds")) {
        const std::vector<std::string_view> of_fold = deal(options, options.integer("folds"));
        std::vector<int> filled(of_fold.size());
        for (const int group : order) {
            const auto emptiest = std::ranges::min_element(filled);
            of_group[group] = of_fold[emptiest - filled.begin()];
            *emptiest += sizes[group];
        }
        is_filled = 2.0 * std::ranges::min(filled) * options.integer("folds") >= count;
    }
    // The test rows come first, so that they do not depend on whether there are validation rows.
    for (const std::string_view split : {"test", "validation"}) {
        const double wanted = count * options.real(text(split, "_fraction"));
        double lack = wanted;
        for (const int group : order) {
            if (of_group[group] == "train" && 2 * lack > sizes[group]) {
                of_group[group] = split;
                lack -= sizes[group];
            }
        }
        is_filled = is_filled && 2 * lack <= wanted;
    }
    std::vector<std::string_view> split_of(is_filled ? groups.size() : 0);
    for (std::size_t row = 0; row < split_of.size(); ++row) {
        split_of[row] = of_group[groups[row]];
    }
    return split_of;
}

void set_aside(Session& session, const DataPlan& plan, std::vector<Table>& datasets, std::uint64_t seed) {
    const Table whole = std::move(datasets.front());
    datasets.erase(datasets.begin());
    const std::vector<int> shuffled = Random(seed, "splits").permutation(whole.rows.count());
    const Options& source = plan.source_of("train").options;
    std::vector<std::string_view> split_of;
    if (const std::vector<int> groups = groups_to_keep(session, whole, source); !groups.empty()) {
        split_of = deal_groups(plan.options, groups, Random(seed, "groups"));
        if (split_of.empty() && source.has("split_by")) {
            throw source.error("split_by", "the groups of ", whole.origin,
                               " are too few or too large to fill the splits; raise the fractions, or use fewer folds");
        }
        if (split_of.empty()) {
            session.warn(text(whole.origin, ": nearly all its sequences are linked by an identity of ", usual_identity,
                              ", so single ones are set aside, and their likelihood is that of close relatives"));
        }
    }
    if (split_of.empty()) {
        split_of = deal_rows(plan, whole, shuffled);
    }
    for (const std::string split : split_names) {
        if (!plan.has(split) || std::ranges::count(datasets, split, &Table::split) > 0) {
            continue;
        }
        std::vector<int> rows;
        std::ranges::copy_if(shuffled, std::back_inserter(rows), [&](int row) { return split_of[row] == split; });
        if (rows.empty()) {
            throw plan.options.error("", "the ", shuffled.size(), " rows of ", whole.origin, " leave none for the ",
                                     split, " split; change the fractions or the folds");
        }
        Table& own = datasets.emplace_back(subset(whole, rows));
        own.split = split;
        own.origin = text(whole.origin, " (its shuffled ", split, " rows)");
    }
    std::ranges::sort(datasets, {}, [](const Table& data) { return std::ranges::find(split_names, data.split); });
}

/// Sparse rows count as the dense ones that they stand for.
std::uint32_t checksum_of_storage(const Rows& rows) {
    if (rows.sparse_cells() == nullptr) {
        return rows.compact() ? checksum(rows.codes().data, rows.codes().size())
                              : checksum(rows.values().data, rows.values().size() * sizeof(float));
    }
    std::uint32_t sum = 0;
    std::vector<std::uint8_t> codes;
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        if (rows.compact()) {
            codes.assign(block.data, block.data + block.size());
            sum = checksum(codes.data(), codes.size(), sum);
        } else {
            sum = checksum(block.data, block.size() * sizeof(float), sum);
        }
    });
    return sum;
}

} // namespace

Node shared_reader_options(const Node& data) {
    Node shared = data;
    for (const std::string& key : own_keys()) {
        shared.erase(key);
    }
    return shared;
}

DataPlan DataPlan::read(Session& session, const Node& data, const GivenRows& given) {
    const Node shared = shared_reader_options(data);
    std::vector<std::string> sections{"train", "validation", "test", "noise"};
    if (!shared.children.empty()) {
        std::ranges::copy(reader_keys(session), std::back_inserter(sections));
    }
    DataPlan plan{.options = read_options(data, data_options, "data", sections), .given = given};
    Node files = data;
    if (!data.value.empty() && (data.find("train") == nullptr || data.at("train").origin.order <= data.origin.order)) {
        files.set("train", data.value, data.origin);
    }
    if (files.find("train") == nullptr && !given.contains("train")) {
        throw data.error("there are no training rows; give --data FILE, or data { train \"FILE\" } in a config");
    }
    for (const char* split : split_names) {
        if (given.contains(split)) {
            plan.sources.emplace_back(split, memory_source(files.at(split), shared));
        } else if (const Node* node = files.find(split)) {
            plan.sources.emplace_back(split, choose_source(session, *node, shared));
        }
    }
    if (const Node* noise = data.find("noise")) {
        plan.noise = session.choose(Kind::source, *noise, defaults::noise_source);
    }
    require_consistent(plan);
    return plan;
}

void DataPlan::write(Node& data) const {
    for (const auto& [split, source] : sources) {
        write_source(data.add(split), source);
    }
    if (noise) {
        noise->write(data.add("noise"));
    }
    write_options(data, data_options, options);
}

const Choice& DataPlan::source_of(const std::string& split) const {
    const auto own = std::ranges::find(sources, split, &decltype(sources)::value_type::first);
    return (own != sources.end() ? *own : sources.front()).second;
}

bool DataPlan::has(const std::string& split) const {
    if (split == "validation" || split == "test") {
        return options.has("folds") || options.real(split + "_fraction") > 0 ||
               std::ranges::count(sources, split, &decltype(sources)::value_type::first) > 0;
    }
    return split == "train" || (split == "noise" && noise);
}

std::vector<Table> read_sources(Session& session, DataPlan& plan, std::uint64_t seed, const Expectation& start) {
    std::vector<Table> datasets;
    Expectation expected = start;
    Schema training;
    for (auto& [split, source] : plan.sources) {
        follow_schema(source, training);
        datasets.push_back(read_source(session, source, split, seed, expected, nullptr,
                                       plan.given.contains(split) ? plan.given.at(split) : nullptr));
        follow_schema(source, schema_of(source, datasets.back()));
        const Table& train = datasets.front();
        if (datasets.size() == 1) {
            // A split takes over no variable: in a file that holds them all, it would get the training rows.
            require_values(train);
            training = schema_of(source, train);
            expected = {
                .schema = train.columns, .width = train.rows.width(), .image = train.image, .owner = train.origin};
            expected.admits_words = start.width == 0 && training.alphabet.empty() && !has_former_rules(source.options);
            expected.schema.negative_class = start.schema.negative_class;
            expected.schema.missing_values = start.schema.missing_values;
            expected.schema.settled.clear();
        }
        if (const Table& last = datasets.back(); last.rows.width() != train.rows.width()) {
            throw InputError(last.origin, ": its rows have ", last.rows.width(), " values, but those of ", train.origin,
                             " have ", train.rows.width(), "; check the files and their reader options");
        }
    }
    return datasets;
}

void divide_rows(Session& session, const DataPlan& plan, std::uint64_t seed, std::vector<Table>& datasets) {
    if (std::ranges::count_if(split_names, [&](const char* split) { return plan.has(split); }) > std::ssize(datasets)) {
        set_aside(session, plan, datasets, seed);
    }
    const Table& train = datasets.front();
    require_values(train);
    std::vector<float> means;
    for (Table& data : datasets) {
        if (data.rows.has_gaps() && plan.source_of(data.split).options.text("missing") == "mean") {
            if (means.empty()) {
                const std::vector<double> exact = Moments(train.rows, train.weights).mean;
                means.assign(exact.begin(), exact.end());
            }
            fill_missing(session, data, means);
        }
    }
}

std::optional<Table> without_test_rows(Session& session, const DataPlan& plan, std::uint64_t seed, const Table& whole) {
    if (!plan.options.has("folds") && plan.options.real("test_fraction") == 0) {
        return std::nullopt;
    }
    DataPlan own = plan;
    own.sources.erase(own.sources.begin() + 1, own.sources.end());
    own.options.set("validation_fraction", "0");
    std::vector<Table> splits{whole};
    set_aside(session, own, splits, seed);
    return std::move(splits.front());
}

std::vector<Table> read_splits(Session& session, DataPlan& plan, std::uint64_t seed, const Expectation& start) {
    std::vector<Table> datasets = read_sources(session, plan, seed, start);
    divide_rows(session, plan, seed, datasets);
    return datasets;
}

std::string fingerprint(const std::vector<Table>& datasets) {
    std::string result;
    for (const Table& data : datasets) {
        const Rows& rows = data.rows;
        std::uint32_t sum = checksum_of_storage(rows);
        sum = checksum(rows.levels().data(), rows.levels().size() * sizeof(float), sum);
        for (const std::string& label : plain_labels(data.labels)) {
            sum = checksum(label.c_str(), label.size() + 1, sum);
        }
        for (const std::vector<std::string>& words : data.columns.words) {
            for (const std::string& word : words) {
                sum = checksum(word.c_str(), word.size() + 1, sum);
            }
        }
        if (const std::vector<float>& weights = data.weights; !weights.empty()) {
            sum = checksum(weights.data(), weights.size() * sizeof(float), sum);
        }
        result += text(data.split, ":", rows.count(), "x", rows.width(), ":", sum, " ");
    }
    return result;
}

} // namespace harmonium

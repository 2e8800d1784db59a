#include "engine/model/codebook.hpp"

#include "engine/data/words.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/batch_loader.hpp>
#include <set>

namespace harmonium {

Codebook::Codebook(Session& session, ColumnTypes types, const Columns& columns)
    : types_(std::move(types)), shifts_(types_.of_column.size()), scales_(shifts_.size(), 1) {
    make_groups(session);
    for (int col = 0; col < table_width(); ++col) {
        if (const Support support = group_of(col).unit->support(); !support.one_hot && holds_words(columns, col)) {
            scales_[col] = 1 / (support.high - support.low);
            shifts_[col] = -support.low * scales_[col];
        }
    }
}

void Codebook::standardize(const Rows& training, std::span<const float> weights) {
    const Moments moments(training, weights);
    for (const int col : reals_) {
        shifts_[col] = moments.mean[col];
        scales_[col] = moments.constant(col) ? 1 : std::sqrt(moments.variance[col]);
    }
}

Codebook::Codebook(Session& session, const nlohmann::json& saved, const Columns& columns) {
    for (const nlohmann::json& group : saved.at("groups")) {
        Node node{.path = "coding", .value = group.at("type")};
        for (const auto& [name, value] : group.at("options").get<std::map<std::string, std::string>>()) {
            node.reach(name).value = value;
        }
        types_.units.push_back(session.choose(Kind::unit, node, ""));
    }
    saved.at("group").get_to(types_.of_column);
    saved.at("shift").get_to(shifts_);
    saved.at("scale").get_to(scales_);
    for (const nlohmann::json& entry : saved.value("bins", nlohmann::json::array())) {
        types_.bins.emplace(entry.at("column"), Bins(entry));
    }
    for (const nlohmann::json& entry : saved.value("steps", nlohmann::json::array())) {
        types_.steps[entry.at("column")] = {{entry.at("step"), entry.at("origin")}, entry.at("low"), entry.at("high")};
    }
    std::set<int> joined;
    for (const nlohmann::json& entry : saved.value("exclusive", nlohmann::json::array())) {
        const ExclusiveBits bits{entry.at("columns"), entry.at("broken")};
        types_.exclusive.emplace(entry.at("columns").at(0), bits);
        joined.insert(bits.columns.begin(), bits.columns.end());
    }
    const std::size_t count = types_.of_column.size();
    bool is_sound = count > 0 && shifts_.size() == count && scales_.size() == count &&
                    (columns.words.empty() || columns.words.size() == count) && std::ranges::min(scales_) > 0 &&
                    std::ranges::min(types_.of_column) == 0 &&
                    std::ranges::max(types_.of_column) + 1 == std::ssize(types_.units) && are_bits_sound();
    for (int col = 0; is_sound && std::cmp_less(col, count); ++col) {
        const Options& options = types_.units[types_.of_column[col]].options;
        const std::size_t words = holds_words(columns, col) ? columns.words[col].size() : 0;
        if (joined.contains(col)) {
            is_sound = words == 0 && !types_.bins.contains(col);
        } else if (const auto bins = types_.bins.find(col); bins != types_.bins.end()) {
            is_sound = words == 0 && options.has("classes") && bins->second.count() == options.integer("classes");
        } else if (const auto steps = types_.steps.find(col); steps != types_.steps.end()) {
            is_sound = words == 0 && !options.has("classes") && steps->second.lattice.step > 0 &&
                       steps->second.low <= steps->second.high;
        } else {
            is_sound =
                options.has("classes") ? std::cmp_equal(words, options.integer("classes")) : words == 0 || words == 2;
        }
    }
    if (!is_sound) {
        throw InputError("the metadata coding does not fit the columns and their words");
    }
    make_groups(session);
}

bool Codebook::are_bits_sound() const {
    std::set<int> seen;
    return std::ranges::all_of(types_.exclusive, [&](const auto& entry) {
        const ExclusiveBits& bits = entry.second;
        return bits.broken > 0 && bits.broken < 1 &&
               std::ranges::all_of(
                   bits.columns,
                   [&](int col) {
                       if (col < 0 || col >= table_width() || !seen.insert(col).second) {
                           return false;
                       }
                       const Options& options = types_.units[types_.of_column[col]].options;
                       return options.has("classes") && options.integer("classes") == bits.states();
                   });
    });
}

void Codebook::make_groups(Session& session) {
    std::vector<bool> follows(table_width());
    for (const auto& [first, bits] : types_.exclusive) {
        for (const int col : bits.columns) {
            follows[col] = col != first;
        }
    }
    order_ = evenly_spaced(0, table_width());
    std::erase_if(order_, [&](int col) { return follows[col]; });
    const auto group_number = [this](int col) { return types_.of_column[col]; };
    std::ranges::stable_sort(order_, {}, group_number);
    for (const Choice& choice : types_.units) {
        const std::shared_ptr<const Unit> unit = session.make<Unit>(choice);
        const bool indexed = unit->support().one_hot && choice.options.has("classes");
        const std::int64_t size = std::ranges::count(order_, std::ssize(groups_), group_number) *
                                  (indexed ? choice.options.integer("classes") : 1);
        require_memory(64.0 * static_cast<double>(size), text(size, " ", choice.name(), " units"));
        groups_.push_back({.role = groups_.empty() ? "visible" : text("visible", groups_.size() + 1),
                           .type = choice.name(),
                           .unit = unit,
                           .size = static_cast<int>(size),
                           .indexed = indexed});
    }
    reals_ = evenly_spaced(0, table_width());
    std::erase_if(reals_, [this](int col) { return !group_of(col).unit->support().all_reals(); });
}

const Bins* Codebook::bins_at(int place) const {
    const auto found = types_.bins.find(order_[place]);
    return found != types_.bins.end() ? &found->second : nullptr;
}

const ExclusiveBits* Codebook::bits_at(int place) const {
    const auto found = types_.exclusive.find(order_[place]);
    return found != types_.exclusive.end() ? &found->second : nullptr;
}

Json Codebook::json() const {
    Json groups;
    for (const Choice& unit : types_.units) {
        groups.push_back({{"type", unit.name()}, {"options", Json(unit.options.values())}});
    }
    Json all{{"groups", groups}, {"group", types_.of_column}, {"shift", shifts_}, {"scale", scales_}};
    for (const auto& [col, bins] : types_.bins) {
        all["bins"].emplace_back(bins.json())["column"] = col;
    }
    for (const auto& [col, steps] : types_.steps) {
        all["steps"].push_back({{"column", col},
                                {"step", steps.lattice.step},
                                {"origin", steps.lattice.origin},
                                {"low", steps.low},
                                {"high", steps.high}});
    }
    for (const auto& [first, bits] : types_.exclusive) {
        all["exclusive"].push_back({{"columns", bits.columns}, {"broken", bits.broken}});
    }
    return all;
}

bool Codebook::is_idle() const {
    return groups_.size() == 1 && !groups_.front().indexed && reals_.empty() &&
           std::ranges::count(shifts_, 0.0) == width() && std::ranges::count(scales_, 1.0) == width();
}

Rows Codebook::encode(const Rows& rows) const {
    return rows.mapped(width(), [this](ConstMatrix in, Matrix out) {
        for (int place = 0; place < width(); ++place) {
            const int col = order_[place];
            const Bins* bins = bins_at(place);
            const ExclusiveBits* bits = bits_at(place);
            for (int row = 0; row < in.rows; ++row) {
                const float value = bits != nullptr ? bits->state_of(in.row(row)) : in(row, col);
                out(row, place) =
                    static_cast<float>(bins != nullptr && !std::isnan(value) ? bins->bin_of(value)
                                                                             : (value - shifts_[col]) / scales_[col]);
            }
        }
    });
}

std::vector<double> Codebook::log_jacobians(const Rows& rows) const {
    std::vector<double> sums(rows.count());
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (const int col : reals_) {
            const double term = -std::log(scales_[col]);
            for (int row = 0; row < block.rows; ++row) {
                sums[first + row] += std::isnan(block(row, col)) ? 0 : term;
            }
        }
        for (int place = 0; place < width(); ++place) {
            const Bins* bins = bins_at(place);
            for (int row = 0; bins != nullptr && row < block.rows; ++row) {
                const float value = block(row, order_[place]);
                sums[first + row] += std::isnan(value) ? 0 : bins->log_density(value);
            }
        }
        for (const auto& [col, bits] : types_.exclusive) {
            for (int row = 0; row < block.rows; ++row) {
                sums[first + row] += bits.log_chance(block.row(row));
            }
        }
    });
    return sums;
}

std::vector<std::vector<int>> Codebook::ruled_out(const Rows& rows) const {
    if (types_.exclusive.empty() || !rows.has_gaps()) {
        return {};
    }
    std::vector<std::vector<int>> units(rows.count());
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (int place = 0, unit = 0; place < width(); ++place) {
            const ExclusiveBits* bits = bits_at(place);
            for (int row = 0; bits != nullptr && row < block.rows; ++row) {
                std::ranges::transform(bits->ruled_out(block.row(row)), std::back_inserter(units[first + row]),
                                       [unit](int state) { return unit + state; });
            }
            unit += group_of(order_[place]).size / group_of(order_[place]).columns();
        }
    });
    return units;
}

double Codebook::decode(int place, double value) const {
    const Bins* bins = bins_at(place);
    return bins != nullptr ? bins->mean(static_cast<int>(std::lround(value)))
                           : shifts_[order_[place]] + scales_[order_[place]] * value;
}

Rows Codebook::decode(const Rows& rows, Random& random) const {
    return rows.mapped(table_width(), [&](ConstMatrix in, Matrix out) {
        for (int place = 0; place < width(); ++place) {
            if (const ExclusiveBits* bits = bits_at(place)) {
                for (int row = 0; row < in.rows; ++row) {
                    for (int state = 0; state < std::ssize(bits->columns); ++state) {
                        out(row, bits->columns[state]) =
                            static_cast<float>(in(row, place) == static_cast<float>(state));
                    }
                }
                continue;
            }
            const Bins* bins = bins_at(place);
            const Matrix column = out.col_range(order_[place], 1);
            for (int row = 0; row < in.rows; ++row) {
                column(row, 0) = bins != nullptr ? in(row, place) : static_cast<float>(decode(place, in(row, place)));
            }
            if (bins != nullptr) {
                bins->draw(column, random);
            }
        }
    });
}

double Codebook::nearest(int column, double value) const {
    if (const auto bins = types_.bins.find(column); bins != types_.bins.end()) {
        return bins->second.nearest(value);
    }
    const auto steps = types_.steps.find(column);
    return steps != types_.steps.end() ? steps->second.nearest(value) : value;
}

Rows Codebook::to_units(const Rows& encoded) const {
    const Layer layer(groups_);
    return encoded.mapped(layer.size(), [&](ConstMatrix in, Matrix out) {
        for (const Group& group : layer.groups()) {
            const int block = group.size / group.columns();
            for (int row = 0; row < in.rows; ++row) {
                for (int unit = 0; unit < group.size; ++unit) {
                    const float value = in(row, unit / block);
                    out(row, group.first + unit) =
                        group.indexed ? static_cast<float>(value == static_cast<float>(unit % block)) : value;
                }
            }
            in = in.col_range(group.columns(), in.cols - group.columns());
        }
    });
}

std::vector<std::string> Codebook::unit_names(const Columns& columns) const {
    std::vector<std::string> names;
    const auto name_of = [&](int col) {
        return columns.names.empty() ? column_text(columns, col) : column_name(columns, col);
    };
    for (const int col : order_) {
        const std::string name = name_of(col);
        if (const auto bits = types_.exclusive.find(col); bits != types_.exclusive.end()) {
            std::ranges::transform(bits->second.columns, std::back_inserter(names), name_of);
            names.push_back(text("none of the group of ", name));
            continue;
        }
        if (const auto bins = types_.bins.find(col); bins != types_.bins.end()) {
            for (int bin = 0; bin < bins->second.count(); ++bin) {
                names.push_back(text(name, ": ", bin_text(columns, col, bins->second, bin)));
            }
            continue;
        }
        if (!holds_words(columns, col)) {
            names.push_back(name);
            continue;
        }
        // A bit stands for its second word.
        for (const std::string& word : std::span(columns.words[col]).subspan(group_of(col).indexed ? 0 : 1)) {
            names.push_back(text(name, ": ", word));
        }
    }
    return names;
}

std::string bin_text(const Columns& columns, int col, const Bins& bins, int bin) {
    const auto [low, high] = bins.range(bin);
    const std::string first = cell_text(columns, col, static_cast<float>(low));
    return low == high ? first : text(first, " to ", cell_text(columns, col, static_cast<float>(high)));
}

} // namespace harmonium

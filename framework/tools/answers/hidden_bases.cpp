#include "tools/answers/hidden_bases.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/math.hpp>

namespace harmonium {

std::optional<HiddenBases> HiddenBases::of(const Inquiry& inquiry, int position, bool for_fills, Random* random) {
    const std::vector<float> row = inquiry.table_row(position);
    if (std::ranges::none_of(row, [](float value) { return std::isnan(value); })) {
        return std::nullopt;
    }
    Completions completions = inquiry.model.preprocess.coding->completions(view_of(row), for_fills, random);
    if (completions.rows.count() == 0) {
        return std::nullopt;
    }
    return HiddenBases(inquiry, position, std::move(completions));
}

HiddenBases::HiddenBases(const Inquiry& inquiry, int position, Completions completions)
    : inquiry_(inquiry), position_(position), completions_(std::move(completions.rows)),
      split_{"the completions of a row", Rows(inquiry.stage().width)},
      log_weights_(std::move(completions.log_weights)) {
    const Pipeline& pipeline = inquiry.model.preprocess;
    std::map<std::string, int> known;
    pipeline.coded(completions_).for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::string bytes(reinterpret_cast<const char*>(block.row(row).data), block.cols * sizeof(float));
            const auto [entry, is_new] = known.try_emplace(bytes, known.size());
            if (is_new) {
                split_.rows.append(block.row(row));
            }
            encodings_.push_back(entry->second);
        }
    });
    if (const auto& ruled_out = inquiry.rows.part().split.ruled_out; !ruled_out.empty()) {
        split_.ruled_out.assign(known.size(), ruled_out[position]);
    }
}

// The errors of the completions average out, and together they are only one row.
GapEffort HiddenBases::effort() const {
    GapEffort effort = inquiry_.gap_effort();
    effort.most_states = std::max(effort.most_states, 20 / math::square(effort.precision));
    effort.precision *= std::min(std::sqrt(split_.rows.count()), 3.0);
    effort.most_work /= inquiry_.rows.input().rows.count();
    effort.host = nullptr;
    return effort;
}

std::vector<double> HiddenBases::weights_of_split() const {
    BatchLoader loader(inquiry_.session.backend(), split_);
    loader.gap_effort = effort();
    std::vector<double> weights = log_weights(inquiry_.session, inquiry_.stage(), loader);
    const std::vector<int>& classes = inquiry_.rows.given_classes();
    inquiry_.add_given_labels(weights, loader, std::vector(weights.size(), classes.empty() ? -1 : classes[position_]));
    return weights;
}

std::vector<double> HiddenBases::terms(const std::vector<double>& of_split) const {
    std::vector<double> all = inquiry_.model.preprocess.coding->log_jacobians(completions_);
    for (std::size_t index = 0; index < all.size(); ++index) {
        all[index] += log_weights_[index] + of_split[encodings_[index]];
    }
    return all;
}

Filling HiddenBases::mixed(const std::vector<Filling>& fillings, int draws, Random& random) const {
    const std::vector<CodedColumn>& places = inquiry_.model.preprocess.coding->places();
    const std::vector<float> given = inquiry_.table_row(position_);
    std::vector<float> row(given.size());
    const auto number = [&](int place) {
        return as_written(row[places[place].column()]) - places[place].offset(view_of(row));
    };
    completions_.read(0, view_of(row));
    std::vector<Filling::Cell> bases;
    for (int place = 0; place < std::ssize(places); ++place) {
        if (const int col = places[place].column(); std::isnan(given[col]) && !std::isnan(row[col])) {
            bases.push_back({.column = place, .is_number = true});
        }
    }

    std::vector<double> of_fillings(fillings.size());
    std::ranges::transform(fillings, of_fillings.begin(), &Filling::log_weight);
    const std::vector<double> weights = terms(fillings.front().cells.empty() ? weights_of_split() : of_fillings);
    Filling all{.cells = {}, .log_weight = log_sum_exp(weights)};
    std::vector<double> shares(fillings.size());
    for (int index = 0; index < completions_.count(); ++index) {
        const double share = std::exp(weights[index] - all.log_weight);
        shares[encodings_[index]] += share;
        completions_.read(index, view_of(row));
        for (Filling::Cell& base : bases) {
            base.mean += share * number(base.column);
        }
    }
    for (std::size_t index = 0; index < fillings.size(); ++index) {
        add_share(all.cells, fillings[index].cells, shares[index]);
    }
    std::ranges::for_each(all.cells, choose_best);

    const std::size_t others = all.cells.size();
    const std::vector<int> chosen =
        draws > 0 ? resample(weights, draws, random, Resampling::independent) : std::vector<int>();
    for (std::size_t draw = 0; draw < chosen.size(); ++draw) {
        std::ranges::copy(std::span(fillings[encodings_[chosen[draw]]].draws).subspan(draw * others, others),
                          std::back_inserter(all.draws));
        completions_.read(chosen[draw], view_of(row));
        for (const Filling::Cell& base : bases) {
            all.draws.push_back(static_cast<float>(number(base.column)));
        }
    }
    all.cells.insert(all.cells.end(), bases.begin(), bases.end());
    return all;
}

} // namespace harmonium

#include "engine/model/densities.hpp"
#include "tools/answers/answers.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/toolkit/detail/changes.hpp>

namespace harmonium {
namespace {

/// A value that a cell can take.
struct Mutation {
    int column;
    float value;
    /// The visible unit that is then on, or has that value.
    int unit;
    /// For one-hot units with a column each: the columns that are cleared first.
    int first_cleared = 0;
    int cleared = 0;
    std::string name{};
    std::string word{};

    void apply(Matrix row) const {
        std::fill_n(row.data + first_cleared, cleared, 0.0F);
        row[column] = value;
    }
};

std::vector<Mutation> mutations_of(const std::vector<Group>& groups) {
    std::vector<Mutation> all;
    int first = 0;
    for (const Group& group : groups) {
        const Support support = group.unit->support();
        const int block = group.unit->block(group.size);
        for (int unit = 0; unit < group.size; ++unit) {
            if (group.indexed) {
                all.push_back({first + unit / block, static_cast<float>(unit % block), group.first + unit});
            } else if (support.one_hot) {
                all.push_back({first + unit, 1, group.first + unit, first + unit / block * block, block});
            } else {
                for (const float value : values_of(support)) {
                    all.push_back({first + unit, value, group.first + unit});
                }
            }
        }
        first += group.columns();
    }
    return all;
}

/// For any model and row: by the weights of all mutants.
std::vector<double> changes_by_weights(const Inquiry& inquiry, const std::vector<float>& row, int position,
                                       const std::vector<Mutation>& mutations) {
    Split mutants{"the mutants", Rows(view_of(row))};
    for (const Mutation& mutation : mutations) {
        std::vector<float> mutant = row;
        mutation.apply(view_of(mutant));
        mutants.rows.append(view_of(mutant));
    }
    if (const auto& ruled_out = inquiry.rows.part().split.ruled_out; !ruled_out.empty()) {
        mutants.ruled_out.assign(mutants.rows.count(), ruled_out[position]);
    }
    BatchLoader loader(inquiry.session.backend(), mutants);
    // A change is a difference of two sums, which is small beside their errors.
    loader.gap_effort = inquiry.gap_effort();
    loader.gap_effort.most_states = 1 << 16;
    loader.gap_effort.most_sweeps /= 5;
    loader.gap_effort.infer = nullptr;
    std::vector<double> weights = log_weights(inquiry.session, inquiry.stage(), loader);
    const std::vector<int>& classes = inquiry.rows.given_classes();
    inquiry.add_given_labels(weights, loader, std::vector(weights.size(), classes.empty() ? -1 : classes[position]));
    std::vector<double> changes;
    std::transform(weights.begin() + 1, weights.end(), std::back_inserter(changes),
                   [&](double weight) { return weight - weights.front(); });
    return changes;
}

/// A value has nearly all of its bin's probability, unless it is new.
void add_changes_within_bins(const Inquiry& inquiry, int position, const std::vector<Mutation>& mutations,
                             std::vector<double>& changes) {
    const std::vector<float> row = inquiry.table_row(position);
    for (std::size_t index = 0; index < mutations.size(); ++index) {
        const int place = mutations[index].column;
        if (const CodedColumn* own = inquiry.bins_at(place)) {
            const ColumnCoding& coding = *inquiry.model.preprocess.coding;
            const float present = row[own->column()];
            const double mutant = own->bins[static_cast<int>(mutations[index].value)].low;
            changes[index] += coding.log_density_in_bin(place, static_cast<float>(mutant)) -
                              (std::isnan(present) ? 0 : coding.log_density_in_bin(place, present));
        }
    }
}

/// A bit of a group that is turned on turns the others off, and one that is turned off leaves none on.
void write_changes(const Inquiry& inquiry, int position, const std::vector<float>& row,
                   const std::vector<Mutation>& mutations, const std::vector<double>& changes, const LineSink& write) {
    const Table& input = inquiry.rows.input();
    const std::string number = text(inquiry.rows.input().row_number(position));
    const std::vector<std::optional<int>> residues =
        input.columns.alphabet.empty() ? std::vector<std::optional<int>>() : residue_numbers(input, position, row);
    for (std::size_t index = 0; index < mutations.size(); ++index) {
        const auto& [place, value, unit, first_cleared, cleared, name, word] = mutations[index];
        const std::string change = text(static_cast<float>(changes[index]));
        if (const CodedColumn* bits = inquiry.bits_at(place)) {
            if (const auto state = static_cast<std::size_t>(value); state < bits->columns.size()) {
                const std::string own = column_name(input.columns, bits->columns[state]);
                const double to_none = row[place] == value ? changes[index - state + bits->columns.size()] : 0;
                write({number, own, "0", text(static_cast<float>(to_none))});
                write({number, own, "1", change});
            }
            continue;
        }
        std::vector<std::string> line{number, name, word, change};
        if (!input.row_names.empty()) {
            line.push_back(input.row_names[position]);
        }
        if (!residues.empty()) {
            const std::optional<int>& residue = residues[place];
            line.push_back(residue && !std::isnan(row[place]) ? text(inquiry.spelled(place, row[place]), *residue, word)
                                                              : "");
        }
        write(line);
    }
}

/// The machine, if `cell_changes` covers all its mutations.
std::shared_ptr<const Rbm> quick_machine(const Stage& stage) {
    const Rbm* rbm = stage.rbm();
    const auto is_covered = [](const Group& group) { return group.unit->support().values <= 2; };
    return rbm != nullptr && rbm->labels() == nullptr && std::ranges::all_of(rbm->visible().groups(), is_covered)
               ? as_dense(*rbm)
               : nullptr;
}

} // namespace

void list_mutations(const Inquiry& inquiry, const LineSink& write) {
    inquiry.require_own_columns("mutations");
    inquiry.require_no_covariates("mutations");
    const Table& input = inquiry.rows.input();
    const Split& split = inquiry.rows.part().split;
    std::vector<Mutation> mutations = mutations_of(data_groups(inquiry.session, inquiry.stage()));
    std::erase_if(mutations, [&](const Mutation& mutation) {
        const CodedColumn* own = inquiry.bins_at(mutation.column);
        return own != nullptr &&
               (own->base >= 0 || std::ranges::any_of(own->bins, [](const auto& bin) { return bin.low != bin.high; }));
    });
    if (mutations.empty()) {
        throw InputError(
            "mutations lists the other values of each cell, and this model's cells are reals or counts; "
            "train codes with model.visible categorical, or change the rows yourself and `harmonium score` them");
    }
    if (const Rbm* machine = machine_of(*inquiry.stage().model)) {
        require_on_support(*machine, split);
    }
    for (Mutation& mutation : mutations) {
        mutation.name = column_name(input.columns, inquiry.column_at(mutation.column));
        mutation.word = inquiry.spelled(mutation.column, mutation.value);
    }
    std::ranges::stable_sort(mutations, {}, [&](const Mutation& mutation) {
        return column_number(input.columns, inquiry.column_at(mutation.column));
    });
    inquiry.warn_of_approximations();
    inquiry.warn_of_numbering(split.rows.count());
    std::vector<std::string> header{"row", "column", "value", "change"};
    header.insert(header.end(), input.row_names.empty() ? 0 : 1, "name");
    header.insert(header.end(), input.columns.alphabet.empty() ? 0 : 1, "mutant");
    write(header);

    const std::shared_ptr<const Rbm> rbm = quick_machine(inquiry.stage());
    BatchLoader loader(inquiry.session.backend(), split);
    Batch batch = rbm != nullptr ? Batch(*rbm, 1) : Batch(inquiry.session.backend());
    Array<float> of_units(inquiry.session.backend(), batch.visible.cols());
    std::vector<float> row(split.rows.width());
    std::vector<double> changes(mutations.size());
    for (int position = 0; position < loader.count(); ++position) {
        split.rows.read(position, view_of(row));
        if (rbm != nullptr && std::ranges::none_of(row, [](float value) { return std::isnan(value); })) {
            loader.load(*rbm, position, 1, batch);
            cell_changes(*rbm, batch, of_units);
            const std::vector<float> found = of_units.to_host();
            std::ranges::transform(mutations, changes.begin(), [&](const Mutation& mutation) {
                return row[mutation.column] == mutation.value ? 0 : found[mutation.unit];
            });
        } else {
            changes = changes_by_weights(inquiry, row, position, mutations);
        }
        add_changes_within_bins(inquiry, position, mutations, changes);
        write_changes(inquiry, position, row, mutations, changes, write);
        inquiry.session.progress("mutations", position + 1, loader.count());
    }
}

} // namespace harmonium

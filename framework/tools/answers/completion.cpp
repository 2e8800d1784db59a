#include "engine/data/lags.hpp"
#include "engine/data/notation.hpp"
#include "engine/data/words.hpp"
#include "engine/io/tables.hpp"
#include "engine/model/coded_units.hpp"
#include "tools/answers/hidden_bases.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

void require_completable(const Inquiry& inquiry) {
    inquiry.require_own_columns("complete");
    if (const Rbm* machine = machine_of(*inquiry.stage().model)) {
        require_finite_partition(*machine);
    }
    const std::vector<Schema::Other>& others = inquiry.model.schema.others;
    if (const auto label = std::ranges::find(others, true, &Schema::Other::is_label);
        label != others.end() && inquiry.model.classes.empty()) {
        inquiry.session.warn(text(
            "column ", label->name.empty() ? text(label->number) : in_quotes(label->name),
            " was the label in training, so it is neither used nor filled; to model it, train with data.label none"));
    }
    if (!inquiry.rows.part().split.rows.has_gaps() && std::ranges::count(inquiry.rows.input().labels, "") == 0) {
        inquiry.session.warn(text(inquiry.rows.input().origin,
                                  ": it has no missing value to fill; that is an empty cell, NA, NaN or ?"));
    }
}

/// A state that is ruled out keeps a trace of weight.
float as_probability(double share) { return share < 1e-20 ? 0 : std::min(static_cast<float>(share), 1.0F); }

/// The cells that can be filled, by their places: the model's columns, and then the label.
class Gaps {
  public:
    explicit Gaps(const Inquiry& inquiry) : inquiry_(inquiry), input_(inquiry.rows.input()) {}

    using Visit = std::function<void(int, const Filling&)>;

    void for_each(int draws, Random& random, const Visit& visit) const {
        const std::vector<int>& classes = inquiry_.rows.given_classes();
        Random of_bases = random.branch("bases");
        for_each_in(inquiry_.loader(), classes, draws, random, [&](int position, const Filling& filling) {
            const auto hidden = HiddenBases::of(inquiry_, position, true, draws > 0 ? &of_bases : nullptr);
            if (!hidden) {
                visit(position, filling);
                return;
            }
            BatchLoader loader(inquiry_.session.backend(), hidden->split());
            loader.gap_effort = hidden->effort();
            std::vector<Filling> fillings(loader.count());
            for_each_in(loader,
                        std::vector(classes.empty() ? 0 : fillings.size(), classes.empty() ? 0 : classes[position]),
                        draws, of_bases, [&](int own, const Filling& found) { fillings[own] = found; });
            visit(position, hidden->mixed(fillings, draws, of_bases));
        });
    }

    /// Where a cell stands for a group of bits, calls `visit` with the column and the state of each that is missing.
    bool for_each_bit(int row, const Filling::Cell& cell, const std::function<void(int, int)>& visit) const {
        const CodedColumn* bits = inquiry_.bits_at(cell.column);
        if (bits == nullptr) {
            return false;
        }
        const std::vector<float> given = inquiry_.table_row(row);
        for (int state = 0; state < std::ssize(bits->columns); ++state) {
            if (std::isnan(given[bits->columns[state]])) {
                visit(bits->columns[state], state);
            }
        }
        return true;
    }

    bool is_label(int place) const { return place == inquiry_.stage().width; }

    /// A word that the model does not know is a gap to the model alone.
    bool is_open(int row, int place) const {
        return is_label(place) ? input_.label_field > 0 && input_.labels[row].empty()
                               : !input_.unseen.contains({row, inquiry_.column_at(place)});
    }

    /// Its column in the file, from 1.
    int number(int place) const {
        return is_label(place) ? input_.label_field : column_number(input_.columns, inquiry_.column_at(place));
    }

    std::string name(int place) const {
        if (!is_label(place)) {
            return column_name(input_.columns, inquiry_.column_at(place));
        }
        const std::vector<Schema::Other>& others = input_.columns.others;
        const auto label = std::ranges::find(others, true, &Schema::Other::is_label);
        return label == others.end() || label->name.empty() ? text(number(place)) : label->name;
    }

    std::string spelled(int place, double value) const {
        return is_label(place) ? inquiry_.model.classes.at(std::lround(value)) : inquiry_.spelled(place, value);
    }

    /// A state as a value, or as the range of its bin in this row of the table.
    std::string state_text(int place, double value, const std::vector<float>& row) const {
        const CodedColumn* own = inquiry_.bins_at(place);
        return own != nullptr ? bin_text(inquiry_.model.schema, own->column(), own->bins[static_cast<int>(value)],
                                         own->offset(view_of(row)))
                              : spelled(place, value);
    }

    /// Of a cell with bins: a draw, its mean, or the value nearest to that. It goes into the table's row as well, where
    /// it may be the base of another.
    std::string from_bins(const Filling::Cell& cell, Completion how, float draw, std::vector<float>& row,
                          Random& random) const {
        const ColumnCoding& coding = *inquiry_.model.preprocess.coding;
        const CodedColumn& own = coding.places()[cell.column];
        double number = how == Completion::samples ? as_written(draw) : mean_number(cell);
        if (!cell.is_number && how != Completion::mean) {
            number = how == Completion::samples ? coding.draw_number(cell.column, static_cast<int>(draw), random)
                                                : coding.nearest_number(cell.column, number);
        }
        number += own.offset(view_of(row));
        row[own.column()] = static_cast<float>(how == Completion::mean ? number : coding.rounded(own.column(), number));
        return cell_text(inquiry_.model.schema, own.column(), row[own.column()]);
    }

    /// The state of rare words stands for many, none of which is the likeliest.
    std::string best(const Filling::Cell& cell) const {
        std::string word = spelled(cell.column, cell.best);
        if (word == other_word) {
            double highest = -1;
            for (const auto& [value, probability] : cell.states) {
                if (value != cell.best && probability > highest) {
                    highest = probability;
                    word = spelled(cell.column, value);
                }
            }
        }
        return word;
    }

    /// Words have no mean unless they are numbers, so the likeliest stands in.
    std::string mean(const Filling::Cell& cell) const {
        if (cell.states.empty()) {
            return cell_text(inquiry_.model.schema, inquiry_.column_at(cell.column),
                             static_cast<float>(mean_number(cell)));
        }
        double sum = 0;
        double share = 1;
        for (const auto& [value, probability] : cell.states) {
            const std::string word = spelled(cell.column, value);
            word == other_word ? share -= probability : sum += probability * parse_number(word).value_or(NAN);
        }
        return std::isfinite(sum / share) && !is_label(cell.column) ? text(static_cast<float>(sum / share))
                                                                    : best(cell);
    }

  private:
    /// `classes` has one for each of the loader's rows, or none.
    void for_each_in(BatchLoader& rows, const std::vector<int>& classes, int draws, Random& random,
                     const Visit& visit) const {
        if (classes.empty()) {
            for_each_filling(inquiry_.session, inquiry_.stage(), rows, draws, random, visit);
            return;
        }
        const Split& split = rows.split();
        auto given = classes.begin();
        Split labelled{split.origin, split.rows.mapped(split.rows.width() + 1, [&](ConstMatrix in, Matrix out) {
                           for (int row = 0; row < in.rows; ++row, ++given) {
                               std::copy_n(in.row(row).data, in.cols, out.row(row).data);
                               out(row, in.cols) = *given < 0 ? NAN : static_cast<float>(*given);
                           }
                       })};
        labelled.ruled_out = split.ruled_out;
        BatchLoader loader(inquiry_.session.backend(), labelled);
        loader.gap_effort = rows.gap_effort;
        for_each_filling(with_label_as_column(*machine_of(*inquiry_.stage().model)), loader, draws, random, visit);
        rows.unsettled_rows = loader.unsettled_rows;
    }

    /// Of a real or an ordinal cell.
    double mean_number(const Filling::Cell& cell) const {
        if (cell.is_number) {
            return cell.mean;
        }
        const Pipeline& pipeline = inquiry_.model.preprocess;
        double sum = cell.states.empty() ? pipeline.invert(cell.column, cell.mean) : 0;
        for (const auto& [bin, probability] : cell.states) {
            sum += probability * pipeline.invert(cell.column, bin);
        }
        return sum;
    }

    const Inquiry& inquiry_;
    const Table& input_;
};

/// The input as lines of text: a table's own fields, or else its values.
class InputLines {
  public:
    explicit InputLines(const Inquiry& inquiry)
        : inquiry_(inquiry), data_(inquiry.rows.input()), width_(own_columns(data_.columns, data_.rows.width())),
          values_(data_.rows.width()), truths_(width_) {
        // Truth values are read as numbers, and a gap among them should not be filled by one.
        for (int row = 0; !data_.fields.empty() && row < data_.rows.count(); ++row) {
            data_.rows.read(row, view_of(values_));
            for (int col = 0; col < width_; ++col) {
                const std::string_view field = trimmed(data_.fields[row + 1][field_of(col)]);
                if ((values_[col] == 0 || values_[col] == 1) && !holds_words(data_.columns, col) &&
                    field.find_first_of("0123456789") == std::string_view::npos) {
                    truths_[col].try_emplace(text(values_[col]), field);
                }
            }
        }
    }

    std::vector<std::string> header() const {
        std::vector<std::string> names = data_.fields.empty() ? std::vector<std::string>() : data_.fields.front();
        if (!names.empty()) {
            return names;
        }
        names.resize(data_.fields.empty() ? width_ : data_.fields.back().size());
        for (std::size_t field = 0; field < names.size(); ++field) {
            names[field] = text("column_", field + 1);
        }
        for (int col = 0; col < width_ && !data_.columns.names.empty(); ++col) {
            names[field_of(col)] = as_cell(data_.columns.names[col]);
        }
        names.insert(names.end(), adds_names() ? 1 : 0, "name");
        return names;
    }

    std::vector<std::string> line(int row) {
        if (!data_.fields.empty()) {
            return data_.fields[row + 1];
        }
        data_.rows.read(row, view_of(values_));
        std::vector<std::string> cells(width_);
        for (int col = 0; col < std::ssize(cells); ++col) {
            const auto& unseen = inquiry_.rows.input().unseen;
            cells[col] =
                unseen.contains({row, col}) ? unseen.at({row, col}) : cell_text(data_.columns, col, values_[col]);
        }
        if (adds_names()) {
            cells.push_back(data_.row_names.at(row));
        }
        return cells;
    }

    /// The line at a place that holds no row.
    std::vector<std::string> left_out(int place, std::size_t width) const {
        const auto found = data_.other_fields.find(inquiry_.rows.input().rows_before + place);
        return found != data_.other_fields.end() ? found->second : std::vector<std::string>(width);
    }

    void put(std::vector<std::string>& cells, int place, const std::string& word) const {
        if (place == inquiry_.stage().width) {
            cells.at(data_.label_field - 1) = as_cell(word);
        } else {
            put_at_column(cells, inquiry_.column_at(place), word);
        }
    }

    void put_at_column(std::vector<std::string>& cells, int col, const std::string& word) const {
        const bool is_number = parse_number(word) && notation_of(inquiry_.model.schema, col) == nullptr;
        std::string cell = word;
        std::ranges::replace(cell, '.', is_number ? data_.dialect.decimal_mark : '.');
        cells[field_of(col)] = truths_[col].contains(word) ? truths_[col].at(word) : as_cell(cell);
    }

  private:
    bool adds_names() const {
        return data_.fields.empty() && data_.columns.alphabet.empty() && !data_.row_names.empty();
    }
    std::string as_cell(const std::string& word) const {
        return data_.fields.empty() ? word : csv_cell(word, data_.dialect.separator);
    }
    int field_of(int col) const { return data_.fields.empty() ? col : column_number(data_.columns, col) - 1; }

    const Inquiry& inquiry_;
    const Table& data_;
    int width_;
    std::vector<float> values_;
    std::vector<std::map<std::string, std::string>> truths_;
};

/// A cell of a row that is to be filled.
struct Hole {
    int position;
    const Filling::Cell& cell;
    Completion how;
    float draw;
};

void fill_cell(const Gaps& gaps, const InputLines& lines, std::vector<std::string>& cells, const Hole& hole) {
    const Filling::Cell& cell = hole.cell;
    const auto put_bit = [&](int col, int state) {
        const auto [value, share] = cell.states[state];
        const double chosen = hole.how == Completion::samples ? hole.draw : cell.best;
        lines.put_at_column(
            cells, col,
            text(hole.how == Completion::mean ? as_probability(share) : static_cast<float>(chosen == value)));
    };
    if (gaps.for_each_bit(hole.position, cell, put_bit)) {
        return;
    }
    const std::string word = hole.how == Completion::samples ? gaps.spelled(cell.column, hole.draw)
                             : hole.how == Completion::mean  ? gaps.mean(cell)
                                                             : gaps.best(cell);
    if (gaps.is_open(hole.position, cell.column)) {
        lines.put(cells, cell.column, word);
    }
}

} // namespace

void complete_rows(const Inquiry& inquiry, Completion how, int count, const LineSink& write) {
    require_completable(inquiry);
    const Table& input = inquiry.rows.input();
    const Gaps gaps(inquiry);
    InputLines lines(inquiry);
    const std::vector<std::string> header = lines.header();
    write(header);
    int row = 0;
    int place = 0;
    // Writes what has no gap up to a row, and the lines that were no rows.
    const auto catch_up = [&](int until) {
        for (const int end = input.row_number(until) - input.rows_before - 1; place < end; ++place) {
            const std::vector<std::string> cells = std::ranges::binary_search(input.empty_rows, place)
                                                       ? lines.left_out(place, header.size())
                                                       : lines.line(row++);
            for (int copy = 0; copy < count; ++copy) {
                write(cells);
            }
        }
    };
    Random random(inquiry.seed, "complete");
    Random within_bins = random.branch("bins");
    const auto fill = [&](int position, const Filling& filling) {
        catch_up(position);
        std::vector<std::string> cells = lines.line(row++);
        ++place;
        // A base is filled before its differences.
        std::vector<int> order = evenly_spaced(0, static_cast<int>(filling.cells.size()));
        std::ranges::stable_sort(order, {}, [&](int index) {
            const CodedColumn* own = inquiry.bins_at(filling.cells[index].column);
            return own != nullptr ? own->depth : 0;
        });
        std::vector<float> numbers = inquiry.table_row(position);
        for (int copy = 0; copy < count; ++copy) {
            for (const int index : order) {
                const Filling::Cell& cell = filling.cells[index];
                const float draw = how == Completion::samples ? filling.draws[copy * order.size() + index] : NAN;
                if (inquiry.bins_at(cell.column) != nullptr) {
                    lines.put(cells, cell.column, gaps.from_bins(cell, how, draw, numbers, within_bins));
                } else {
                    fill_cell(gaps, lines, cells, {position, cell, how, draw});
                }
            }
            write(cells);
        }
    };
    gaps.for_each(how == Completion::samples ? count : 0, random, fill);
    catch_up(input.rows.count());
    inquiry.warn_of_approximations();
}

void list_probabilities(const Inquiry& inquiry, const LineSink& write) {
    require_completable(inquiry);
    const Table& input = inquiry.rows.input();
    write({"row", "column", "value", "probability"});
    Random unused(0, "");
    int reals = 0;
    const Gaps gaps(inquiry);
    gaps.for_each(0, unused, [&](int position, const Filling& filling) {
        const std::vector<float> numbers = inquiry.table_row(position);
        std::vector<Filling::Cell> cells = filling.cells;
        std::erase_if(cells, [&](const Filling::Cell& cell) { return !gaps.is_open(position, cell.column); });
        std::ranges::sort(cells, {}, [&](const Filling::Cell& cell) { return gaps.number(cell.column); });
        for (const Filling::Cell& cell : cells) {
            const auto list_bit = [&](int col, int state) {
                const double on = cell.states[state].second;
                for (const int value : {0, 1}) {
                    write({text(input.row_number(position)), column_name(input.columns, col), text(value),
                           text(as_probability(value == 1 ? on : 1 - on))});
                }
            };
            if (gaps.for_each_bit(position, cell, list_bit)) {
                continue;
            }
            const CodedColumn* own = inquiry.bins_at(cell.column);
            if (cell.states.empty() || (own != nullptr && std::isnan(own->offset(view_of(numbers))))) {
                ++reals;
                continue;
            }
            for (const auto& [value, probability] : cell.states) {
                write({text(input.row_number(position)), gaps.name(cell.column),
                       gaps.state_text(cell.column, value, numbers), text(static_cast<float>(probability))});
            }
        }
    });
    if (reals > 0) {
        inquiry.session.notice(
            text(reals,
                 " missing values are in real columns, or in differences without a base, which have no states to list; "
                 "--as samples shows their spread, and model.visible categorical gives codes states"));
    }
    inquiry.warn_of_approximations();
}

} // namespace harmonium

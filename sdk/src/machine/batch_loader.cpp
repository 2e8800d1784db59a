#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <numeric>

namespace harmonium {
namespace {

struct GatherCodes {
    Matrix out;
    View<const std::uint8_t> codes;
    View<const int> order;
    const std::uint8_t* row_to_prefetch(int row) const { return &codes(order[row], 0); }
    HM_FN void operator()(int row, int col) const { out(row, col) = codes(order[row], col); }
};

struct GatherLevels {
    Matrix out;
    View<const std::uint8_t> codes;
    View<const int> order;
    ConstMatrix levels;
    const std::uint8_t* row_to_prefetch(int row) const { return &codes(order[row], 0); }
    HM_FN void operator()(int row, int col) const { out(row, col) = levels[codes(order[row], col)]; }
};

struct ScatterCells {
    Matrix out;
    View<const int> starts;
    View<const int> columns;
    ConstMatrix values;
    View<const int> order;
    HM_FN void operator()(int row, int place) const {
        if (const int start = starts[order[row]]; place < starts[order[row] + 1] - start) {
            out(row, columns[start + place]) = values[start + place];
        }
    }
};

struct GatherClasses {
    Matrix out;
    View<const int> classes;
    View<const int> order;
    HM_FN void operator()(int row, int col) const { out(row, col) = classes[order[row]] == col ? 1.0F : 0.0F; }
};

/// Into zeros. A gap takes all the variable's units.
struct ExpandIndices {
    Matrix out;
    ConstMatrix indices;
    int block;
    HM_FN void operator()(int row, int variable) const {
        const float index = indices(row, variable);
        float* units = &out(row, variable * block);
        if (index >= 0 && index < static_cast<float>(block)) {
            units[static_cast<int>(index)] = 1;
            return;
        }
        for (int unit = 0; unit < block; ++unit) {
            units[unit] = 0 * index;
        }
    }
};

struct MarkGaps {
    Matrix visible;
    Matrix clamped;
    ConstMatrix statistic_means;
    ConstMatrix scales;

    HM_FN void operator()(int row, int col) const {
        const bool is_given = math::abs(visible(row, col)) < math::infinity;
        clamped(row, col) = math::select(is_given, clamped(row, col), 0);
        visible(row, col) = math::select(is_given, visible(row, col), statistic_means[col] * math::square(scales[col]));
    }
};

struct GatherWeights {
    Matrix out;
    ConstMatrix weights;
    View<const int> order;
    float mean;
    HM_FN void operator()(int /*row*/, int col) const {
        out[col] = math::select(mean > 0, weights[order[col]] / mean, 1);
    }
};

double mean_weight_of(const Split& split) {
    if (split.weights.empty()) {
        return 1;
    }
    const auto bad =
        std::ranges::find_if_not(split.weights, [](float weight) { return weight >= 0 && std::isfinite(weight); });
    if (bad != split.weights.end()) {
        throw InputError(split.origin, ": row ", bad - split.weights.begin() + 1, " has the weight ", *bad,
                         "; give each row a weight of at least 0");
    }
    const double total = std::accumulate(split.weights.begin(), split.weights.end(), 0.0);
    if (std::ssize(split.weights) != split.rows.count() || total == 0) {
        throw InputError(split.origin, ": there must be a weight for each of the ", split.rows.count(),
                         " rows, and not all may be 0");
    }
    return total / split.rows.count();
}

} // namespace

/// Sparse rows where a back end's kernels can read them.
class BatchLoader::Sparse {
  public:
    Sparse(Backend& backend, const SparseCells& cells)
        : own_usual_(backend), own_values_(backend), own_starts_(backend), own_columns_(backend),
          usual_(place(cells.usual, own_usual_)), values_(place(cells.values, own_values_)),
          starts_(place(cells.starts, own_starts_)), columns_(place(cells.columns, own_columns_)) {
        for (std::size_t row = 1; row < cells.starts.size(); ++row) {
            longest_ = std::max(longest_, cells.starts[row] - cells.starts[row - 1]);
        }
    }

    void gather(Matrix out, View<const int> order) const {
        Backend& backend = own_usual_.backend();
        usual_.empty() ? fill(backend, out, 0) : copy(backend, out, usual_.repeated(out.rows));
        for_each(backend, {out.rows, longest_}, ScatterCells{out, starts_, columns_, values_, order});
    }

  private:
    template <class T> static View<const T> place(const std::vector<T>& host, Array<T>& own) {
        if (own.backend().shares_host_memory()) {
            return view_of(host);
        }
        own.assign(host);
        return own;
    }

    Array<float> own_usual_;
    Array<float> own_values_;
    Array<int> own_starts_;
    Array<int> own_columns_;
    ConstMatrix usual_;
    ConstMatrix values_;
    View<const int> starts_;
    View<const int> columns_;
    int longest_ = 0;
};

void append_data(Rows& rows, const Rbm& rbm, ConstMatrix visible) {
    const std::vector<float> host = download(rbm.backend(), visible);
    const ConstMatrix all = view_of(host, visible.rows, visible.cols);
    std::vector<float> values;
    values.reserve(static_cast<std::size_t>(all.rows) * rows.width());
    for (int row = 0; row < all.rows; ++row) {
        for (const Group& group : rbm.visible().groups()) {
            const float* units = group.part(all).row(row).data;
            if (group.holds_data() && !group.indexed) {
                values.insert(values.end(), units, units + group.size);
            }
            const int block = group.unit->block(group.size);
            for (int first = 0; group.holds_data() && group.indexed && first < group.size; first += block) {
                values.push_back(
                    static_cast<float>(std::max_element(units + first, units + first + block) - (units + first)));
            }
        }
    }
    rows.append(view_of(values, all.rows, rbm.data_columns()));
}

Split Split::select(std::span<const int> indices) const {
    Split result{.origin = origin, .rows = rows.select(indices), .sums_gaps_out = sums_gaps_out};
    for (const int index : indices) {
        if (!classes.empty()) {
            result.classes.push_back(classes[index]);
        }
        if (!weights.empty()) {
            result.weights.push_back(weights[index]);
        }
        if (!ruled_out.empty()) {
            result.ruled_out.push_back(ruled_out[index]);
        }
    }
    return result;
}

Split Split::by_weight(int count) const {
    const double step = mean_weight_of(*this) * rows.count() / count;
    std::vector<int> picks;
    double below = 0;
    for (int row = 0; row < rows.count(); ++row) {
        below += weights.empty() ? 1 : weights[row];
        picks.resize(std::min<std::size_t>(std::llround(below / step), count), row);
    }
    Split result = select(picks);
    result.weights.clear();
    return result;
}

Split Split::drawn(int count, Random& random) const {
    count = std::min(count, rows.count());
    std::vector<int> order = random.permutation(rows.count());
    if (!weights.empty()) {
        return select(order).by_weight(count);
    }
    order.resize(count);
    std::ranges::sort(order);
    return select(order);
}

Abilities abilities_for(const Rbm& rbm, const Split& split) {
    return {.weights = !split.weights.empty(),
            .masks = split.rows.has_gaps(),
            .groups = !rbm.is_simple(),
            .depth = rbm.is_deep()};
}

std::vector<int> evenly_spaced(int count, int total) {
    std::vector<int> indices(count > 0 ? std::min(count, total) : total);
    for (std::size_t index = 0; index < indices.size(); ++index) {
        indices[index] = static_cast<int>(index * total / indices.size());
    }
    return indices;
}

BatchLoader::BatchLoader(Backend& backend, const Split& split)
    : split_(split), order_(backend), classes_(backend), levels_(backend), weights_(backend),
      mean_weight_(mean_weight_of(split)), columns_(backend), stand_ins_(backend), own_codes_(backend),
      own_values_(backend) {
    const Rows& rows = split.rows;
    const auto place = [&]<class T>(View<const T> host, Array<T>& own) -> View<const T> {
        if (backend.shares_host_memory()) {
            return host;
        }
        // The other half of the device stays free for the model and its chains.
        streamed_ = host.size() * sizeof(T) > backend.free_bytes() / 2;
        if (!streamed_) {
            own.assign(host);
        }
        return own;
    };
    if (const SparseCells* cells = rows.sparse_cells()) {
        streamed_ = !backend.shares_host_memory() &&
                    cells->values.size() * (sizeof(int) + sizeof(float)) > backend.free_bytes() / 2;
        sparse_ = streamed_ ? nullptr : std::make_shared<const Sparse>(backend, *cells);
    } else if (rows.compact()) {
        codes_ = place(rows.codes(), own_codes_);
    } else {
        values_ = place(rows.values(), own_values_);
    }
    levels_.assign(rows.levels());
    classes_.assign(split.classes);
    weights_.assign(split.weights);
    reorder(evenly_spaced(0, rows.count()));
}

void BatchLoader::reorder(std::vector<int> order) {
    host_order_ = std::move(order);
    order_.assign(host_order_);
}

void BatchLoader::stream(int first, Matrix out) {
    staging_.resize(out.size());
    const Matrix staged = view_of(staging_, out.rows, out.cols);
    for (int row = 0; row < out.rows; ++row) {
        split_.rows.read(host_order_[first + row], staged.row(row));
    }
    upload(order_.backend(), out, staged);
}

double BatchLoader::mean(std::span<const double> values) const {
    double sum = 0;
    double total = 0;
    for (std::size_t position = 0; position < values.size(); ++position) {
        const double weight = split_.weights.empty() ? 1 : split_.weights[host_order_[position]];
        sum += weight > 0 ? weight * values[position] : 0;
        total += weight;
    }
    return sum / total;
}

double BatchLoader::effective_count() const {
    double total = 0;
    double squares = 0;
    for (const int row : host_order_) {
        const double weight = split_.weights.empty() ? 1 : split_.weights[row];
        total += weight;
        squares += weight * weight;
    }
    return total * total / squares;
}

void BatchLoader::gather(int first, Matrix out) {
    Backend& backend = order_.backend();
    const View<const int> order = order_.view().col_range(first, out.rows);
    if (streamed_) {
        stream(first, out);
    } else if (sparse_) {
        sparse_->gather(out, order);
    } else if (!split_.rows.compact()) {
        select_rows(backend, out, values_, order);
    } else if (levels_.cols() == 0) {
        for_each(backend, extent_of(out), GatherCodes{out, codes_, order});
    } else {
        for_each(backend, extent_of(out), GatherLevels{out, codes_, order, levels_});
    }
}

void BatchLoader::load_data(const Rbm& rbm, int first, Batch& batch) {
    Backend& backend = order_.backend();
    if (const Group& only = rbm.data_units(); !only.indexed && only.size == rbm.data_columns()) {
        gather(first, only.part(batch.visible.view()));
        return;
    }
    columns_.resize(batch.rows(), rbm.data_columns());
    gather(first, columns_);
    int column = 0;
    for (const Group& group : rbm.visible().groups()) {
        if (!group.holds_data()) {
            continue;
        }
        const Matrix out = group.part(batch.visible.view());
        const ConstMatrix own = columns_.view().col_range(column, group.columns());
        if (group.indexed) {
            fill(backend, out, 0);
            for_each(backend, extent_of(own), ExpandIndices{out, own, group.unit->block(group.size)});
        } else {
            copy(backend, out, own);
        }
        column += own.cols;
    }
}

void BatchLoader::load_weights(int first, Batch& batch) {
    batch.weights.resize(split_.weights.empty() ? 0 : batch.rows());
    double sum = 0;
    for (int row = 0; row < batch.weights.cols(); ++row) {
        sum += split_.weights[host_order_[first + row]];
    }
    const double mean = sum / batch.rows();
    batch.mass = batch.weighted() ? static_cast<float>(mean / mean_weight_) : 1;
    for_each(
        order_.backend(), extent_of(batch.weights.view()),
        GatherWeights{batch.weights, weights_, order_.view().col_range(first, batch.rows()), static_cast<float>(mean)});
}

void BatchLoader::load(const Rbm& rbm, int first, int rows, Batch& batch, bool with_labels) {
    Backend& backend = order_.backend();
    const View<const int> order = order_.view().col_range(first, rows);
    batch.resize(rows);
    load_data(rbm, first, batch);
    load_weights(first, batch);
    batch.clamped.resize(rows, rbm.is_deep() || split_.rows.has_gaps() ? rbm.visible().size() : 0);
    for (const Group& group : rbm.visible().groups()) {
        if (batch.masked()) {
            fill(backend, group.part(batch.clamped.view()), group.depth == 0 ? 1.0F : 0.0F);
        }
        if (group.depth > 0) {
            fill(backend, group.part(batch.visible.view()), 0);
        }
    }
    if (const Group* labels = rbm.labels()) {
        const Matrix one_hot = labels->part(batch.visible.view());
        if (with_labels && classes_.cols() > 0) {
            for_each(backend, extent_of(one_hot), GatherClasses{one_hot, classes_, order});
        } else {
            fill(backend, one_hot, 0);
        }
    }
    if (split_.rows.has_gaps()) {
        mark_gaps(rbm, batch);
    }
    rbm.update_inputs(batch);
}

void BatchLoader::mark_gaps(const Rbm& rbm, Batch& batch) {
    stand_ins_.resize(2, rbm.visible().size());
    const Matrix means = stand_ins_.view().row(0);
    const Matrix scales = stand_ins_.view().row(1);
    fill(rbm.backend(), scales, 0);
    rbm.visible().cumulant(1, rbm.base.visible, scales, means);
    rbm.visible().scale(rbm.base.visible, scales);
    for_each(rbm.backend(), extent_of(batch.visible.view()), MarkGaps{batch.visible, batch.clamped, means, scales});
}

void BatchLoader::for_each_batch(const Rbm& rbm, const std::function<void(int, Batch&)>& visit, int rows,
                                 bool with_labels) {
    const int step = std::clamp((1 << 21) / std::max(rbm.visible().size(), 1), 1, 256);
    const int total = rows > 0 ? std::min(rows, count()) : count();
    Batch batch(rbm, std::min(step, total));
    for (int first = 0; first < total; first += batch.rows()) {
        load(rbm, first, std::min(step, total - first), batch, with_labels);
        visit(first, batch);
    }
}

} // namespace harmonium

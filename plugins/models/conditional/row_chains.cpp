#include "row_chains.hpp"

#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gaps.hpp>

namespace harmonium::conditional {
namespace {

struct PutRows {
    Matrix out;
    ConstMatrix in;
    View<const int> rows;
    HM_FN void operator()(int row, int col) const { out(rows[row], col) = in(row, col); }
};

} // namespace

RowChains::RowChains(std::unique_ptr<Sampler> inner, const Rbm& rbm, BatchLoader& rows, Random random)
    : inner_(std::move(inner)), states_(rbm.backend(), rows.count(), rbm.visible().size()), starts_(rbm.backend()),
      chosen_(rbm.backend()) {
    detail::named(this, inner_->plugin_name());
    rows.for_each_batch(rbm, [&](int first, Batch& batch) {
        draw_gaps(rbm, batch, batch.masked() ? 1 : 0, random);
        copy(rbm.backend(), states_.view().row_range(first, batch.rows()), batch.visible);
    });
}

void RowChains::start(const Rbm& rbm, int chains, Random& random) {
    inner_->start(rbm, chains, random);
    starts_ = Batch(rbm, chains);
    starts_.clamped.resize(chains, rbm.visible().size());
}

std::vector<int> RowChains::choose(std::span<const int> rows) {
    std::vector<int> repeated(starts_.rows());
    for (std::size_t chain = 0; chain < repeated.size(); ++chain) {
        repeated[chain] = rows[(turn_ + chain) % rows.size()];
    }
    turn_ = static_cast<int>((turn_ + repeated.size()) % rows.size());
    chosen_.assign(repeated);
    distinct_ = static_cast<int>(std::min(repeated.size(), rows.size()));
    return repeated;
}

// Clamping all units is how any sampler is given states.
Phase RowChains::advance(const Rbm& rbm, const Batch* data, Random& random) {
    Backend& backend = rbm.backend();
    const int modelled = rbm.visible().groups().back().first;
    select_rows(backend, starts_.visible, states_, chosen_);
    fill(backend, starts_.clamped, 1);
    inner_->clamp(rbm, starts_, random);
    fill(backend, starts_.clamped.view().col_range(0, modelled), 0);
    inner_->clamp(rbm, starts_, random);
    const Phase samples = inner_->advance(rbm, data, random);
    for_each(backend, {distinct_, modelled}, PutRows{states_, samples.batch.visible, chosen_});
    return samples;
}

void RowChains::state(State& state) {
    inner_->state(state);
    state.field("row_states", states_);
    state.field("turn", turn_);
}

} // namespace harmonium::conditional

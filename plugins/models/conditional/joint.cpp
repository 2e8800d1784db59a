#include "joint.hpp"

#include "relay.hpp"

#include <algorithm>
#include <harmonium/inference/target.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>

namespace harmonium::conditional {
namespace {

constexpr int most_states = 1 << 12;

Layer with_features(Host& host, std::vector<Group> groups, int features) {
    groups.push_back(
        {"given", "gaussian", host.create<Unit>("gaussian", {{"sigma", "1"}, {"sigma_rate", "0"}}), features});
    return Layer(std::move(groups));
}

/// As many of the parameters as the smaller of the two has.
void copy_common(Backend& backend, Matrix to, ConstMatrix from) {
    copy(backend, to.row_range(0, std::min(to.rows, from.rows)).col_range(0, std::min(to.cols, from.cols)), from);
}

void copy_common(Parameters& to, const Parameters& from) {
    for (const auto part : {&Parameters::weights, &Parameters::visible, &Parameters::hidden}) {
        copy_common(to.weights.backend(), to.*part, from.*part);
    }
}

} // namespace

Joint::Joint(Host& host, const std::vector<Group>& modelled, const Group& hidden, int features)
    : backend_(host.backend()), plain_(backend_, Layer(modelled), Layer({hidden})),
      whole_(backend_, with_features(host, modelled, features), Layer({hidden, relay_group(backend_, features)})),
      identity_(backend_, features, features), batch_(backend_) {
    Array<int> diagonal(backend_);
    diagonal.assign(evenly_spaced(0, features));
    write_indicators(backend_, identity_, diagonal);
    pin();
}

template <class T> std::array<View<T>, 3> Joint::blocks(View<T> weights) const {
    const int visible = plain_.visible().size();
    const int hidden = plain_.hidden().size();
    const int features = identity_.rows();
    return {weights.row_range(0, visible).col_range(0, hidden),
            weights.row_range(visible, features).col_range(0, hidden),
            weights.row_range(0, visible).col_range(hidden + features, features)};
}

// A step moves the relay's own parameters too, by decay or by terms that no modelled unit has a part in.
void Joint::pin() {
    const Group& given = whole_.visible().groups().back();
    const Group& relay = whole_.hidden().groups().back();
    const Matrix weights = relay.part(whole_.parameters.weights.view());
    fill(backend_, weights.row_range(0, given.first).col_range(0, given.size), 0);
    copy(backend_, weights.row_range(given.first, given.size).col_range(0, given.size), identity_);
    fill(backend_, weights.row_range(given.first, given.size).col_range(given.size, given.size), 0);
    fill(backend_, relay.part(whole_.parameters.hidden.view()).row(0), 0);
    fill(backend_, given.part(whole_.parameters.visible.view()).row(0), 0);
}

void Joint::state(State& state) {
    constexpr std::array names{"weights", "given.hidden", "given.visible"};
    const auto* name = names.begin();
    for (const Matrix block : blocks(whole_.parameters.weights.view())) {
        state.field(*name++, backend_, block, {block.rows, block.cols});
    }
    unit_state(state, plain_.visible(), whole_.parameters.visible, ".");
    unit_state(state, plain_.hidden(), whole_.parameters.hidden, ".");
}

void Joint::initialize(const Split& modelled, const StartSettings& start, Random random) {
    harmonium::initialize(plain_, visible_moments(plain_, modelled), start, random);
    copy_common(whole_.parameters, plain_.parameters);
}

void Joint::start_training(TrainingConfig config, Rows rows, Random random) {
    training_ = {"the training rows", std::move(rows)};
    loader_ = std::make_unique<BatchLoader>(backend_, training_);
    const Moments moments = visible_moments(whole_, training_);
    match_visible_base(whole_, moments);
    gap_random_ = random.branch("gaps");
    chains_ = nullptr;
    if (dynamic_cast<const Objective&>(*config.estimator).uses_sampler()) {
        auto chains = std::make_unique<RowChains>(std::move(config.sampler), whole_, *loader_, random.branch("chains"));
        chains_ = chains.get();
        config.sampler = std::move(chains);
    }
    learner_ = std::make_unique<Learner>(whole_, std::move(config), moments, random.branch("train"));
    learner_->require_abilities({.masks = training_.rows.has_gaps()});
    batch_ = Batch(whole_, 0);
}

void Joint::begin_epoch() {
    constexpr int rows_for_base = 1000;
    if (chains_ != nullptr && chains_->uses_base()) {
        match_hidden_base(whole_, *loader_, rows_for_base, Random(0, "base"));
    }
}

void Joint::update(std::span<const int> rows, int epoch, float schedule, int gap_sweeps) {
    loader_->reorder({rows.begin(), rows.end()});
    loader_->load(whole_, 0, loader_->count(), batch_);
    draw_gaps(whole_, batch_, batch_.masked() ? gap_sweeps : 0, gap_random_);
    if (chains_ != nullptr) {
        chains_->choose(rows);
    }
    learner_->update(batch_, epoch, schedule);
    pin();
}

void Joint::training_state(State& state) {
    state.field("learner", *learner_);
    state.field("gaps", gap_random_);
    state.field("base", whole_.base.hidden);
}

bool Joint::is_exact() const {
    return std::exp2(std::min(log2_state_count(plain_.visible()), log2_state_count(plain_.hidden()))) < most_states + 1;
}

void Joint::for_each_row(const Rows& rows, const GapEffort& effort, const Visit& visit) const {
    copy_common(plain_.parameters, whole_.parameters);
    // The modes are sought once, at the covariates' means.
    Rbm usual = plain_.clone();
    copy(backend_, usual.base.visible, usual.parameters.visible);
    copy(backend_, plain_.base.visible, usual.parameters.visible);
    ModeStarts starts(usual, effort);
    const auto [weights, to_hidden, to_visible] = blocks(whole_.parameters.weights.view());
    const int columns = plain_.data_columns();
    std::vector<float> line(rows.width());
    Array<float> features(backend_);
    Batch batch(plain_, 1);
    for (int row = 0; row < rows.count(); ++row) {
        rows.read(row, view_of(line));
        const std::vector<float> own(line.begin() + columns, line.end());
        features.assign(own);
        copy(backend_, plain_.parameters.visible, usual.parameters.visible);
        copy(backend_, plain_.parameters.hidden, usual.parameters.hidden);
        multiply(backend_, plain_.parameters.visible.view().row(0),
                 {.left = features, .right = to_visible, .transpose_right = true}, true);
        multiply(backend_, plain_.parameters.hidden.view().row(0), {.left = features, .right = to_hidden}, true);
        copy(backend_, plain_.base.visible, plain_.parameters.visible);
        const Split one{"a row", Rows(view_of(line).col_range(0, columns))};
        BatchLoader(backend_, one).load(plain_, 0, 1, batch);
        visit(row, batch, free_units(plain_, std::span(line).first(columns), Label::free), own, starts);
        if (effort.host != nullptr) {
            effort.host->progress("summing for each row", row + 1, rows.count());
        }
    }
}

std::vector<double> Joint::log_probabilities(const Rows& rows, GapEffort effort, int& unsettled) const {
    // An estimate of log Z is low by about half its variance, which no mean over rows takes out.
    constexpr double roughest = 0.15;
    effort.most_sweeps *= math::square(std::max(effort.precision / roughest, 1.0));
    effort.precision = std::min(effort.precision, roughest);
    effort.most_states = std::max<double>(effort.most_states, most_states);
    effort.most_work /= std::max(rows.count(), 1);
    std::map<std::vector<float>, std::pair<double, bool>> log_zs;
    std::vector<double> values(rows.count());
    Array<double> own(backend_, 1);
    for_each_row(rows, effort,
                 [&](int row, const Batch& batch, const std::vector<int>& missing, const std::vector<float>& features,
                     ModeStarts& starts) {
                     const auto sum_over = [&](const std::vector<int>& units) {
                         const RowPosterior sum(plain_, batch, 0, units, effort, &starts);
                         return std::pair(sum.log_weight(), sum.is_settled());
                     };
                     const auto [log_z, is_new] = log_zs.try_emplace(features);
                     if (is_new) {
                         log_z->second = sum_over(evenly_spaced(0, plain_.visible().size()));
                     }
                     plain_.free_energy(batch, {.out = own, .scale = -1});
                     const auto [weight, is_settled] = missing.empty() ? std::pair(own.to_host().front(), true)
                                                       : std::ssize(missing) == plain_.visible().size()
                                                           ? log_z->second
                                                           : sum_over(missing);
                     values[row] = weight - log_z->second.first;
                     unsettled += is_settled && log_z->second.second ? 0 : 1;
                 });
    return values;
}

void Joint::for_each_posterior(const Rows& rows, GapEffort effort, int& unsettled,
                               const std::function<void(int, const RowPosterior&)>& visit) const {
    effort.most_work /= std::max(rows.count(), 1);
    for_each_row(rows, effort,
                 [&](int row, const Batch& batch, const std::vector<int>& missing,
                     const std::vector<float>& /*features*/, ModeStarts& starts) {
                     if (!missing.empty()) {
                         const RowPosterior posterior(plain_, batch, 0, missing, effort, &starts);
                         unsettled += posterior.is_settled() ? 0 : 1;
                         visit(row, posterior);
                     }
                 });
}

Rows Joint::hidden_means(const Rows& rows) const {
    const GapEffort effort;
    Rows all(plain_.hidden().size());
    for_each_row(rows, effort,
                 [&](int /*row*/, const Batch& batch, const std::vector<int>& missing,
                     const std::vector<float>& /*features*/, ModeStarts& starts) {
                     const std::vector<double> means =
                         RowPosterior(plain_, batch, 0, missing, effort, &starts).hidden_means();
                     const std::vector<float> line(means.begin(), means.end());
                     all.append(view_of(line));
                 });
    return all;
}

} // namespace harmonium::conditional

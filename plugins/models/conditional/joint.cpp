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

Joint::Joint(Host& host, const Covariates& covariates, const Group& hidden)
    : backend_(host.backend()), covariates_(covariates),
      plain_(backend_, Layer(covariates.modelled()), Layer({hidden})),
      whole_(backend_, with_features(host, covariates.modelled(), covariates.features()),
             Layer({hidden, relay_group(backend_, covariates.features())})),
      identity_(backend_, covariates.features(), covariates.features()), batch_(backend_) {
    Array<int> diagonal(backend_);
    diagonal.assign(evenly_spaced(0, covariates.features()));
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

void Joint::start_training(TrainingConfig config, const Rows& rows, Random random) {
    training_ = {"the training rows", covariates_.joined(rows)};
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
    // Both phases must have the very same rows. Otherwise the gradient of σ keeps terms that grow as (A u / σ)².
    loader_->reorder(chains_ != nullptr ? chains_->choose(rows) : std::vector(rows.begin(), rows.end()));
    loader_->load(whole_, 0, loader_->count(), batch_);
    draw_gaps(whole_, batch_, batch_.masked() ? gap_sweeps : 0, gap_random_);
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

/// Goes through rows, and makes the plain machine that of whichever features it is asked about.
class Joint::Asker {
  public:
    Asker(const Joint& joint, GapEffort effort, int rows)
        : joint_(joint), plain_(joint.plain_), effort_(std::move(effort)), usual_(plain_.clone()),
          features_(joint.backend_), batch_(plain_, 1), log_weight_(joint.backend_, 1) {
        effort_.most_work /= std::max(rows, 1);
        // An estimate of log Z is low by about half its variance, which no mean over rows takes out.
        constexpr double roughest = 0.15;
        for_sums_ = effort_;
        for_sums_.most_sweeps *= math::square(std::max(effort_.precision / roughest, 1.0));
        for_sums_.precision = std::min(effort_.precision, roughest);
        for_sums_.most_states = std::max<double>(effort_.most_states, most_states);
        copy_common(usual_.parameters, joint.whole_.parameters);
        plain_.parameters.assign(usual_.parameters);
        copy(joint.backend_, usual_.base.visible, usual_.parameters.visible);
    }

    /// It adds the rows that have not settled to `unsettled`.
    void for_each_row(const Rows& rows, int& unsettled, const std::function<void(int)>& visit) {
        const Rows modelled = joint_.covariates_.modelled_of(rows);
        std::vector<float> cells(modelled.width());
        line_.resize(rows.width());
        for (int row = 0; row < rows.count(); ++row) {
            rows.read(row, view_of(line_));
            modelled.read(row, view_of(cells));
            const Split one{"a row", Rows(view_of(cells))};
            BatchLoader loader(joint_.backend_, one);
            loader_ = &loader;
            missing_ = free_units(plain_, cells, Label::free);
            is_settled_ = true;
            visit(row);
            loader_ = nullptr;
            unsettled += is_settled_ ? 0 : 1;
            if (effort_.host != nullptr) {
                effort_.host->progress("summing for each row", row + 1, rows.count());
            }
        }
    }

    bool has_gaps() const { return !missing_.empty(); }
    double log_probability() { return marginal(joint_.covariates_.unknowns_of(view_of(line_))).log_probability; }

    /// Once for each value that the row's features may have, with its share.
    void for_each_posterior(const std::function<void(const RowPosterior&, double)>& visit) {
        const Unknowns unknowns = joint_.covariates_.unknowns_of(view_of(line_));
        for (const auto& [features, share] :
             (unknowns.count == 0 ? Marginal{.shares = {{unknowns.features({}), 1}}} : marginal(unknowns)).shares) {
            move_to(features);
            const RowPosterior posterior(plain_, batch_, 0, missing_, effort_, &starts_);
            is_settled_ = is_settled_ && posterior.is_settled();
            visit(posterior, share);
        }
    }

  private:
    /// A logarithm, and whether it has settled.
    using Sum = std::pair<double, bool>;

    void move_to(const std::vector<float>& features) {
        Backend& backend = joint_.backend_;
        const auto [weights, to_hidden, to_visible] = joint_.blocks(joint_.whole_.parameters.weights.view());
        features_.assign(features);
        copy(backend, plain_.parameters.visible, usual_.parameters.visible);
        copy(backend, plain_.parameters.hidden, usual_.parameters.hidden);
        multiply(backend, plain_.parameters.visible.view().row(0),
                 {.left = features_, .right = to_visible, .transpose_right = true}, true);
        multiply(backend, plain_.parameters.hidden.view().row(0), {.left = features_, .right = to_hidden}, true);
        copy(backend, plain_.base.visible, plain_.parameters.visible);
        loader_->load(plain_, 0, 1, batch_);
    }

    Sum sum_over(const std::vector<int>& units) {
        const RowPosterior sum(plain_, batch_, 0, units, for_sums_, &starts_);
        return {sum.log_weight(), sum.is_settled()};
    }

    double log_probability_given(const std::vector<float>& features) {
        constexpr std::size_t most_kept = 1 << 22;
        if (std::ssize(missing_) == plain_.visible().size()) {
            return 0;
        }
        move_to(features);
        if (log_zs_.size() * features.size() > most_kept) {
            log_zs_.clear();
        }
        const auto [log_z, is_new] = log_zs_.try_emplace(features);
        if (is_new) {
            log_z->second = sum_over(evenly_spaced(0, plain_.visible().size()));
        }
        plain_.free_energy(batch_, {.out = log_weight_, .scale = -1});
        const auto [weight, is_settled] = has_gaps() ? sum_over(missing_) : Sum(log_weight_.to_host().front(), true);
        is_settled_ = is_settled_ && is_settled && log_z->second.second;
        return weight - log_z->second.first;
    }

    Marginal marginal(const Unknowns& unknowns) {
        const auto particles = static_cast<int>(std::clamp(6 / math::square(effort_.precision), 32.0, 256.0));
        std::map<std::vector<float>, double> known;
        const auto once = [&](const std::vector<float>& features) {
            const auto [entry, is_new] = known.try_emplace(features);
            return is_new ? entry->second = log_probability_given(features) : entry->second;
        };
        std::string name;
        for (std::size_t col = 0; unknowns.count > 0 && col < line_.size(); ++col) {
            name += text(std::abs(line_[col]), ",");
        }
        return sum_out(unknowns, once, particles, Random(0, name));
    }

    const Joint& joint_;
    Rbm& plain_;
    GapEffort effort_;
    GapEffort for_sums_;
    /// At the covariates' means, where the modes are sought once.
    Rbm usual_;
    ModeStarts starts_{usual_, for_sums_};
    std::map<std::vector<float>, Sum> log_zs_;
    Array<float> features_;
    Batch batch_;
    Array<double> log_weight_;
    std::vector<float> line_;
    BatchLoader* loader_ = nullptr;
    /// The units of the row's missing modelled cells.
    std::vector<int> missing_;
    bool is_settled_ = true;
};

std::vector<double> Joint::log_probabilities(const Rows& rows, GapEffort effort, int& unsettled) const {
    Asker asker(*this, std::move(effort), rows.count());
    std::vector<double> values(rows.count());
    asker.for_each_row(rows, unsettled, [&](int row) { values[row] = asker.log_probability(); });
    return values;
}

void Joint::for_each_posterior(const Rows& rows, GapEffort effort, int& unsettled,
                               const Conditional::Visit& visit) const {
    Asker asker(*this, std::move(effort), rows.count());
    asker.for_each_row(rows, unsettled, [&](int row) {
        if (asker.has_gaps()) {
            asker.for_each_posterior(std::bind_front(visit, row));
        }
    });
}

Rows Joint::hidden_means(const Rows& rows) const {
    Asker asker(*this, {}, rows.count());
    Rows all(plain_.hidden().size());
    int unsettled = 0;
    asker.for_each_row(rows, unsettled, [&](int /*row*/) {
        std::vector<float> line(all.width());
        asker.for_each_posterior([&](const RowPosterior& posterior, double share) {
            std::ranges::transform(line, posterior.hidden_means(), line.begin(),
                                   [share](float sum, double mean) { return static_cast<float>(sum + share * mean); });
        });
        all.append(view_of(line));
    });
    return all;
}

} // namespace harmonium::conditional

#include "tools/verdict/judge.hpp"
#include "engine/model/conditional.hpp"
#include "engine/model/densities.hpp"
#include "engine/model/inference.hpp"
#include "engine/run/record.hpp"
#include "host/defaults.hpp"

#include "engine/io/tables.hpp"
#include "tools/verdict/clusters.hpp"
#include "tools/verdict/evidence.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gaps.hpp>
#include <harmonium/toolkit/detail/independent.hpp>

namespace harmonium {
namespace {

/// The mean of a value for each row, with the error that comes from the choice of rows.
struct RowMean {
    double mean;
    double error = 0;

    RowMean(const std::vector<double>& values, std::span<const float> weights) : mean(weighted_mean(values, weights)) {
        double total = 0;
        for (std::size_t row = 0; row < values.size(); ++row) {
            const double weight = weights.empty() ? 1 : weights[row];
            error += math::square(weight * (values[row] - mean));
            total += weight;
        }
        error = std::sqrt(error) / total;
    }
};

/// A model's value on a split, and its gain over independent columns.
struct Standing {
    double value;
    RowMean gain;
};

Standing standing_of(const std::vector<double>& values, std::vector<double> independent,
                     std::span<const float> weights) {
    std::ranges::transform(values, independent, independent.begin(), std::minus());
    return {weighted_mean(values, weights), RowMean(independent, weights)};
}

Part& most_held_out(Parts& parts, const char* wanted) {
    for (const char* name : {wanted, "validation"}) {
        if (const auto found = std::ranges::find(parts, name, &Part::name); found != parts.end()) {
            return *found;
        }
    }
    return parts.front();
}

class Judge {
  public:
    Judge(Session& session, Setup& setup, const Summary& summary, std::optional<Precision> trial, Judgement& out)
        : session_(session), setup_(setup), summary_(summary), verdict_(out.verdict), samples_(out.samples),
          training_gain_(out.training_gain), gain_error_(out.gain_error),
          held_out_(most_held_out(setup.parts, trial ? "validation" : "test")), first_(setup.model.stages.front()),
          trial_(trial) {
        verdict_.split = held_out_.name;
        verdict_.quantity = "log p(x)";
    }

    void judge() {
        if (is_classifier()) {
            judge_classes();
        } else {
            judge_density();
        }
        if (!trial_) {
            judge_scales();
        }
    }

  private:
    void warn(const char* code, const std::string& words) { verdict_.warnings.push_back({code, words}); }

    /// A model that was trained on its labels, or a stack under labels, owes the rows themselves nothing.
    bool is_classifier() {
        const auto objective = session_.make<Estimator>(setup_.plan.layers.back().train.estimator);
        const auto* measure = dynamic_cast<const Measure*>(objective.get());
        return !setup_.model.classes.empty() && !held_out_.split.classes.empty() &&
               (setup_.model.stages.size() > 1 || (measure != nullptr && measure->describes_stack()));
    }

    void judge_classes() {
        const std::size_t classes = setup_.model.classes.size();
        const Split& training = setup_.parts.front().split;
        const auto count = static_cast<double>(training.rows.count());
        std::vector<double> shares(classes, 1 / (count + static_cast<double>(classes)));
        const double each = shares.front();
        for (const int label : training.by_weight(training.rows.count()).classes) {
            shares[label] += each;
        }
        const auto stand = [&](const Part& part, int most_rows) {
            Split split = part.split.select(evenly_spaced(most_rows, part.split.rows.count()));
            for (std::size_t index = 0; index + 1 < setup_.model.stages.size(); ++index) {
                split = pass_up(setup_.model.stages[index], split);
            }
            BatchLoader loader(session_.backend(), split);
            loader.gap_effort = gap_effort();
            const std::vector<double> table = class_log_probabilities(*setup_.model.stages.back().rbm(), loader);
            std::vector<double> own;
            std::vector<double> independent;
            for (const int label : split.classes) {
                own.push_back(table[own.size() * classes + label]);
                independent.push_back(std::log(shares[label]));
            }
            return standing_of(own, independent, split.weights);
        };
        verdict_.quantity = "log p(y | x)";
        verdict_.method = "exact";
        compare(stand(held_out_, 0), stand(setup_.parts.front(), training_rows), 0, 0, 0.005);
    }

    void judge_density() {
        Evidence evidence = gather_evidence(session_, setup_, summary_, held_out_, trial_);
        const Estimate& log_z = evidence.log_z;
        verdict_.method = log_z.method;
        if (const Conditional* conditional = conditional_of(*first_.model)) {
            judge_given(*conditional);
        } else if (!std::isnan(log_z.value)) {
            verdict_.log_z = log_z.value;
            verdict_.log_z_stderr = log_z.error;
            Rbm independent(
                session_.backend(), Layer(data_groups(session_, first_)),
                Layer({{"hidden", defaults::binary_unit, session_.create<Unit>(defaults::binary_unit), 0}}));
            fit_independent(independent, setup_.parts.front().split);
            const auto stand = [&](Part& part, int most_rows) {
                BatchLoader& loader = part.loader(session_.backend(), most_rows);
                loader.gap_effort = gap_effort();
                std::vector<double> plain = free_energies(independent, loader);
                std::vector<double> own = log_weights(session_, first_, loader);
                const double plain_log_z = independent.base_log_z();
                const double shift = part.log_jacobian + (goes_back(part) ? part.input_space->log_determinant : 0);
                std::ranges::transform(own, own.begin(), [&](double value) { return value - log_z.value + shift; });
                std::ranges::transform(plain, plain.begin(),
                                       [&](double energy) { return -energy - plain_log_z + shift; });
                std::vector<float> weights;
                for (std::size_t position = 0; !part.split.weights.empty() && position < own.size(); ++position) {
                    weights.push_back(part.split.weights[loader.order()[position]]);
                }
                return standing_of(own, plain, weights);
            };
            compare(stand(held_out_, 0),
                    stand(setup_.parts.front(),
                          training_rows / (setup_.parts.front().split.rows.has_gaps() ? 10 : 1) / (trial_ ? 4 : 1)),
                    log_z.highest() - log_z.value, log_z.value - log_z.lowest(), 0.001 * first_.width);
            if (const std::vector<Pipeline::Step>& steps = setup_.model.preprocess.steps();
                !steps.empty() && !setup_.model.preprocess.coding) {
                verdict_.space = goes_back(held_out_) && held_out_.input_space
                                     ? held_out_.input_space->name
                                     : "the output of " + steps.back().choice.name();
            }
            note_gaps();
            judge_estimate(log_z);
        }
        if (evidence.samples.count() > 0 && !trial_) {
            judge_shares(evidence);
        }
        samples_ = std::move(evidence.samples);
    }

    void judge_given(const Conditional& model) {
        const auto stand = [&](Part& part, int most_rows) {
            const Split some = part.split.select(evenly_spaced(most_rows, part.split.rows.count()));
            BatchLoader loader(session_.backend(), some);
            loader.gap_effort = gap_effort();
            std::vector<double>& plain = part.independent[some.rows.count()];
            if (plain.empty()) {
                plain = model.independent_log_probabilities(setup_.parts.front().split, loader);
            }
            Standing standing = standing_of(model.log_probabilities(loader), plain, some.weights);
            standing.value += part.log_jacobian;
            if (most_rows == 0 && 20 * loader.unsettled_rows > loader.count()) {
                warn("uncertain",
                     text("log Z has not settled for ", loader.unsettled_rows, " of ", loader.count(),
                          " rows, so the likelihood may be too high; `harmonium score` works harder on each"));
            }
            return standing;
        };
        verdict_.quantity = "log p(x | given)";
        const Standing held = stand(held_out_, 0);
        compare(held, stand(setup_.parts.front(), training_rows / 5), 0, 0, 0.001 * model.modelled().data_columns());
    }

    /// A probability of discrete units is the same in every space.
    bool goes_back(const Part& part) const { return part.input_space && !first_.model->is_discrete(); }

    GapEffort gap_effort() const {
        GapEffort effort{.hints = known_modes(setup_.model), .host = &session_};
        effort.most_sweeps /= trial_ ? 8 : 1;
        return effort;
    }

    void note_gaps() {
        const bool has_settled = held_out_.loader(session_.backend()).unsettled_rows == 0;
        verdict_.method += has_settled ? "" : ", but some rows' missing values are summed out approximately";
    }

    /// The independent columns then have what the coding has found, which may be all that there is to learn.
    bool joins_columns() const {
        const ColumnCoding* coding = setup_.model.preprocess.coding.get();
        return coding != nullptr && std::ranges::any_of(coding->places(), [](const CodedColumn& place) {
                   return place.base >= 0 || place.is_group();
               });
    }

    /// `below` and `above` reach from the value to the bracket's ends, and a gain under `least` is none.
    void compare(const Standing& held, const Standing& training, double below, double above, double least) {
        verdict_.value = held.value;
        training_gain_ = training.gain.mean;
        gain_error_ = held.gain.error;
        verdict_.low = held.value - below;
        verdict_.high = held.value + above;
        verdict_.independent = held.value - held.gain.mean;
        const double gap = training.gain.mean - held.gain.mean;
        const bool overfits =
            training.gain.mean > least &&
            gap > std::max({training.gain.mean / 2, 3 * std::hypot(training.gain.error, held.gain.error), least});
        // The doubt about a settled log Z is no gain. A wider bracket is for the warning `uncertain`.
        if (!(held.gain.mean > (joins_columns() ? -least - 2 * held.gain.error : least + std::min(below, above)))) {
            const char* cure =
                overfits ? "it has learned the training rows by heart; see the other warning"
                : !first_.given.empty()
                    ? "its hidden units add nothing to the covariates, which those have too. That is right if the "
                      "columns are independent given them; otherwise raise train.epochs or train.optimizer.rate"
                : training.gain.mean < -least
                    ? "training has gone wrong; lower train.optimizer.rate and let it fall, or give an RBM "
                      "train.sampler ptt"
                    : "it has learned nothing; raise train.epochs or train.optimizer.rate, or lower any penalty, "
                      "unless the columns really are independent";
            warn("no_gain", text("the model gives ", rounded(held.value), " on the ", held_out_.name,
                                 " rows and independent columns ", rounded(verdict_.independent), ": ", cure));
        }
        if (overfits) {
            warn("overfit",
                 text("the model gains ", rounded_error(training.gain.mean),
                      " nats over independent columns on the training rows, but ", rounded_error(held.gain.mean),
                      " on the ", held_out_.name, " rows; use fewer hidden units or epochs, or train.early_stopping"));
        }
    }

    void judge_estimate(const Estimate& log_z) {
        const double width = verdict_.high - verdict_.low;
        const bool is_wide = !(width <= std::max(2.0, std::abs(verdict_.value - verdict_.independent) / 10));
        if (is_wide || !log_z.settled()) {
            warn("uncertain", text(log_z.doubt, log_z.settled() ? "" : ", and ", "the bracket is ",
                                   rounded_error(width), " nats wide; ",
                                   has_inference(*first_.model) ? "raise inference.max_work"
                                                                : text("measure for longer, with evaluate { ",
                                                                       defaults::bound_measure, " { } }")));
        }
    }

    void judge_shares(const Evidence& evidence) {
        const auto percent = [](double share) { return text(std::lround(100 * share), "%"); };
        const auto as_units = [&](const Rows& rows) {
            return setup_.model.preprocess.coding ? setup_.model.preprocess.to_input_columns(rows) : rows;
        };
        const Split rows = typical_rows(session_, first_, setup_.parts.front().split,
                                        std::min(2 * evidence.samples.count(), 2000), Random(setup_.plan.seed, "gaps"));
        const ClusterShares shares(as_units(rows.rows), as_units(evidence.samples), evidence.effective_samples);
        const auto words = [&](const ClusterShare& share) {
            return text("one of ", share.clusters, " clusters has ", percent(share.of_rows),
                        " of the training rows, but ", percent(share.of_samples), " of the model's samples");
        };
        const char* cure =
            machine_of(*first_.model) == nullptr ? "train for longer, or give the model more parameters"
            : !setup_.plan.layers.back().train.options.flag("balance")
                ? "set train.balance true, or train with train.sampler ptt and train.statistics natural"
            : machine_of(*setup_.model.stages.back().model)->rungs != nullptr
                ? "raise train.sampler.chains or set train.average 0.2; or lengthen a short run, and shorten a long one"
                : "train with train.sampler ptt and train.statistics natural";
        const auto unlike = shares.distorted();
        constexpr double wide_miss = 0.15;
        const auto [of_rows, of_samples] = evidence.narrow;
        if (of_samples - of_rows > std::max(wide_miss, 2 / std::sqrt(evidence.effective_samples))) {
            warn("modes", text("a narrow mode has ", rounded_error(100 * of_rows), "% of the training rows, but ",
                               percent(of_samples), " of the model's samples; ", cure));
        } else if (const auto share = shares.misplaced({wide_miss, 4})) {
            warn("modes", text(words(*share), "; ", cure));
        } else if (unlike) {
            warn("modes", text("one of ", unlike->clusters, " clusters has ", percent(unlike->of_rows),
                               " of the training rows, and the model's samples there are unlike them: their means lie ",
                               rounded_error(std::sqrt(unlike->offset)),
                               " standard deviations apart; look at the samples, and give the sampler more steps and "
                               "the model more epochs or hidden units"));
        } else if (const auto likely = shares.misplaced({wide_miss, 2.5});
                   likely && evidence.effective_samples < few_samples) {
            warn("uncertain",
                 text(words(*likely), ", and an effective ", rounded_error(evidence.effective_samples),
                      " samples are too few to be sure of that; draw more with harmonium sample, and if they agree, ",
                      cure));
        }
    }

    void judge_scales() {
        const Rbm* machine = machine_of(*first_.model);
        if (machine == nullptr) {
            return;
        }
        std::vector<int> floored;
        std::vector<int> learned;
        int first = 0;
        for (const Group& units : data_groups(session_, first_)) {
            for (int index = 0; index < std::ssize(units.parameters); ++index) {
                const UnitParameter& scale = units.parameters[index];
                const std::vector<float> values =
                    download(machine->backend(), units.part(machine->parameters.visible.view()).row(index));
                for (int col = 0; scale.floor > 0 && col < units.size; ++col) {
                    if (values[col] <= 1.05F * scale.floor) {
                        floored.insert(floored.end(), is_precision(first + col, scale.floor) ? 0 : 1, first + col);
                    } else if (scale.rate > 0) {
                        learned.push_back(first + col);
                    }
                }
            }
            first += units.columns();
        }
        if (!floored.empty()) {
            warn("degenerate", text("σ sits on its floor in ", columns_text(floored),
                                    ", so the floor sets the density and the gain means little; list such columns as "
                                    "categorical under model.columns, leave them out with data.ignore, or give "
                                    "gaussian units a sigma_floor of their precision"));
        } else if (const std::vector<int> bits = two_valued_columns(std::move(learned)); !bits.empty()) {
            warn("degenerate",
                 text(columns_text(bits), " of the training rows ", bits.size() == 1 ? "has" : "have",
                      " two values, on which a learned σ can raise the density without limit, so the "
                      "gain means little; set model.visible to auto, or leave such columns out with data.ignore"));
        }
    }

    /// Whether a floor is about the step between a column's values, so that the density stands for their probability.
    bool is_precision(int col, float floor) const {
        const Rows& rows = setup_.parts.front().split.rows;
        std::vector<float> values(std::min(rows.count(), training_rows));
        select_columns(rows.select(evenly_spaced(training_rows, rows.count())), std::array{col})
            .read(0, view_of(values).as_column());
        std::erase_if(values, [](float value) { return std::isnan(value); });
        std::ranges::sort(values);
        float step = math::infinity;
        for (std::size_t index = 1; index < values.size(); ++index) {
            step = values[index] > values[index - 1] ? std::min(step, values[index] - values[index - 1]) : step;
        }
        return floor >= step / 3 && floor <= step;
    }

    std::vector<int> two_valued_columns(std::vector<int> columns) const {
        const Rows& rows = setup_.parts.front().split.rows;
        if (columns.empty() || rows.count() <= 2) {
            return {};
        }
        const Moments moments(rows);
        rows.for_each_block([&](int /*first*/, ConstMatrix block) {
            for (int row = 0; !columns.empty() && row < block.rows; ++row) {
                std::erase_if(columns, [&](int col) {
                    return block(row, col) > moments.minimum[col] && block(row, col) < moments.maximum[col];
                });
            }
        });
        return columns;
    }

    std::string columns_text(const std::vector<int>& columns) const {
        return setup_.model.column_text(columns.front()) +
               (columns.size() > 1 ? text(" and ", columns.size() - 1, " more") : "");
    }

    static constexpr int training_rows = 5000;
    /// With fewer, a share can be off by 0.15 and yet by under four standard errors.
    static constexpr double few_samples = 200;

    Session& session_;
    Setup& setup_;
    const Summary& summary_;
    Verdict& verdict_;
    Rows& samples_;
    double& training_gain_;
    double& gain_error_;
    Part& held_out_;
    const Stage& first_;
    std::optional<Precision> trial_;
};

} // namespace

Judgement judge(Session& session, Setup& setup, const Summary& summary, std::optional<Precision> trial) {
    Judgement judgement;
    try {
        Judge(session, setup, summary, trial, judgement).judge();
    } catch (const Interrupted&) {
        throw;
    } catch (const std::exception& error) {
        judgement.verdict.method = judgement.verdict.method.empty() ? "the verdict failed" : judgement.verdict.method;
        judgement.verdict.warnings.push_back(
            {"uncertain", text("the model could not be judged in full: ", error.what())});
    }
    return judgement;
}

Rows pass_verdict(Session& session, Setup& setup, Summary& summary) {
    if (!setup.plan.verdict) {
        return {};
    }
    Judgement judgement = judge(session, setup, summary);
    summary.verdict = std::move(judgement.verdict);
    record_verdict(setup.model, *summary.verdict);
    return std::move(judgement.samples);
}

} // namespace harmonium

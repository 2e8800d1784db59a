#pragma once

#include "engine/model/stack.hpp"

#include <deque>
#include <harmonium/abilities/cells.hpp>
#include <harmonium/abilities/filter_measure.hpp>
#include <harmonium/estimator.hpp>

namespace harmonium {

/// The way from a first stage's space back to pictures.
struct Pixels {
    Pipeline pipeline;
    ImageShape shape;
};

/// A split in the space of one stage. It stays where it is, since its loader refers to it.
class Part {
  public:
    Part(std::string part_name, Split rows, std::optional<InputSpace> space = {}, double jacobian = 0)
        : name(std::move(part_name)), split(std::move(rows)), input_space(std::move(space)), log_jacobian(jacobian) {}
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

    /// At most `rows` evenly spaced rows in their own order; 0 is all.
    BatchLoader& loader(Backend& backend, int rows = 0);

    const std::string name;
    const Split split;
    const std::optional<InputSpace> input_space;
    /// A coding is part of its model, so this goes into every mean log-likelihood.
    const double log_jacobian;
    /// That mean's terms, for each row, but for new words.
    std::vector<double> log_jacobians;
    /// Only for a table under a coding: its rows as they were read, and what its columns are.
    std::optional<Rows> table;
    Cells cells;
    /// Only for a conditional model: the rows' log p under independent columns, by the number of rows. Trials share it.
    std::map<int, std::vector<double>> independent;
    /// The same rows as `predict` takes them up a stack, if these were drawn on the way.
    std::unique_ptr<Part> by_means;
    /// Only for a first stage whose input is pictures.
    std::optional<Pixels> pixels;
    /// Only for training rows that are drawn anew for every epoch; `split` is then their first draw.
    std::optional<Redraw> redraw;

  private:
    std::optional<BatchLoader> loader_;
};

/// The training rows are first.
using Parts = std::deque<Part>;

/// What a FilterMeasure has for the report.
struct FilterExhibit {
    Rows filters;
    FilterFindings findings;
};

struct Measurement {
    std::string split;
    /// The estimator's name; for a measure of one layer of a stack, after the layer's name and a dot.
    std::string key;
    Result result;
    Better better = Better::neither;
    bool is_log_likelihood = false;
    /// The layer of a stack that it speaks for, if it does not speak for the whole.
    std::string layer{};
    /// The space that "value_input_space" is in, if there is one.
    std::string input_space{};
    Tendency tendency = Tendency::none;
    /// For a measure that has been given its log Z.
    std::optional<Estimate> log_z{};
    /// It is no part of summary.json.
    std::shared_ptr<const FilterExhibit> exhibit{};
};

/// Estimators that are measured together.
class Measures {
  public:
    /// `whole` is the model whose top stage will be measured, if its log Z is to be found once and kept.
    Measures(Session& session, const std::vector<Choice>& choices, const Stack* whole = nullptr,
             std::uint64_t seed = 1);

    bool empty() const { return measures_.empty(); }
    bool any_log_likelihood() const;

    /// Throws, with the estimator's place in the config, unless all apply. The noise split is only ever skipped.
    void require_applicable(const Model& model, const Part& part) const;

    /// Measures at most `rows` rows of each part; 0 is all. `layer` names a stage of a stack.
    std::vector<Measurement> measure(const Model& model, const std::string& layer, const std::vector<Part*>& parts,
                                     const Random& random, int rows = 0);

  private:
    struct Entry {
        Choice choice;
        std::unique_ptr<Estimator> estimator;
        Measure* measure;
    };

    void measure_rows(const Entry& entry, const Model& model, const std::vector<Part*>& parts, Random random, int rows,
                      const Measurement& blank, std::vector<Measurement>& out);

    Particles particles_for(const Model& model, const Split& rows, Random random) const;

    Session& session_;
    const Stack* whole_;
    std::uint64_t seed_;
    std::vector<Entry> measures_;
};

/// Throws unless a model takes these rows, with their gaps.
void require_rows(const Model& model, const Split& split);

/// Throws, with the estimator's place in the config, unless it applies.
void require_applicable(const Choice& choice, const Estimator& estimator, const Model& model, const Split& split);
bool applies(const Estimator& estimator, const Model& model, const Split& split);

/// Gives each log-likelihood of the test rows its distance from that of the noise rows, as "noise_gap".
void add_noise_gaps(std::vector<Measurement>& measurements);

} // namespace harmonium

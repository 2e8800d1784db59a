#pragma once

#include "engine/model/stack.hpp"
#include "tools/check/exam.hpp"

namespace harmonium::check {

/// The model under examination, built for a few columns and ready to train on rows that it takes.
class ModelTrial {
  public:
    /// `optimizer` stands in for the default one, and the statistics are then the raw gradient.
    explicit ModelTrial(const Exam& exam, std::unique_ptr<Optimizer> optimizer = nullptr);

    Model& model() { return *stage_.model; }
    /// The units that have drawn the rows.
    const Layer& units() const { return source_.visible(); }
    const Split& rows() const { return split_; }
    bool iterates() const { return !stage_.model->train_keys().empty(); }
    /// Each update is on all rows.
    void train_until(int updates);

    /// Throws an InputError if the model gives no exact likelihood.
    std::vector<double> log_probabilities(const Rows& rows);
    /// The mean of what its gradient climbs: the bound if it has one, and otherwise the log-likelihood.
    double objective();

    /// What the model file holds and, with `training`, the checkpoint.
    Tensors save(bool training);
    void restore(const Tensors& tensors, bool training);

  private:
    void exchange(State state, bool training);

    Rbm source_;
    Split split_;
    Stage stage_;
    BatchLoader loader_;
    int done_ = 0;
};

/// The model under examination, built for rows of this width.
Stage stage_for(const Exam& exam, int width);

} // namespace harmonium::check

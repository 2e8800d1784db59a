#pragma once

#include "engine/data/sources.hpp"
#include "engine/run/measures.hpp"

namespace harmonium {

/// New rows on their way through a trained model, up to one of its stages.
class Application {
  public:
    /// A measure uses labels, and gives each layer of a stack the kind of input that it was trained on. An answer for
    /// each row needs no labels, and goes up by means, so that equal rows get equal answers. An inquiry is an answer
    /// about the rows' own probability, for which any model with a density may be given gaps. A description is an
    /// inquiry about the rows together, with their weights and labels. Covariates are an inquiry whose rows may lack
    /// the other columns.
    enum class Purpose : std::uint8_t { measure, answer, inquiry, description, covariates };

    /// The rows are the source's, or those `in_memory` for a memory_source.
    Application(Session& session, Stack& stack, std::size_t stage, std::uint64_t seed, Purpose purpose,
                const Choice& source, const Table* in_memory = nullptr, bool fields_wanted = false);

    /// In the stage's space.
    Part& part() { return parts_.front(); }
    /// The places of the source's rows that were dropped.
    const std::vector<int>& gaps() const { return input_.empty_rows; }
    /// The source's columns, fields and row numbers. Its rows are there only if the fields were wanted.
    const Table& input() const { return input_; }
    /// For an inquiry to a model with labels: each row's class, or -1; none if the source has no labels.
    const std::vector<int>& given_classes() const { return given_classes_; }

    std::vector<Measurement> measure(const std::vector<Choice>& choices);
    Rows transform() { return stage_.model->transform(part().split.rows); }
    /// log p(y | x) of each row and class.
    std::vector<double> classify();

  private:
    std::vector<Measurement> measure(const std::vector<Choice>& choices, Part& rows);

    Session& session_;
    const Stack& stack_;
    Stage& stage_;
    std::uint64_t seed_;
    Parts parts_;
    Table input_;
    std::vector<int> given_classes_;
};

} // namespace harmonium

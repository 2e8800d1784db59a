#pragma once

#include "tools/answers/answers.hpp"

namespace harmonium {

/// The rows of a question: a reader's config node, with the rows themselves if they are in memory.
struct Asked {
    Node data;
    const Table* in_memory = nullptr;

    /// `missing` is what becomes of missing values.
    static Asked of(const Table& rows, const char* missing, const char* name = "data");
};

/// What `sample` is to draw.
struct Drawing {
    /// A count of 0 stands for one from each row of `from` or `given`.
    SampleRequest chains;
    /// For plain chains, in place of draws from the model's own distribution.
    std::optional<Choice> sampler{};
    std::optional<Asked> from{};
    /// The steps between the states that are kept, if not only the last are.
    std::optional<int> every{};
    bool in_model_space = false;
    /// Whether cells are left empty as in the training rows.
    bool with_gaps = false;
    /// For a conditional model: rows with its covariates, or the series to continue.
    std::optional<Asked> given{};
};

/// A trained model in a session, which answers every question of the command line, the library and Python.
class FittedModel {
  public:
    using Purpose = Application::Purpose;

    FittedModel(Session& host, Stack trained, std::uint64_t first_seed = 1)
        : session(host), stack(std::move(trained)), seed(first_seed), stage_(stack.stages.size() - 1) {}

    /// From now on, rows go only up to this layer of a stack.
    void choose_layer(const std::string& name);
    /// Divides the top layer's energy by this.
    void set_temperature(double temperature);

    /// Missing values are kept for an inquiry, and if training has kept them, unless the rows' node says otherwise.
    Application read(Asked rows, Purpose purpose, bool fields_wanted = false);
    /// The same for a `question` about the rows' probability, which not every model has.
    Application read_for(std::string_view question, Asked rows, Purpose purpose = Purpose::inquiry,
                         bool fields_wanted = false);
    /// What the functions of answers.hpp take.
    Inquiry about(Application& rows) { return {session, stack, rows, seed}; }

    /// It passes the measures' warnings on.
    std::vector<Measurement> evaluate(Asked rows, const std::vector<Choice>& measures);
    /// Throws unless the model has labels.
    void require_classes() const;
    Rows sample(const Drawing& drawing);

    Session& session;
    Stack stack;
    std::uint64_t seed;

  private:
    Rows sample_with_covariates(const Drawing& drawing, const Asked& given);

    std::size_t stage_;
};

} // namespace harmonium

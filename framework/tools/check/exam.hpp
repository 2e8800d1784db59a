#pragma once

#include "tools/check/check.hpp"
#include "tools/check/gradients.hpp"
#include "tools/check/models.hpp"

#include <functional>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/core/result.hpp>

namespace harmonium::check {

/// The checks of one plugin, as they are run.
struct Exam : Request {
    Session& session;
    const Choice& plugin;
    TestCase test_case{};
    std::vector<Finding> findings{};

    template <class Interface> std::unique_ptr<Interface> make() const { return session.make<Interface>(plugin); }

    /// The machine that the plugin has asked for, if any, and then the tiny ones.
    std::vector<TinyModel> small_models() const;
    /// Whether two results are equal but for their timings.
    bool same_figures(Result first, Result second) const;

    /// `body` gives the detail of a success. It throws an InputError to be skipped, and anything else to fail.
    void run(const std::string& check, const std::function<std::string()>& body, Verdict success = Verdict::passed);
    void skip(const std::string& check, const std::string& reason);
};

/// Fails the running check unless the condition holds.
template <class... Parts> void expect(bool condition, const Parts&... message) {
    if (!condition) {
        throw RunError(text(message...));
    }
}

/// For what no plugin may refuse, such as restoring its own state.
template <class Action> void without_refusal(const Action& action) {
    try {
        action();
    } catch (const InputError& error) {
        throw RunError(error.what());
    }
}

/// A number to four digits.
std::string rounded(double value);

/// Compares numbers with their true values, relative to 1 + |truth|.
class Agreement {
  public:
    explicit Agreement(double tolerance) : tolerance_(tolerance) {}

    /// Fails the running check if they are too far apart. `what` names the number.
    template <class... Parts> void compare(double actual, double truth, const Parts&... what) {
        if (!within(actual, truth)) {
            throw RunError(text(what...), " is ", rounded(actual), ", but should be ", rounded(truth), " (off by ",
                           rounded(actual - truth), ")");
        }
    }
    std::string summary() const { return "largest error " + rounded(largest_); }

  private:
    bool within(double actual, double truth);

    double tolerance_;
    double largest_ = 0;
};

/// The variance of the mean of independent values.
double variance_of_mean(const std::vector<double>& values);

bool all_finite(const Result& result);

void examine_unit(Exam& exam);
void examine_sampler(Exam& exam);
void examine_statistics(Exam& exam);
void examine_optimizer(Exam& exam);
void examine_estimator(Exam& exam);
void examine_preprocessor(Exam& exam);
void examine_model(Exam& exam);
void examine_inference(Exam& exam);

} // namespace harmonium::check

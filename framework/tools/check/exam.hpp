#pragma once

#include "tools/check/check.hpp"
#include "tools/check/models.hpp"

#include <functional>
#include <harmonium/core/result.hpp>

namespace harmonium::check {

/// The checks of one plugin, as they are run.
struct Exam {
    Session& session;
    const Choice& plugin;
    /// Of the plugin's random numbers. The test models and rows are always the same.
    std::uint64_t seed;
    std::vector<Finding> findings{};

    template <class Interface> std::unique_ptr<Interface> make() const { return session.make<Interface>(plugin); }

    /// `body` gives the detail of a success, and throws to fail.
    void run(const std::string& check, const std::function<std::string()>& body, Verdict success = Verdict::passed);
    void skip(const std::string& check, const std::string& reason);
};

/// Fails the running check unless the condition holds.
template <class... Parts> void expect(bool condition, const Parts&... message) {
    if (!condition) {
        throw RunError(text(message...));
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
bool same_figures(const Result& first, const Result& second);

/// Compares a gradient with central differences of `value`, a function of the model's parameters.
std::string compare_gradient(Rbm& rbm, const Parameters& gradient, const std::function<double()>& value);

void examine_unit(Exam& exam);
void examine_sampler(Exam& exam);
void examine_statistics(Exam& exam);
void examine_optimizer(Exam& exam);
void examine_estimator(Exam& exam);
void examine_preprocessor(Exam& exam);
void examine_model(Exam& exam);
void examine_inference(Exam& exam);

} // namespace harmonium::check

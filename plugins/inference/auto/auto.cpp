#include <harmonium/inference.hpp>

using namespace harmonium;

class Auto final : public Inference {
  public:
    static constexpr auto name = "auto";
    static constexpr auto summary = "Enumeration where that is affordable, and otherwise annealing";

    explicit Auto(const Context& context)
        : enumeration_(context.host.create<Inference>("enumeration")),
          annealing_(context.host.create<Inference>("annealing", context.options.values())),
          most_work_(context.options.real("max_work")) {}

    Abilities plugin_abilities() const override { return {.wiring = true}; }

    std::optional<double> suits(const Target& target) const override { return method_for(target, {}).suits(target); }

    Particles run(const Target& target, Precision precision, Random& random) override {
        Particles found = method_for(target, precision).run(target, precision, random);
        // What was too dear as a first choice is better than a doubt.
        const std::optional<double> cost = enumeration_->suits(target);
        if (!found.log_z.settled() && cost && !precision.every_mode &&
            *cost <= std::min(most_work_, precision.most_work)) {
            return enumeration_->run(target, precision, random);
        }
        return found;
    }

  private:
    Inference& method_for(const Target& target, Precision precision) const {
        const std::optional<double> cost = enumeration_->suits(target);
        // Annealing seldom needs all the work that it may take. Exact samples never show a very light mode.
        return cost && !precision.every_mode && *cost <= std::min(most_work_ / 10, precision.most_work) ? *enumeration_
                                                                                                        : *annealing_;
    }

    std::unique_ptr<Inference> enumeration_;
    std::unique_ptr<Inference> annealing_;
    double most_work_;
};

HARMONIUM_PLUGIN(Auto)

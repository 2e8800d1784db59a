#include <harmonium/centering.hpp>
#include <harmonium/kernel.hpp>
#include <harmonium/ops.hpp>

namespace harmonium {
namespace {

struct Side {
    ConstMatrix offsets;
    ConstMatrix scales;
    Matrix bias_gradient;

    HM_FN float variance(int unit) const { return math::square(scales[unit]); }
};

struct CenterWeights {
    Matrix direction;
    Side visible;
    Side hidden;
    ConstMatrix varying;

    HM_FN void operator()(int i, int j) const {
        const float centered = direction(i, j) - visible.offsets[i] * hidden.bias_gradient[j] -
                               visible.bias_gradient[i] * hidden.offsets[j];
        direction(i, j) = varying[i] * visible.variance(i) * hidden.variance(j) * centered;
    }
};

struct CenterVisibleBias {
    Side visible;
    View<const double> shifts;

    HM_FN void operator()(int /*row*/, int i) const {
        visible.bias_gradient[i] = visible.variance(i) * visible.bias_gradient[i] - static_cast<float>(shifts[i]);
    }
};

struct CenterHiddenBias {
    ConstMatrix direction;
    ConstMatrix visible_offsets;
    Side hidden;

    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float shift, int /*row*/, int j, int i) const {
        return shift + direction(i, j) * visible_offsets[i];
    }
    HM_FN void finish(float shift, int /*row*/, int j) const {
        hidden.bias_gradient[j] = hidden.variance(j) * hidden.bias_gradient[j] - shift;
    }
};

} // namespace

Centering::Centering(const Context& context)
    : Statistics(context), visible_offsets_(context.host.backend()), hidden_offsets_(context.host.backend()),
      visible_scales_(context.host.backend()), hidden_scales_(context.host.backend()), varying_(context.host.backend()),
      row_sums_(context.host.backend()) {}

void Centering::start(const Rbm& rbm, const Moments& training) {
    std::vector<float> varying(rbm.visible().size(), 1);
    if (rbm.data_units().unit->support().all_reals()) {
        for (int column = 0; column < rbm.data_units().size; ++column) {
            varying[column] = training.constant(column) ? 0 : 1;
        }
    }
    varying_.assign(varying);
    visible_offsets_.resize(rbm.visible().size());
    visible_scales_.resize(rbm.visible().size());
    row_sums_.resize(rbm.visible().size());
    hidden_offsets_.resize(rbm.hidden().size());
    hidden_scales_.resize(rbm.hidden().size());
}

void Centering::shape_weights(const Update& update, Parameters& gradient) {
    const Rbm& rbm = update.rbm;
    offsets(update, visible_offsets_, hidden_offsets_);
    rbm.visible().scale(rbm.parameters.visible, visible_scales_);
    rbm.hidden().scale(rbm.parameters.hidden, hidden_scales_);
    for_each(rbm.backend(), extent_of(gradient.weights.view()),
             CenterWeights{gradient.weights,
                           {visible_offsets_, visible_scales_, gradient.visible},
                           {hidden_offsets_, hidden_scales_, gradient.hidden},
                           varying_});
}

void Centering::shape_units(const Update& update, Parameters& gradient) {
    Backend& backend = update.rbm.backend();
    const ConstMatrix direction = gradient.weights;
    dot_rows(backend, {row_sums_}, direction, hidden_offsets_.view().repeated(direction.rows));
    for_each(backend, {1, direction.rows},
             CenterVisibleBias{{visible_offsets_, visible_scales_, gradient.visible}, row_sums_});
    fold(backend, {1, direction.cols, direction.rows},
         CenterHiddenBias{direction, visible_offsets_, {hidden_offsets_, hidden_scales_, gradient.hidden}});
}

} // namespace harmonium

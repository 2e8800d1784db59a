#include <harmonium/inference.hpp>

namespace harmonium {

Particles infer_by_default(Host& host, const Rbm& rbm, const Split& split, Precision precision, Random& random) {
    return host.create<Inference>("auto")->run({rbm, hints_from(rbm, split, random)}, precision, random);
}

} // namespace harmonium

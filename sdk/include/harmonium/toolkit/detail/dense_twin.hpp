#pragma once

#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// A wired machine with its weights written out, for the plugins of an update that read or write those themselves.
class DenseTwin {
  public:
    explicit DenseTwin(const Rbm& wired);

    /// Takes the wired machine's present parameters.
    void follow();
    /// Adds `gradient`, as one by the wired machine's parameters.
    void add_gradient_to(Parameters& out) const;
    /// A direction in the wired machine's parameters, written out into `gradient`.
    const Parameters& written_out(const Parameters& direction);

    Rbm rbm;
    Parameters gradient;

  private:
    void write_out(const Parameters& from, Parameters& to) const;

    const Rbm& wired_;
    Array<float> identity_;
};

} // namespace harmonium

#pragma once

#include <map>
#include <string>

namespace harmonium {

/// The ability of a preprocessor that draws random numbers to have the training rows drawn anew for every epoch. The
/// host keeps the rows that reach it, and takes them through it and all later preprocessors again.
class Redrawing {
  public:
    virtual ~Redrawing() = default;
    virtual bool redraws() const = 0;
    /// The options to change for it to draw only once, and give the same rows to every measure. A comparison can then
    /// rank the two.
    virtual std::map<std::string, std::string> options_for_one_draw() const { return {}; }
};

} // namespace harmonium

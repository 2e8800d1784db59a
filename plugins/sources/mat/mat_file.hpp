#pragma once

#include <harmonium/toolkit/binary_array.hpp>
#include <matio.h>

namespace harmonium::mat {

/// A MATLAB file, through matio. The fields of a struct are variables too, with names such as "train.x".
class MatFile {
  public:
    using Loaded = std::shared_ptr<matvar_t>;

    explicit MatFile(const std::string& path);

    const std::vector<Variable>& variables() const { return variables_; }
    Loaded load(const Variable& variable) const;

  private:
    void list(matvar_t& info, const std::string& name);

    std::string path_;
    std::unique_ptr<mat_t, int (*)(mat_t*)> file_;
    std::vector<Variable> variables_;
    /// How many numbers each outermost variable holds, at least.
    std::map<std::string, double> stored_counts_;
};

InputError corrupt(const std::string& origin, std::string_view reason = {});

} // namespace harmonium::mat

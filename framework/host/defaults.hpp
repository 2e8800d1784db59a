#pragma once

/// The only plugin names that the framework knows.
namespace harmonium::defaults {

inline constexpr auto backend = "cpu";
inline constexpr auto model = "rbm";
/// It stands in for that one where there are covariates.
inline constexpr auto conditional_model = "conditional";
inline constexpr auto binary_unit = "bernoulli";
inline constexpr auto real_unit = "gaussian";
inline constexpr auto label_unit = "softmax";
inline constexpr auto categorical_unit = "categorical";
inline constexpr auto ordinal_unit = "ordinal";
inline constexpr auto coder = "columns";
inline constexpr auto objective = "likelihood";
inline constexpr auto label_objective = "discriminative";
inline constexpr auto sampler = "pcd";
inline constexpr auto statistics = "centered";
inline constexpr auto optimizer = "sgd";
inline constexpr auto schedule = "linear";
/// Every config has it, at a weight of 0 unless it says otherwise.
inline constexpr auto penalty = "l1b";
inline constexpr auto measure = "reconstruction";
/// A table gets this one too.
inline constexpr auto table_measure = "imputation";
/// A model that is no RBM is measured by the first of these that applies.
inline constexpr auto exact_measure = "exact";
inline constexpr auto bound_measure = "bound";
inline constexpr auto inference = "auto";
/// What a run without a config may choose besides.
inline constexpr auto standardizer = "standardize";
inline constexpr auto spin_unit = "spin";
inline constexpr auto rescaler = "rescale";
inline constexpr auto binarizer = "binarize";
inline constexpr auto tuner = "halving";
inline constexpr auto executor = "local";
inline constexpr auto cluster_executor = "mpi";
inline constexpr auto noise_source = "noise";
/// A run that release 0.2 began goes on with the defaults that this sampler had then.
inline constexpr auto particle_sampler = "pmcmc";

} // namespace harmonium::defaults

harmonium_add_plugin(estimator imputation HOST imputation.cpp)

harmonium_add_plugin(estimator entropy HOST entropy.cpp)

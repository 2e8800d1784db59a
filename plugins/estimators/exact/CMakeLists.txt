harmonium_add_plugin(estimator exact running_sum.cpp tables.cpp HOST exact.cpp)

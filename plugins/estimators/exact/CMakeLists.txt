harmonium_add_plugin(estimator exact HOST exact.cpp)

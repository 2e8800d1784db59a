harmonium_add_plugin(estimator likelihood HOST likelihood.cpp)

harmonium_add_plugin(estimator raise HOST raise.cpp)

harmonium_add_plugin(estimator ais HOST ais.cpp)

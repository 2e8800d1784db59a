harmonium_add_plugin(estimator mixture HOST mixture.cpp)

harmonium_add_plugin(unit binomial binomial.cpp)

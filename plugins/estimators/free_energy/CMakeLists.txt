harmonium_add_plugin(estimator free_energy HOST free_energy.cpp)

harmonium_add_plugin(model rbm HOST factor_analysis.cpp rbm.cpp LIBRARIES Harmonium::algebra)

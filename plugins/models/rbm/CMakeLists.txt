harmonium_add_plugin(model rbm HOST factor_analysis.cpp pair_start.cpp rbm.cpp LIBRARIES Harmonium::algebra)

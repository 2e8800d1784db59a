harmonium_add_plugin(model rbm HOST correlations.cpp factor_analysis.cpp pair_start.cpp rbm.cpp LIBRARIES Harmonium::algebra)

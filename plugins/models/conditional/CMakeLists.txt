harmonium_add_plugin(model conditional relay.cpp row_chains.cpp HOST conditional.cpp covariates.cpp joint.cpp unknowns.cpp
                     LIBRARIES Harmonium::algebra)

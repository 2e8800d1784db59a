harmonium_add_plugin(model bm network.cpp pairs.cpp potts_chains.cpp HOST bm.cpp binary.cpp legs.cpp potts.cpp sums.cpp)

harmonium_add_plugin(sampler pmcmc pmcmc.cpp)

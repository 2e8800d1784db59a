harmonium_add_plugin(sampler pmcmc pmcmc.cpp own_push.cpp)

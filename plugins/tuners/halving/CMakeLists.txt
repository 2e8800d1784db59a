harmonium_add_plugin(tuner halving HOST halving.cpp recipe.cpp)

harmonium_add_plugin(source plink HOST plink.cpp)

harmonium_add_plugin(sampler pcd HOST pcd.cpp)

harmonium_add_plugin(unit rectified rectified.cpp)

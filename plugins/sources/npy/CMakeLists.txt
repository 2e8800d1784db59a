harmonium_add_plugin(source npy HOST npy.cpp)

find_package(ZLIB REQUIRED)
harmonium_add_plugin(source npy HOST npy.cpp zip.cpp LIBRARIES ZLIB::ZLIB)

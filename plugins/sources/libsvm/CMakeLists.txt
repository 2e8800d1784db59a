harmonium_add_plugin(source libsvm HOST libsvm.cpp)

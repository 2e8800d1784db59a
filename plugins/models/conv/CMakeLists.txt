harmonium_add_plugin(model conv convolution.cpp HOST conv.cpp)

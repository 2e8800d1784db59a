harmonium_add_plugin(unit softmax softmax.cpp)

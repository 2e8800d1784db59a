harmonium_add_plugin(penalty sparsity sparsity.cpp)

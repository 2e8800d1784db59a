harmonium_add_plugin(estimator activity HOST activity.cpp)

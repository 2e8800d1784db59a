# Plugins with planted faults, which `harmonium check` must catch.
harmonium_add_suite(faults faults_test.cpp models_test.cpp)
target_compile_definitions(faults_tests PRIVATE FAULTS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_test(NAME faults COMMAND faults_tests)

# Builds a bundled plugin into the folder <fault>, with the text `right` in its source replaced by `wrong`.
function(plant fault kind folder right wrong)
  cmake_path(GET folder FILENAME name)
  set(original "${PROJECT_SOURCE_DIR}/plugins/${folder}/${name}.cpp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${original}")
  file(READ "${original}" source)
  string(REPLACE "${right}" "${wrong}" faulty "${source}")
  if(faulty STREQUAL source)
    message(WARNING "${name}.cpp no longer holds \"${right}\", so the test of the fault ${fault} will fail")
  endif()
  set(copy "${CMAKE_CURRENT_BINARY_DIR}/${fault}.cpp")
  file(CONFIGURE OUTPUT "${copy}" CONTENT "@faulty@" @ONLY)
  set_source_files_properties("${copy}" PROPERTIES COMPILE_OPTIONS -O1)
  harmonium_add_plugin(${kind} ${fault} HOST "${copy}")
  set_target_properties(harmonium_${fault} PROPERTIES OUTPUT_NAME "${kind}.${name}" EXPORT_COMPILE_COMMANDS OFF
                                                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${fault}")
  add_dependencies(faults_tests harmonium_${fault})
endfunction()

plant(wrong_variance unit units/gaussian "noise.normal()" "1.05F * noise.normal()")
plant(wrong_partition unit units/spin "math::softplus(2 * a) - a" "math::softplus(2 * a)")
plant(jump_at_cut_off unit units/truncated_exponential "< 1.5F" "< 4.5F")
plant(swap_sign sampler samplers/pt "math::exp(log_odds)" "math::exp(-log_odds)")
plant(eager_swaps sampler samplers/pt "math::exp(log_odds)" "math::exp(log_odds + 0.1F)")
plant(eager_metropolis sampler samplers/metropolis "static_cast<float>(log_odds)" "static_cast<float>(log_odds + 0.1)")
plant(ratio_of_32 sampler samplers/gwg "static_cast<float>(totals[chain])"
      "[&] { float sum = 0; for (int k = 0; k < 32 && k < odds.cols; ++k) sum += odds(chain, k); return sum; }()")
plant(forgotten_clock sampler samplers/cast "state.field(\"steps\", recent_)" "")
plant(hidden_bias sampler samplers/cd "biased() const override { return true" "biased() const override { return false")
plant(forgotten_offsets statistics statistics/centered "state.field(\"hidden_means\", hidden_means_)" "")
plant(ignored_decay optimizer optimizers/sgd "slot.decay" "0")

# The bundled plugins themselves must pass, and a fault must reach the exit status.
add_test(NAME check COMMAND harmonium check --all)
add_test(NAME check.fault COMMAND sh -c "\"$0\" check pt --plugin-path swap_sign --only binary --json; test $? -eq 1"
                                  $<TARGET_FILE:harmonium>)
# At T = 1 pmcmc declares no bias, so the option has arrived if nothing is merely measured.
add_test(NAME check.option COMMAND harmonium check pmcmc --only binary --set pmcmc.max_temperature=1)
set_tests_properties(check.option PROPERTIES PASS_REGULAR_EXPRESSION " 0 failed, 0 measured")

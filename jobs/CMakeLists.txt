file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(pantile_command ${cli_sources})
set_target_properties(pantile_command PROPERTIES OUTPUT_NAME pantile)
if(SKBUILD) # pip may put the command any distance from the package, so it has the library inside
  target_link_libraries(pantile_command pantile_objects pantile_json-c)
  install(TARGETS pantile_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

target_link_libraries(pantile_command pantile pantile_json-c)
if(NOT pantile_IS_TOP_LEVEL)
  set_target_properties(pantile_command PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET pantile_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
install(TARGETS pantile_command)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} pantile m)
endforeach()

# For perf/run.
add_executable(solver EXCLUDE_FROM_ALL ../perf/solver.c)
target_link_libraries(solver pantile)

# For `perf/run scale`, and for the tests.
add_executable(planner ../perf/planner.c)
target_link_libraries(planner pantile_lib)
add_executable(many_ranks ../perf/many_ranks.c)
target_link_libraries(many_ranks pantile)
if(NOT PANTILE_TESTS)
  set_target_properties(planner many_ranks PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

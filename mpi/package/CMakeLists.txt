# What `cmake --install` gives. Its paths are relative to one another, so the prefix can be moved.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pantile)

# Installs a library with its CMake targets and its pkg-config file, which has MPI's flags for the language too.
function(pantile_install target name language)
  # The interface only grows, so no version needs a new SONAME.
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  install(TARGETS ${target} EXPORT ${name}-targets INCLUDES DESTINATION ${${language}_folder})
  install(EXPORT ${name}-targets NAMESPACE pantile:: DESTINATION ${package_folder})

  file(RELATIVE_PATH to_includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(TRANSFORM MPI_${language}_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_cflags)
  list(JOIN mpi_cflags " " mpi_cflags)
  list(JOIN MPI_${language}_LIBRARIES " " mpi_libs)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(C_folder ${CMAKE_INSTALL_INCLUDEDIR})
pantile_install(pantile pantile C)
install(FILES ../include/pantile.h DESTINATION ${C_folder})

if(TARGET pantile_fortran)
  set(Fortran_folder ${CMAKE_INSTALL_INCLUDEDIR}/pantile) # pkg-config would drop -I/usr/include, which gfortran needs
  pantile_install(pantile_fortran pantile-fortran Fortran)
  set_property(TARGET pantile_fortran APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  get_target_property(modules pantile_fortran Fortran_MODULE_DIRECTORY)
  install(DIRECTORY ${modules}/ DESTINATION ${Fortran_folder} FILES_MATCHING PATTERN pantile*.mod)
endif()

# The package remembers where its MPI is.
string(REGEX MATCH "^(.*)/bin/mpicc([^/]*)$" wrapper "${MPI_C_COMPILER}")
set(mpi_home "${CMAKE_MATCH_1}")
set(mpi_suffix "${CMAKE_MATCH_2}")
list(POP_FRONT MPI_C_LIBRARIES mpi_library)
get_filename_component(mpi_folder "${mpi_library}" DIRECTORY)
configure_file(pantile-config.cmake.in pantile-config.cmake @ONLY)
write_basic_package_version_file(pantile-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pantile-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/pantile-config-version.cmake
        DESTINATION ${package_folder})

# The package, in python/ of the build folder, or in a wheel. Its one compiled module has the library inside.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(package ${PROJECT_BINARY_DIR}/python/pantile)

Python_add_library(pantile_python MODULE native.c)
target_compile_definitions(pantile_python PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(pantile_python PRIVATE pantile_objects)
target_link_options(pantile_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(pantile_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS pantile_python DESTINATION pantile)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pantile pantile/*.py)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pantile/${module} ${package}/${module} SYMBOLIC)
  endforeach()
  # By these xarray finds its engine.
  set(metadata ${package}-${PROJECT_VERSION}.dist-info)
  file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: pantile\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${metadata}/entry_points.txt "[xarray.backends]\npantile = pantile._xarray:Backend\n")
endif()

# The tests link these objects, to reach what the shared library hides.
file(GLOB sources CONFIGURE_DEPENDS engine/*.c api/*.c)
add_library(pantile_objects OBJECT ${sources})
target_include_directories(pantile_objects PUBLIC include)
target_link_libraries(pantile_objects PUBLIC MPI::MPI_C pantile_formats)
target_compile_definitions(pantile_objects PRIVATE PT_VERSION="${PROJECT_VERSION}" PT_MAJOR=${PROJECT_VERSION_MAJOR}
                                                   PT_MINOR=${PROJECT_VERSION_MINOR})

add_library(pantile SHARED)
add_library(pantile::pantile ALIAS pantile)
target_include_directories(pantile INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(pantile PUBLIC $<BUILD_INTERFACE:MPI::MPI_C> PRIVATE pantile_objects)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/package/exports.map)
target_link_options(pantile PRIVATE LINKER:--version-script=${exports})
set_target_properties(pantile PROPERTIES LINK_DEPENDS ${exports})

file(GLOB_RECURSE store_sources CONFIGURE_DEPENDS store/*.c)
set(remote_libraries pantile_curl pantile_crypto pantile_expat pantile_json-c)
if(NOT (TARGET pantile_curl AND TARGET pantile_crypto AND TARGET pantile_expat))
  list(FILTER store_sources EXCLUDE REGEX "/store/(remote|credentials)/")
  set(remote_libraries "")
endif()
add_library(pantile_stores STATIC ${store_sources})
target_compile_definitions(pantile_stores PUBLIC PT_HAVE_REMOTE=$<BOOL:${remote_libraries}>)
target_link_libraries(pantile_stores PUBLIC pantile_lib ${remote_libraries})

file(GLOB_RECURSE format_sources CONFIGURE_DEPENDS format/*.c)
if(NOT TARGET pantile_hdf5)
  list(FILTER format_sources EXCLUDE REGEX "/drivers/format/hdf5/")
  list(APPEND format_sources format/hdf5/hdf5.c format/hdf5/signature.c)
endif()
add_library(pantile_formats STATIC ${format_sources})
target_compile_definitions(pantile_formats PRIVATE PT_HAVE_HDF5=$<TARGET_EXISTS:pantile_hdf5>
                           PT_HAVE_LZ4=$<TARGET_EXISTS:pantile_lz4> PT_HAVE_CRYPTO=$<TARGET_EXISTS:pantile_crypto>
                           PT_HAVE_SNAPPY=$<TARGET_EXISTS:pantile_snappy>)
target_link_libraries(pantile_formats PUBLIC pantile_stores pantile_json-c $<TARGET_NAME_IF_EXISTS:pantile_crypto>
                      $<TARGET_NAME_IF_EXISTS:pantile_snappy>)
if(TARGET pantile_hdf5)
  target_link_libraries(pantile_formats PRIVATE pantile_hdf5 MPI::MPI_C) # a parallel build's header includes mpi.h
endif()

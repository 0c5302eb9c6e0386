pantile_find(cunit CUnit/Basic.h libcunit1-dev REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(test_harness STATIC harness.c)
target_link_libraries(test_harness PUBLIC pantile_lib pantile_cunit)

# Each file in unit/ is a program that needs no MPI.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} test_harness pantile_formats)
endforeach()
target_sources(test_condition PRIVATE fuzz/condition.c fuzz/target.c)
target_sources(test_parquet_pages PRIVATE fuzz/pages.c fuzz/target.c)

# Fuzz targets get their main() from libFuzzer where the build is for that.
add_library(fuzz_support STATIC fuzz/target.c fuzz/reader.c)
target_link_libraries(fuzz_support PUBLIC test_harness pantile_objects)
if(PANTILE_SANITIZE MATCHES fuzzer)
  target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
else()
  target_sources(fuzz_support PRIVATE fuzz/mutate.c)
endif()
foreach(name condition credentials dataset frames pages parquet_footer replies words)
  if(TARGET pantile_curl OR NOT name MATCHES "credentials|replies")
    add_executable(fuzz_${name} fuzz/${name}.c)
    target_link_libraries(fuzz_${name} fuzz_support)
  endif()
endforeach()
target_link_options(fuzz_dataset PRIVATE -Wl,--wrap=pt_store_open)
if(TARGET fuzz_replies)
  target_link_options(fuzz_replies PRIVATE -Wl,--wrap=curl_multi_add_handle,--wrap=curl_multi_wait,--wrap=pt_now,--wrap=nanosleep)
endif()

# Each test_*.c in mpi/ is a program of scenarios, which the Python tests launch and whose files they check.
add_library(test_support STATIC mpi/support.c)
target_link_libraries(test_support PUBLIC test_harness pantile_objects)
file(GLOB mpi_sources CONFIGURE_DEPENDS mpi/test_*.c)
foreach(source ${mpi_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} test_support)
endforeach()
target_link_libraries(test_hdf5_host $<TARGET_NAME_IF_EXISTS:pantile_hdf5>)
foreach(name test_upkeep test_failures test_steps test_background test_writers test_hdf5_write test_versions)
  target_sources(${name} PRIVATE mpi/spy.c)
  target_link_options(${name} PRIVATE
                      -Wl,--wrap=open64,--wrap=pwrite64,--wrap=ftruncate64,--wrap=fsync,--wrap=rename,--wrap=unlink)
endforeach()
set(fallible malloc calloc realloc aligned_alloc strdup strndup asprintf open_memstream mmap64 mremap open64 openat64 pread64
    pwrite64 ftruncate64 flock fstat64 stat64 lstat64 fstatat64 readdir64 mkdir rmdir unlink unlinkat rename renameat2 fsync
    curl_multi_add_handle)
list(TRANSFORM fallible PREPEND LINKER:--wrap=)
foreach(name test_array_faults test_table_faults)
  target_sources(${name} PRIVATE mpi/faults.c mpi/trial.c)
  target_link_options(${name} PRIVATE ${fallible})
endforeach()

# test_install.py builds this; the target tells clang-tidy how.
add_executable(consumer EXCLUDE_FROM_ALL consumer/model.c)
target_link_libraries(consumer pantile)

# Likewise for perf/kernels/count.py.
file(GLOB kernel_programs CONFIGURE_DEPENDS ../perf/kernels/*.c)
add_library(kernel_programs OBJECT EXCLUDE_FROM_ALL ${kernel_programs})
target_link_libraries(kernel_programs pantile_lib)

#include "cli.h"

#define WRITER_FLAGS "lock lease sync writers-per-node"
#define TARGET_FLAGS                                                                                                   \
    "format tile shard codec shuffle checksum order endian fill keep-bits align source-options " WRITER_FLAGS
#define STRING_FLAGS "var select where overwrite format tile shard fill codec checksum source-options lock lease sync"
#define STRING_COLUMNS                                                                                                 \
    "It works on each column of strings, and keeps the others. --var chooses columns, also of binary. DST is "         \
    "Parquet.\n"

static const command commands[] = {
    {"info", "URI", "Show a dataset's groups, arrays and attributes", "json var at", "",
     "pantile info run.zarr\n"
     "pantile info run.zarr --json\n",
     run_info},
    {"dump", "URI", "Print an array's stored values", "var select at where raw fill",
     "Each line is one run along the last axis, and a blank line ends each plane.\n"
     "A table, its columns without --raw, or several --var print a line of JSON for each row that passes --where.\n",
     "pantile dump run.zarr --var time\n"
     "pantile dump run.zarr --var u --select -1,0:4,:,5\n",
     run_dump},
    {"verify", "URI", "Fetch and decode every tile, and check every checksum and summary", "var select at", "",
     "mpirun -np 8 pantile verify run.zarr\n", run_verify},
    {"copy", "SRC DST", "Convert, rechunk or recompress, within the memory budget",
     "var select at where overwrite update append axis steps-per-shard raw skip-unsupported " TARGET_FLAGS,
     "A whole dataset becomes a group. One --var, a bare array, and anything copied to .npy become a bare array.\n"
     "--tile, --shard and --order apply to the arrays that have as many dimensions. DST appears once it is complete.\n"
     "In a group, --keep-bits rounds the floating-point data variables, and no coordinates.\n"
     "A .parquet DST is a table: arrays of one dimension become its columns, and --where drops rows.\n"
     "With --append, flags such as --tile and --codec count only where DST is created.\n",
     "pantile copy field.npy field.zarr\n"
     "mpirun -np 4 pantile copy run.zarr series.zarr --tile 1024,16,16 --codec zstd:3 --memory 256MiB\n"
     "pantile copy run.zarr last.npy --var u --select -1\n"
     "pantile copy patch.npy run.zarr --update --var u --select 3,0:10,0:10\n"
     "pantile copy today.zarr history.zarr --append --axis time\n",
     run_copy},
    {"history", "URI", "List a TileDB array's commits", "json at",
     "--at with a listed time opens the array as that commit left it.\n",
     "pantile history run.tiledb\n"
     "pantile history run.tiledb --json\n",
     run_history},
    {"consolidate", "URI", "Merge a TileDB array's commits, or repack a Zarr array's small steps into full shards",
     "mode codec shuffle checksum var shard steps-per-shard " WRITER_FLAGS,
     "Values stay the same. It needs room for a second copy. After a kill the array is whole, and a rerun finishes.\n"
     "TileDB: all modes by default, and --codec codes the cells anew. Nothing is removed before a vacuum.\n"
     "Zarr: without --var, all arrays that gain by it. Tiles and codecs stay the same.\n",
     "mpirun -np 4 pantile consolidate run.tiledb --codec zstd:1\n"
     "pantile consolidate run.tiledb --mode commits\n"
     "pantile consolidate run.zarr\n"
     "mpirun -np 4 pantile consolidate s3://runs/heat.zarr --var u --steps-per-shard 64\n",
     run_consolidate},
    {"vacuum", "URI", "Remove what consolidating a TileDB array has replaced", "mode older-than " WRITER_FLAGS,
     "The times inside a consolidated span can then no longer be read.\n",
     "pantile vacuum run.tiledb\n"
     "pantile vacuum run.tiledb --older-than 2d\n",
     run_vacuum},
    {"rewind", "URI STEPS", "Keep the first STEPS steps, and delete the later ones", "var axis " WRITER_FLAGS,
     "All arrays along the dimension of steps are cut in one commit, with the rows that they count.\n",
     "pantile rewind run.zarr 120\n"
     "pantile rewind run.zarr 120 --var ocean --axis time\n",
     run_rewind},
    {"reduce", "sum|mean|min|max|count|var|std URI", "Reduce an array over all cells or some axes",
     "var select at where axis raw ddof output overwrite " TARGET_FLAGS,
     "NaN, _FillValue and missing_value are skipped, and scale_factor and add_offset applied, unless --raw is given.\n"
     "The result has the same bits on any number of ranks and threads.\n"
     "Without --var, all of a table's columns of numbers are reduced in one pass, a line each.\n",
     "pantile reduce max run.zarr --var u\n"
     "pantile reduce count run.zarr --var u --where 'value > 0.5'\n"
     "mpirun -np 3 pantile reduce mean run.zarr --var u --axis time --output mean.zarr\n",
     run_reduce},
    {"strings split", "SRC DST", "Split each string into a list, as Python's str.split does",
     "delimiter max-matches " STRING_FLAGS, STRING_COLUMNS,
     "pantile strings split logs.parquet fields.parquet --delimiter ', '\n"
     "mpirun -np 4 pantile strings split logs.parquet heads.parquet --var line --delimiter : --max-matches 1\n",
     run_strings},
    {"strings count", "SRC DST", "Count a text in each string, as Python's str.count does",
     "pattern delimiter max-matches " STRING_FLAGS, STRING_COLUMNS,
     "pantile strings count logs.parquet errors.parquet --pattern ERROR\n", run_strings},
    {"strings replace", "SRC DST", "Replace a text or a regular expression, as Python's str.replace and re.sub do",
     "pattern delimiter replacement regex max-matches regex-steps " STRING_FLAGS, STRING_COLUMNS,
     "pantile strings replace logs.parquet clean.parquet --pattern '&amp;' --replacement '&'\n"
     "pantile strings replace logs.parquet swapped.parquet --regex --pattern '(\\w+)=(\\w+)' --replacement '\\2=\\1'\n",
     run_strings},
    {"bench checkpoint", "FIELD.npy DST", "Time a collective write of a field",
     "repeat var select at overwrite blocks " TARGET_FLAGS,
     "Each rank holds a slab of the middle axis. Loading it is not timed. DST is replaced.\n",
     "mpirun -np 2 pantile bench checkpoint field.npy /scratch/field.zarr --stats stats.json\n", run_bench_checkpoint},
    {"bench write", "DST", "Time a collective write of a generated field", "repeat shape type overwrite " TARGET_FLAGS,
     "Each rank generates its own block, which is not timed. The field is the same on any ranks. DST is replaced.\n",
     "mpirun -np 8 pantile bench write /scratch/field.zarr --shape 1024,1024,1024 --type float64\n", run_bench_write},
    {"bench read", "URI", "Time a collective read of an array", "repeat var select at where raw discard blocks cold",
     "Each rank reads a slab of the first axis into newly allocated memory, or of a table its run of batches.\n",
     "mpirun -np 2 pantile bench read field.zarr\n"
     "pantile bench read huge.zarr --discard --stats -\n",
     run_bench_read},
    {"bench reduce", "sum|mean|min|max|count|var|std URI", "Time a reduction of an array",
     "repeat var select at where axis raw ddof cold", "The result stays in the ranks' memory.\n",
     "mpirun -np 2 pantile bench reduce mean field.zarr --axis 0 --cold\n", run_bench_reduce},
    {"bench split", "URI", "Time the split of a column of strings in memory", "repeat var select delimiter max-matches",
     "Each rank holds a run of rows with about as many bytes. Loading it is not timed.\n",
     "pantile bench split records.parquet --delimiter '},{'\n", run_bench_split},
};

const command *command_at(int index) {
    return index < COUNT(commands) ? &commands[index] : NULL;
}

/* Verdicts on other people's libraries, and finding the libcudart that they need. */
#include "fleet/binaries.h"
#include "fleet/loader.h"
#include "machine.h"

/*
 * Fatbins are separated by "|". Their cubins need driver 12.0, and their PTX 12.4. A library of
 * NVIDIA's starts with "NVIDIA:".
 */
static ck_binary binary_of(ck_arena *arena, const char *fatbins)
{
    ck_binary binary = {.from_nvidia = ck_str_starts(ck_str_of(fatbins), "NVIDIA:")};
    ck_str text;

    fatbins += binary.from_nvidia ? strlen("NVIDIA:") : 0;
    for (ck_str rest = ck_str_of(fatbins); ck_str_next(&text, &rest, "|");) {
        ck_arch_list archs = {0};
        ck_binary_group group = {.fatbins = 1};
        assert_ok(ck_arch_list_parse(&archs, arena, text));
        for (size_t i = 0; i < archs.count; i++)
            assert_true(
                CK_PUSH(arena, group.codes, group.code_count,
                        (ck_binary_code){archs.items[i], archs.items[i].ptx ? 12040 : 12000}));
        assert_true(CK_PUSH(arena, binary.groups, binary.group_count, group));
    }
    return binary;
}

static void test_verdicts(void **state)
{
    static const struct {
        const char *fatbins;
        ck_target target;
        ck_fit fit;
        const char *words;
    } rows[] = {
        {"", {75, 12000}, CK_FIT_WHOLE, "no GPU code"},
        {"7.5 8.0", {86, 12000}, CK_FIT_WHOLE, "cubins that run on sm_86"},
        {"7.5 8.0", {90, 13000}, CK_FIT_NONE, "it lacks code for sm_90 (it has sm_75, sm_80)"},
        {"7.5+PTX", {61, 13000}, CK_FIT_NONE, "6.1 in TORCH_CUDA_ARCH_LIST"},
        {"7.5+PTX", {90, 12040}, CK_FIT_WHOLE, "it has PTX"},
        {"7.5+PTX", {90, 12020}, CK_FIT_NONE, "needs driver 12.4, not 12.2"},
        {"7.5+PTX", {75, 11080}, CK_FIT_NONE, "needs driver 12.0, not 11.8"},
        {"7.5+PTX|9.0", {90, 13000}, CK_FIT_WHOLE, "1 of its 2 fatbins, whose PTX"},
        {"7.5+PTX|9.0", {90, 12000}, CK_FIT_NONE, "in 1 of its 2 fatbins"},
        {"7.5 9.0|9.0a",
         {75, 12000},
         CK_FIT_WHOLE,
         "1 of its 2 fatbins are specific to other archs"},
        {"9.0a", {75, 12000}, CK_FIT_NONE, "it lacks code for sm_75 (it has sm_90a)"},
        {"9.0a", {90, 12000}, CK_FIT_WHOLE, "cubins"},
        {"10.0f", {103, 13000}, CK_FIT_WHOLE, "cubins"},
        /* As cuBLAS is: general code, and tuned parts that no one GPU could all run. */
        {"7.5 8.0 9.0|7.5|8.0 9.0", {90, 12000}, CK_FIT_WHOLE, "1 of its 3 fatbins are specific"},
        {"7.5 8.0 9.0|7.5|8.0 9.0", {75, 12000}, CK_FIT_WHOLE, "1 of its 3 fatbins are specific"},
        {"7.5 8.0 9.0|7.5|8.0 9.0", {100, 13000}, CK_FIT_NONE, "it lacks code for sm_100"},
        /* As cuDNN is: one tuned part is also for a GPU that the general code is not for. */
        {"7.5 8.0 9.0|7.0 7.5|9.0", {80, 12000}, CK_FIT_WHOLE, "2 of its 3 fatbins are specific"},
        {"NVIDIA:7.5 8.0 9.0|7.0 7.5|9.0", {70, 12000}, CK_FIT_NONE, "it lacks code for sm_70"},
        /* As cuSOLVER is: only its name tells that the last part is not used on older GPUs. */
        {"NVIDIA:7.5 8.0 9.0|8.0 9.0",
         {75, 12000},
         CK_FIT_WHOLE,
         "1 of its 2 fatbins are specific"},
        {"7.5 8.0 9.0|8.0 9.0", {75, 12000}, CK_FIT_PART, "1 of its 2 fatbins lack code"},
        {"NVIDIA:7.5|7.5 8.0 9.0", {90, 12000}, CK_FIT_WHOLE, "1 of its 2 fatbins are specific"},
        {"NVIDIA:7.5|7.5 8.0 9.0", {61, 12000}, CK_FIT_NONE, "fix: install its build for"},
        /* What the fixes above lead to: another build, or a newer driver. */
        {"NVIDIA:6.1|6.1 7.5 8.0 9.0", {61, 12000}, CK_FIT_WHOLE, "cubins that run on sm_61"},
        {"6.1 7.5+PTX", {61, 12000}, CK_FIT_WHOLE, "cubins that run on sm_61"},
        {"7.5+PTX", {75, 12000}, CK_FIT_WHOLE, "cubins that run on sm_75"},
        /* One file was built with a flag too few. */
        {"7.5 8.0 9.0|7.5", {90, 12000}, CK_FIT_PART, "1 of its 2 fatbins lack code"},
        {"9.0a|7.5|8.0|10.0a",
         {75, 12000},
         CK_FIT_PART,
         "1 of its 4 fatbins lack code for sm_75 (one has only sm_80)"},
    };

    (void)state;
    for (size_t i = 0; i < TEST_COUNT(rows); i++) {
        ck_arena arena = {0};
        ck_buf why = {0};
        ck_binary binary = binary_of(&arena, rows[i].fatbins);
        assert_int_equal(ck_binary_judge(&why, &binary, rows[i].target), rows[i].fit);
        assert_contains(ck_buf_text(&why), rows[i].words);
        ck_buf_free(&why);
        ck_arena_free(&arena);
    }
}

static void test_loader_search(void **state)
{
    const char *folder = test_folder();
    const char *binary = test_format("%s/pkg/ext.so", folder);
    const char *beside = test_write(folder, "pkg/lib/libsample.so.9", "");
    const char *listed = test_write(folder, "env/libsample.so.9", "");
    const char *found = NULL;
    ck_arena arena = {0};

    (void)state;
    setenv("LD_LIBRARY_PATH", test_format("%s/env", folder), 1);
    assert_ok(ck_loader_find(&found, &arena, "libsample.so.9", binary, "$ORIGIN:${ORIGIN}/lib"));
    assert_string_equal(found, beside);
    assert_ok(ck_loader_find(&found, &arena, "libsample.so.9", binary, "$ORIGIN"));
    assert_string_equal(found, listed);
    unsetenv("LD_LIBRARY_PATH");
    assert_ok(ck_loader_find(&found, &arena, "libsample.so.9", binary, ""));
    assert_null(found);
    assert_ok(ck_loader_find(&found, &arena, "libc.so.6", binary, ""));
    assert_non_null(found);
    ck_arena_free(&arena);
}

/* Only the loader's cache knows of a library outside the standard folders. */
static void test_loader_cache(void **state)
{
    char line[1024], soname[256], path[512];
    const char *found = NULL;
    ck_arena arena = {0};
    size_t count = 0;
    FILE *list = popen("/sbin/ldconfig -p", "r"); // NOLINT(cert-env33-c)

    (void)state;
    unsetenv("LD_LIBRARY_PATH");
    assert_non_null(list);
    while (fgets(line, sizeof line, list)) {
        if (sscanf(line, " %255s (libc6,%*[-x86AArch4]) => %511s", soname, path) != 2 ||
            strstr(path, test_format("-linux-gnu/%s", soname)) || access(path, R_OK) != 0)
            continue;
        assert_ok(ck_loader_find(&found, &arena, soname, "/ext.so", ""));
        assert_non_null(found);
        count++;
    }
    pclose(list);
    assert_ok(ck_loader_find(&found, &arena, "libc.so.", "/ext.so", ""));
    assert_null(found);
    ck_arena_free(&arena);
    if (!count)
        skip();
}

static const char *call_doctor(const void *data)
{
    const cukiln_doctor_report *report = NULL;

    if (cukiln_doctor(&report, runtime_of("", (cukiln_runtime_options){0}), data) != CUKILN_OK)
        return cukiln_error_message();
    const cukiln_binary_info *info = report->binaries[0];
    const char *text = test_format("%s at \"%s\",", info->cudart, info->cudart_path);
    for (size_t i = 0; i < info->arch_count; i++)
        text = test_format("%s %s", text, info->archs[i]);
    return test_format("%s, %zu verdicts: %s", text, info->verdict_count,
                       report->problem_count ? report->problems[0] : "fine");
}

static const char *examine(const char *path, const char *gpus, int driver, const char *arch)
{
    cukiln_doctor_options options = {sizeof options, &path, 1, arch};

    return on_machine(gpus, driver, call_doctor, &options);
}

static void test_other_files(void **state)
{
    const char *folder = test_folder();

    (void)state;
    assert_contains(examine(test_build_path(FAKE_CUDA_FULL), "75:T4", 13000, NULL),
                    "1 verdicts: fine");
    assert_contains(examine(test_write(folder, "empty.so", ""), "", 13000, NULL), "cannot examine");
    assert_contains(examine(folder, "", 13000, NULL), "no library or program with GPU code");
    assert_contains(examine(new_path(), "", 13000, NULL), "No such file");
}

/* The library needs a libcudart of our own making, which no machine has installed. */
static void test_library_from_nvcc(void **state)
{
    const char *folder = test_folder();
    const char *path = test_format("%s/ext.so", folder);

    (void)state;
    if (system("nvcc --list-gpu-arch 2>/dev/null | grep -q compute_80") != 0)
        skip();
    test_write(folder, "ext.cu", FILL);
    test_write(folder, "lib/empty.c", "");
    assert_int_equal(
        system(test_format("cd '%s' && cc -shared -o lib/libcudart-1a.so.14 lib/empty.c "
                           "-Wl,-soname,libcudart-1a.so.14 && nvcc -c -Xcompiler -fPIC -gencode "
                           "arch=compute_80,code=sm_80 ext.cu && cc -shared -o ext.so ext.o "
                           "-Wl,--no-as-needed lib/libcudart-1a.so.14 '-Wl,-rpath,$ORIGIN/lib'",
                           folder)),
        0);
    assert_contains(examine(path, "86:A10", 14000, NULL),
                    "/lib/libcudart-1a.so.14\", sm_80, 1 verdicts: fine");
    assert_contains(examine(path, "90:H100", 14000, NULL), "on H100: it lacks code for sm_90");
    assert_contains(examine(path, "86:A10", 13000, NULL), "needs driver 14.0, not 13.0");

    assert_int_equal(unlink(test_format("%s/lib/libcudart-1a.so.14", folder)), 0);
    assert_contains(examine(path, "86:A10", 14000, NULL), "which is not on its run path");
    assert_contains(examine(path, "90:H100", 14000, NULL), "also, it lacks code");
    assert_lacks(examine(path, "86:A10", 14000, "8.6"), "run path");
    assert_contains(examine(path, "", 14000, NULL), "at \"\", sm_80, 0 verdicts: fine");

    test_write(folder, "installed/libcudart-1a.so.14", "");
    setenv("LD_LIBRARY_PATH", test_format("%s/installed", folder), 1);
    assert_contains(examine(path, "86:A10", 14000, NULL), "1 verdicts: fine");
    unsetenv("LD_LIBRARY_PATH");
}

static void test_extension_of_torch(void **state)
{
    const char *folder = test_folder();
    const char *path = test_format("%s/vision/ext.so", folder);

    (void)state;
    test_write(folder, "vision/empty.c", "");
    assert_int_equal(
        system(test_format("cd '%s/vision' && for name in libc10.so libcudart-1a.so.12; do cc "
                           "-shared -o ../$name empty.c -Wl,-soname,$name; done && cc -shared -o "
                           "ext.so empty.c -Wl,--no-as-needed ../lib*",
                           folder)),
        0);
    assert_contains(examine(path, "86:A10", 13000, NULL), "which is not on its run path");
    test_write(folder, "nvidia/cuda_runtime/lib/libcudart-1a.so.12", "");
    assert_contains(examine(path, "86:A10", 13000, NULL), "1 verdicts: fine");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_verdicts),          cmocka_unit_test(test_loader_search),
        cmocka_unit_test(test_loader_cache),      cmocka_unit_test(test_other_files),
        cmocka_unit_test(test_library_from_nvcc), cmocka_unit_test(test_extension_of_torch),
    };

    test_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* From an nvcc command line and --arch to the archs that a file may be built for. */
#include "support/test.h"
#include "toolkit/nvcc_command.h"
#include "toolkit/variants.h"

#include <string.h>

static const char *joined(ck_arena *arena, const ck_words *words)
{
    const char *text = "";

    for (size_t i = 0; i < words->count; i++)
        text = ck_arena_printf(arena, "%s%s%s", text, i ? "|" : "", words->items[i]);
    return text;
}

static const char *names(ck_arena *arena, const ck_arch_list *list)
{
    ck_words words = {arena};

    for (size_t i = 0; i < list->count; i++)
        ck_words_printf(&words, "%s", ck_arch_format(list->items[i]).text + strlen("sm_"));
    return joined(arena, &words);
}

static ck_nvcc_command read_command(ck_arena *arena, const char *line)
{
    ck_words words = {arena};
    ck_nvcc_command command;

    ck_words_split(&words, ck_str_of(line));
    assert_int_equal(ck_nvcc_command_read(&command, &words), CUKILN_OK);
    return command;
}

static void commands_are_taken_apart(void **state)
{
    static const struct {
        const char *line;
        ck_nvcc_goal goal;
        const char *sources, *flags, *asked;
    } cases[] = {
        {"-c 'a b.cu' -o a.o -MD -MF a.d -I \"my inc\" -DX=\\\"y\\\"", CK_NVCC_COMPILE, "a b.cu",
         "-I|my inc|-DX=\"y\"", ""},
        {"-x cu -dc k.cpp --generate-code=arch=compute_70,code=[compute_70,sm_75]", CK_NVCC_COMPILE,
         "k.cpp", "-x|cu|-rdc=true", "70|75"},
        {"a.cu b.o c.cpp -include pre.cu -l m -arch sm_90a -dlto", CK_NVCC_LINK, "a.cu",
         "-include|pre.cu", "90|90a"},
        {"-Xcompiler -c -Xptxas -v a.cu --gpu-architecture=native", CK_NVCC_LINK, "a.cu",
         "-Xcompiler|-c|-Xptxas|-v", "35"},
        {"-M a.cu -arch=compute_50", CK_NVCC_PREPROCESS, "a.cu", "", "50"},
        {"-c -ptx a.cu", CK_NVCC_OTHER, "a.cu", "", ""},
        {"-o", CK_NVCC_LINK, "", "", ""},
    };
    ck_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < CK_COUNT(cases); i++) {
        ck_nvcc_command command = read_command(&arena, cases[i].line);

        assert_int_equal(command.goal, cases[i].goal);
        assert_string_equal(joined(&arena, &command.sources), cases[i].sources);
        assert_string_equal(joined(&arena, &command.flags), cases[i].flags);
        assert_string_equal(names(&arena, &command.asked), cases[i].asked);
        assert_null(strstr(joined(&arena, &command.kept), "arch"));
    }
    ck_arena_free(&arena);
}

static void variants_respect_the_author_and_the_user(void **state)
{
    static const struct {
        const char *asked, *chosen, *allowed, *by_default;
    } cases[] = {
        {"", "", "75|80|86|89|90|100|120", "75|80|90"},
        {"sm_35,sm_61", "", "75|80|86|89|90|100|120", "75|80|90"},
        {"sm_86", "", "86|89|90|100|120", "86|90"},
        {"sm_120", "", "120", "120"},
        {"sm_90a", "", "90a", "90a"},
        {"sm_80,sm_90a", "", "80|86|89|90a", "80|90a"},
        {"sm_90,sm_90a", "", "90|90a|100|120", "90|90a"},
        {"sm_80,sm_90a,sm_120", "", "80|86|89|90|90a|100|120", "80|90|90a"},
        {"sm_80,sm_130a", "", "80|86|89|90|100|120", "80|90"},
        {"", "7.5 8.7 12.1", "75|86|120"},
        {"sm_80", "7.5 9.0", "90"},
        {"sm_90", "7.5", "90"},
        {"sm_80,sm_90a", "8.0", "80"},
        {"sm_80,sm_90a", "12.0", "89"},
        {"", "8.0 9.0a", "80|90a"},
    };
    ck_arch_reading same[8] = {0};
    ck_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < CK_COUNT(cases); i++) {
        ck_toolkit_settings settings = {0};
        ck_arch_list allowed = {0}, variants = {0};
        ck_nvcc_command command =
            read_command(&arena, ck_arena_printf(&arena, "-code=%s", cases[i].asked));

        (void)ck_arch_list_parse(&settings.known, &arena,
                                 ck_str_of("7.5 8.0 8.6 8.9 9.0 10.0 12.0"));
        (void)ck_arch_list_parse(&settings.chosen, &arena, ck_str_of(cases[i].chosen));
        assert_int_equal(ck_variants_allowed(&allowed, &arena, &settings, &command.asked), 0);
        assert_string_equal(names(&arena, &allowed), cases[i].allowed);
        assert_int_equal(ck_variants_thin_out(&variants, &arena, &allowed, same), 0);
        if (cases[i].by_default)
            assert_string_equal(names(&arena, &variants), cases[i].by_default);
    }
    ck_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_are_taken_apart),
        cmocka_unit_test(variants_respect_the_author_and_the_user),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

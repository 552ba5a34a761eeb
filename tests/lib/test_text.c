/* Cutting text. */
#include "lib/text/text.h"
#include "tests/support/support.h"

START_TEST(a_cut_splits_no_character) {
    const char *text = "a\xc3\xa9\xe2\x82\xac"; /* characters of 1, 2 and 3 bytes */
    const size_t cuts[] = {0, 1, 1, 3, 3, 3, 6, 6};
    for (size_t most = 0; most < sizeof cuts / sizeof *cuts; most++)
        ck_assert_uint_eq(text_cut(text, most), cuts[most]);
}
END_TEST

START_TEST(a_cut_stays_inside_text_that_starts_no_character) {
    ck_assert_uint_eq(text_cut("\x80\x80\x80", 2), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_cut_splits_no_character);
    tcase_add_test(tests, a_cut_stays_inside_text_that_starts_no_character);
}

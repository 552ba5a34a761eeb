/* Numbers as spreadsheets write them in any country: 2,360.41 or 2.360,41 or 2 360,41. */
#ifndef LIB_TRAIN_NOTATION_H
#define LIB_TRAIN_NOTATION_H

#include <stdbool.h>

enum { DECIMAL_POINT = 1, DECIMAL_COMMA = 2, EITHER_MARK = DECIMAL_POINT | DECIMAL_COMMA };

/* The decimal marks with which all of the text is a number: either for 12 and for 1,234. */
unsigned notation_marks(const char *text);

/* Rewrites it as C would, which is never longer. `mark` is one of its notation_marks. */
void notation_make_plain(char *text, unsigned mark);

/* Whether all of the text is a finite number as C writes it, or true or false. */
bool notation_read_plain(const char *text, double *out_number);

#endif

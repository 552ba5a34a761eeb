/* The words in which the store's SQL is SQLite's, and what PostgreSQL has for them. */
#include "lib/text/buffer.h"
#include "server.h"

#include <ctype.h>

static const struct {
    const char *words, *replacement;
    bool takes_name; /* which goes too */
} translations[] = {{"INTEGER", "BIGINT", false},
                    {"REAL", "DOUBLE PRECISION", false},
                    {"BLOB", "BYTEA", false},
                    {"TEXT", "TEXT COLLATE \"C\"", false},
                    {"AUTOINCREMENT", "", false},
                    {"WITHOUT ROWID", "", false},
                    {"INDEXED BY ", "", true},
                    {"sqlite_sequence", "(SELECT '' AS name, 0 AS seq) AS no_sequence", false}};

static size_t name_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

char *dialect_translate(const char *text, size_t length) {
    text_buffer made = {0};
    for (const char *at = text, *end = text + length; at < end;) {
        size_t taken = name_length(at) ? name_length(at) : 1;
        const char *replacement = NULL;
        for (size_t i = 0; !replacement && i < sizeof translations / sizeof *translations; i++) {
            const size_t size = strlen(translations[i].words);
            if (size < taken || strncmp(at, translations[i].words, size) != 0)
                continue;
            replacement = translations[i].replacement;
            taken = size + (translations[i].takes_name ? name_length(at + size) : 0);
        }
        text_add(&made, replacement ? replacement : at, replacement ? strlen(replacement) : taken);
        at += taken;
    }
    if (!made.failed)
        return made.data;
    free(made.data);
    return NULL;
}

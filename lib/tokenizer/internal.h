/* The stages of a tokenizer, in the order that text passes them: added tokens, normaliser,
 * splitter, model, frame. Each reads its own part of tokenizer.json, in format 1.0 or 2.0. */
#ifndef LIB_TOKENIZER_INTERNAL_H
#define LIB_TOKENIZER_INTERNAL_H

#include "lib/text/span.h"
#include "support/arrays.h"
#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define NO_MEMORY(error) MOTLEY_FAIL((error), MOTLEY_NO_MEMORY, "out of memory")

/* Jansson takes no NUL in a key, so the token of that one character is renamed while it is read. */
#define NUL_TOKEN "\ufdd0NUL"

enum { MAX_STEPS = 32, MAX_TOKENS = 1 << 22, MAX_MATCH_STEPS = 10000000, MAX_MATCH_MIB = 256 };

/* What all stages together may write: this much for each byte of a text, and a start. */
enum { MAX_GROWTH = 256, FIRST_ALLOWANCE = 1 << 20 };

/* parts.c: fields of tokenizer.json */

const char *part_type(const json_t *part); /* "" if it has none */
bool part_is(const json_t *part, const char *type);
bool part_flag(const json_t *part, const char *key, bool otherwise);
span part_text(const json_t *part, const char *key);
motley_status part_id(const json_t *number, int32_t *out_id, motley_error *error);
motley_status part_unsupported(const char *stage, const json_t *part, motley_error *error);

/* Calls `read` for `part`, for each member of it if it is a Sequence, or never if it is null. */
typedef motley_status (*part_reader)(tokenizer *self, const json_t *part, motley_error *error);
motley_status part_each(tokenizer *self, const json_t *part, const char *members, part_reader read,
                        motley_error *error);

/* vocabulary.c */

typedef struct token_entry {
    uint32_t start; /* in `spellings` */
    uint32_t size;
    bool is_special;
} token_entry;

typedef struct vocabulary {
    text_buffer spellings;
    token_entry *entries; /* by id */
    int32_t size;
    int32_t *slots; /* a hash table of the model's ids, without the added ones */
    size_t slot_mask;
} vocabulary;

motley_status vocabulary_read(vocabulary *words, const json_t *ids, const json_t *added,
                              motley_error *error);
int32_t vocabulary_find(const vocabulary *words, span token); /* or -1 */
span vocabulary_spelling(const vocabulary *words, int32_t id);
void vocabulary_free(vocabulary *words);

/* dialect.c */

/* Adds the same expression as PCRE2 needs it. False if it has no such form. */
bool dialect_translate(span source, bool is_oniguruma, text_buffer *result);

/* pattern.c */

/* `source` is in the dialect of Rust's regex crates, or of Oniguruma. */
motley_status pattern_compile(span source, bool is_oniguruma, pcre2_code **out_code,
                              motley_error *error);
motley_status pattern_of_text(span text, pcre2_code **out_code, motley_error *error);
motley_status pattern_read(const json_t *pattern, pcre2_code **out_code, motley_error *error);

/* What one call of tokenizer_encode works with. */
typedef struct encoding {
    const tokenizer *tokenizer;
    token_list *tokens;
    motley_error *error;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    size_t allowance;                 /* the bytes that stages may still write */
    text_buffer rewritten[MAX_STEPS]; /* by each step of the splitter */
    text_buffer spelling;
    struct bpe_symbol *symbols;
    struct bpe_candidate *candidates;
    size_t symbol_capacity;
} encoding;

/* Takes from the allowance. Stages that each lengthen a text could else fill any memory. */
motley_status encoding_spend(encoding *work, size_t bytes);

/* Cuts text into matches and what lies between them. It starts with `code` and `text` set. */
typedef struct pattern_scan {
    const pcre2_code *code;
    span text;
    size_t start, end; /* of the stretch that was found last, which may be empty */
    bool is_match;
    bool is_done;
    bool has_next; /* a match follows at `end`, and ends at `next_end` */
    size_t next_end;
} pattern_scan;

motley_status pattern_next(encoding *work, pattern_scan *scan);

/* added.c */

typedef struct added_token {
    text_buffer content;
    int32_t id;
    bool is_single_word, strips_left, strips_right;
} added_token;

typedef struct added_set {
    added_token *tokens; /* sorted by content */
    size_t count;
} added_set;

motley_status added_read(tokenizer *self, const json_t *list, motley_error *error);

/* The first added token from `from` on and the stretch that it takes; or NULL, and the end. */
const added_token *added_find(const added_set *set, span text, size_t from, size_t *out_start,
                              size_t *out_end);
void added_free(added_set *set);

/* normalizer.c */

typedef struct normal_step {
    motley_status (*apply)(encoding *work, const struct normal_step *step, span text,
                           text_buffer *result);
    unsigned options;
    text_buffer text;
    pcre2_code *pattern;
} normal_step;

motley_status normalizer_read(tokenizer *self, const json_t *part, motley_error *error);

/* The caller frees `result`, which starts zeroed. */
motley_status normalize(encoding *work, span text, text_buffer *result);

/* splitter.c */

typedef struct split_step {
    enum { SPLIT_AT_PATTERN, SPLIT_MARK_SPACES, SPLIT_SPELL_BYTES } kind;
    enum { REMOVED, ISOLATED, MERGED_WITH_PREVIOUS, MERGED_WITH_NEXT, CONTIGUOUS } behavior;
    enum { PREPEND_NEVER, PREPEND_FIRST, PREPEND_ALWAYS } prepend;
    bool inverts;
    pcre2_code *pattern;
    text_buffer mark;
} split_step;

motley_status splitter_read(tokenizer *self, const json_t *file, motley_error *error);

/* Hands each word of `text` to the model. `is_first` if it starts the input. */
motley_status split_and_encode(encoding *work, span text, bool is_first);

/* Byte-level vocabularies spell each byte as a visible character. -1 for any other character. */
int byte_of_character(int32_t character);

/* bpe.c and wordpiece.c */

typedef struct word_model {
    motley_status (*encode)(encoding *work, span word);
    int32_t unknown;   /* or -1 */
    text_buffer affix; /* BPE's end of a word, or WordPiece's start of a continuation */
    size_t max_characters;
    struct bpe_merge *merges; /* a hash table */
    size_t merge_mask;
    bool fuses_unknowns, falls_back_to_bytes, prefers_whole_words;
} word_model;

motley_status bpe_read(tokenizer *self, const json_t *part, motley_error *error);
motley_status wordpiece_read(tokenizer *self, const json_t *part, motley_error *error);

/* frame.c: the special tokens around one text or two */

enum { FIRST_TEXT = -1, SECOND_TEXT = -2 };

typedef struct frame {
    token_list ids; /* or one of those two */
    token_list segments;
} frame;

motley_status frames_read(tokenizer *self, const json_t *part, motley_error *error);

/* decode.c */

typedef struct decoder {
    enum { DECODE_SPACED, DECODE_BYTES, DECODE_WORDPIECE, DECODE_JOINED } kind;
    text_buffer mark; /* WordPiece's continuation, or else what stands for a space */
    bool cleans_up, reads_byte_tokens, is_fused, drops_first_space, drops_first_marks;
} decoder;

motley_status decoder_read(tokenizer *self, const json_t *part, motley_error *error);

struct tokenizer {
    vocabulary words;
    added_set raw_added, normal_added; /* found before normalising, and after */
    normal_step normal_steps[MAX_STEPS];
    size_t normal_step_count;
    split_step split_steps[MAX_STEPS];
    size_t split_step_count;
    word_model model;
    frame single, pair;
    decoder decoder;
    json_t *added_ids; /* by content */
    json_t *roles;     /* {"eos_token": "</s>"} */
    size_t max_length;
    json_t *chat_template; /* a string, or NULL */
};

/* encode.c */

/* The caller ends `work`, also after a failure. */
motley_status encoding_begin(encoding *work, const tokenizer *self, token_list *tokens,
                             motley_error *error);
void encoding_end(encoding *work);

#endif

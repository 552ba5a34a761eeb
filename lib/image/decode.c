/* Both libraries report a fault by a long jump, so what must be freed lives in the caller's frame.
 */
#include "image.h"

#include <errno.h>
#include <png.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <jpeglib.h> /* after <stdio.h> */

#include <jerror.h>

#define PNG_MAGIC "\x89PNG"
#define JPEG_MAGIC "\xff\xd8\xff"

enum { ORIENTATION_TAG = 0x112, EXIF_ENTRY_SIZE = 12, UPRIGHT = 1 };
enum { MAX_SCANS = 100 }; /* cameras and editors write about ten, and each costs a whole pass */

typedef struct decoder {
    struct jpeg_error_mgr handlers; /* first */
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    FILE *file;
    image *out;
    motley_error *error;
    uint32_t orientation;
} decoder;

static bool starts_with(FILE *file, const char *magic) {
    char bytes[8];
    const size_t size = strlen(magic);
    const bool matches = fread(bytes, 1, size, file) == size && memcmp(bytes, magic, size) == 0;
    rewind(file);
    return matches;
}

bool image_recognises(const char *path) {
    struct stat info;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    const bool is_image = file && (starts_with(file, PNG_MAGIC) || starts_with(file, JPEG_MAGIC));
    if (file)
        (void)fclose(file);
    return is_image;
}

static _Noreturn void give_up(decoder *self, motley_status status, const char *cause) {
    motley_error_set(self->error, status, "%s", cause);
    longjmp(self->escape, 1);
}

static void allocate(decoder *self, int64_t width, int64_t height) {
    if (width * height > MAX_IMAGE_PIXELS)
        give_up(self, MOTLEY_LIMIT, "the image has over 268 million pixels");
    *self->out = (image){width, height, calloc((size_t)(width * height), IMAGE_COLOURS)};
    if (!self->out->pixels)
        give_up(self, MOTLEY_NO_MEMORY, "out of memory");
}

/* EXIF */

/* 0 past the end. */
static uint32_t number_at(const uint8_t *tiff, size_t size, size_t at, size_t bytes) {
    uint32_t number = 0;
    for (size_t i = 0; at + bytes <= size && i < bytes; i++)
        number |= (uint32_t)tiff[at + i] << 8 * (*tiff == 'I' ? i : bytes - 1 - i);
    return number;
}

static uint32_t orientation_in(const uint8_t *tiff, size_t size) {
    const size_t list = number_at(tiff, size, 4, 4);
    for (size_t i = 0, at = list + 2; i < number_at(tiff, size, list, 2);
         i++, at += EXIF_ENTRY_SIZE)
        if (number_at(tiff, size, at, 2) == ORIENTATION_TAG)
            return number_at(tiff, size, at + 8, 2);
    return UPRIGHT;
}

/* PNG */

static void on_png_error(png_structp png, const char *message) {
    char cause[256];
    (void)snprintf(cause, sizeof cause, "the PNG image is damaged or cut short: %s", message);
    give_up(png_get_error_ptr(png), MOTLEY_INVALID, cause);
}

static void on_png_warning(png_structp png, const char *message) {
    (void)png, (void)message;
}

static bool decode_png(decoder *self, png_structp png, png_infop info) {
    if (setjmp(self->escape))
        return false;
    png_init_io(png, self->file);
    /* Our limit on pixels stands for the library's on a side. Texts could unpack to gigabytes. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_read_info(png, info);
    allocate(self, png_get_image_width(png, info), png_get_image_height(png, info));
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    const image *out = self->out;
    for (int64_t row = 0; row < passes * out->height; row++)
        png_read_row(png, out->pixels + row % out->height * out->width * IMAGE_COLOURS, NULL);
    png_read_end(png, info);
    png_uint_32 size;
    png_bytep exif;
    if (png_get_eXIf_1(png, info, &size, &exif))
        self->orientation = orientation_in(exif, size);
    return true;
}

static motley_status read_png(decoder *self) {
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, self, on_png_error, on_png_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    const motley_status status = !info ? MOTLEY_FAIL(self->error, MOTLEY_NO_MEMORY, "out of memory")
                                 : decode_png(self, png, info) ? MOTLEY_OK
                                                               : self->error->status;
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

/* JPEG */

static void on_jpeg_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX], cause[JMSG_LENGTH_MAX + 64];
    jpeg->err->format_message(jpeg, message);
    const int code = jpeg->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY)
        give_up((decoder *)jpeg->err, MOTLEY_NO_MEMORY, "out of memory");
    const bool is_sound =
        code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED || code == JERR_IMAGE_TOO_BIG;
    (void)snprintf(cause, sizeof cause, "the JPEG image is %s: %s",
                   is_sound ? "of a kind that is not supported" : "damaged or cut short", message);
    give_up((decoder *)jpeg->err, is_sound ? MOTLEY_UNSUPPORTED : MOTLEY_INVALID, cause);
}

static void on_jpeg_progress(j_common_ptr jpeg) {
    if (((j_decompress_ptr)jpeg)->input_scan_number > MAX_SCANS)
        give_up((decoder *)jpeg->err, MOTLEY_LIMIT, "the JPEG image has more than 100 scans");
}

/* The library only warns of data that it lacks, and fills the gap with grey. The three that pass
 * lose nothing, and many phones' photos have the last. */
static void on_jpeg_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_NOT_SEQUENTIAL)
        on_jpeg_error(jpeg);
}

static uint32_t orientation_of_jpeg(const struct jpeg_marker_struct *marker) {
    static const char name[] = "Exif\0";
    for (; marker; marker = marker->next)
        if (marker->data_length > sizeof name && memcmp(marker->data, name, sizeof name) == 0)
            return orientation_in(marker->data + sizeof name, marker->data_length - sizeof name);
    return UPRIGHT;
}

static bool decode_jpeg(decoder *self, struct jpeg_decompress_struct *jpeg) {
    if (setjmp(self->escape))
        return false;
    jpeg_create_decompress(jpeg);
    self->progress.progress_monitor = on_jpeg_progress;
    jpeg->progress = &self->progress;
    jpeg_stdio_src(jpeg, self->file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    (void)jpeg_read_header(jpeg, TRUE);
    if (jpeg->num_components > IMAGE_COLOURS)
        give_up(self, MOTLEY_UNSUPPORTED, "the JPEG image is in CMYK; save it in RGB");
    self->orientation = orientation_of_jpeg(jpeg->marker_list);
    jpeg->out_color_space = JCS_RGB;
    allocate(self, jpeg->image_width, jpeg->image_height);
    (void)jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = self->out->pixels + jpeg->output_scanline * self->out->width * IMAGE_COLOURS;
        (void)jpeg_read_scanlines(jpeg, &row, 1);
    }
    return true;
}

/* EXIF's 2 to 4 mirror the image, and 5 to 8 also swap its axes. */
static motley_status turn_upright(image *photo, uint32_t orientation, motley_error *error) {
    if (orientation <= UPRIGHT || orientation > 8)
        return MOTLEY_OK;
    const bool swaps = orientation > 4;
    const bool flips_x = 0x18c >> orientation & 1, flips_y = 0xd8 >> orientation & 1;
    const image turned = {swaps ? photo->height : photo->width,
                          swaps ? photo->width : photo->height,
                          malloc((size_t)(photo->width * photo->height * IMAGE_COLOURS))};
    if (!turned.pixels)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    for (int64_t at = 0; at < photo->width * photo->height; at++) {
        const int64_t x = flips_x ? photo->width - 1 - at % photo->width : at % photo->width;
        const int64_t y = flips_y ? photo->height - 1 - at / photo->width : at / photo->width;
        memcpy(turned.pixels +
                   (swaps ? x * turned.width + y : y * turned.width + x) * IMAGE_COLOURS,
               photo->pixels + at * IMAGE_COLOURS, IMAGE_COLOURS);
    }
    free(photo->pixels);
    *photo = turned;
    return MOTLEY_OK;
}

static motley_status read_jpeg(decoder *self) {
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&self->handlers)};
    self->handlers.error_exit = on_jpeg_error;
    self->handlers.emit_message = on_jpeg_message;
    const bool is_whole = decode_jpeg(self, &jpeg);
    jpeg_destroy_decompress(&jpeg);
    return is_whole ? MOTLEY_OK : self->error->status;
}

motley_status image_read(const char *path, image *out_image, motley_error *error) {
    decoder self = {.file = fopen(path, "rbe"), .out = out_image, .error = error};
    *out_image = (image){0};
    if (!self.file)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: %s", path, strerror(errno));
    motley_status status = starts_with(self.file, PNG_MAGIC) ? read_png(&self) : read_jpeg(&self);
    (void)fclose(self.file);
    if (status == MOTLEY_OK)
        status = turn_upright(out_image, self.orientation, error);
    if (status == MOTLEY_OK)
        return status;
    free(out_image->pixels);
    *out_image = (image){0};
    return MOTLEY_FAIL(error, status, "%s: %s", path, error->message);
}

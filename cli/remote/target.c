#include "target.h"

#include "lib/settings/settings.h"
#include "lib/text/file.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const char *flag_or_variable(const char *flag, const char *variable) {
    const char *text = flag ? flag : getenv(variable);
    return text && *text ? text : NULL;
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

/* A URL as it is called, and in a form that is the same for two ways of writing one address. */
typedef struct parsed_url {
    char text[URL_SIZE];
    char identity[URL_SIZE];
    bool is_loopback;
} parsed_url;

static bool parse_url(const char *text, parsed_url *parsed) {
    enum { SCHEME, HOST, PORT, PATH, USER, QUERY, FRAGMENT, PART_COUNT };
    static const CURLUPart which[PART_COUNT] = {CURLUPART_SCHEME,  CURLUPART_HOST, CURLUPART_PORT,
                                                CURLUPART_PATH,    CURLUPART_USER, CURLUPART_QUERY,
                                                CURLUPART_FRAGMENT};
    char *parts[PART_COUNT] = {0};
    CURLU *url = curl_url();
    if (url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
        for (int i = 0; i < PART_COUNT; i++)
            (void)curl_url_get(url, which[i], &parts[i], CURLU_DEFAULT_PORT);
    bool is_good = parts[SCHEME] && parts[HOST] && parts[PORT] && parts[PATH] && !parts[USER] &&
                   !parts[QUERY] && !parts[FRAGMENT] && strlen(text) < URL_SIZE - 16 &&
                   (strcmp(parts[SCHEME], "http") == 0 || strcmp(parts[SCHEME], "https") == 0);
    if (is_good) {
        int length = (int)strlen(text);
        while (text[length - 1] == '/')
            length--;
        (void)snprintf(parsed->text, URL_SIZE, "%.*s", length, text);
        (void)snprintf(parsed->identity, URL_SIZE, "%s://%s:%s%s", parts[SCHEME],
                       strcasecmp(parts[HOST], "localhost") == 0 ? "127.0.0.1" : parts[HOST],
                       parts[PORT], parts[PATH]);
        parsed->is_loopback = is_loopback(parts[HOST]);
    }
    for (int i = 0; i < PART_COUNT; i++)
        curl_free(parts[i]);
    curl_url_cleanup(url);
    return is_good;
}

/* A daemon that listens on every address is called on loopback. */
static bool find_local_url(const program_settings *settings, parsed_url *parsed) {
    const char *listen = setting_text(settings, "daemon.listen", 0);
    const char *host = strncmp(listen, "0.0.0.0:", 8) == 0 ? "127.0.0.1"
                       : strncmp(listen, "[::]:", 5) == 0  ? "[::1]"
                                                           : "";
    char text[URL_SIZE];
    (void)snprintf(text, sizeof text, "%s://%s%s",
                   *setting_text(settings, "daemon.tls_cert_file", 0) ? "https" : "http", host,
                   *host ? strrchr(listen, ':') : listen);
    return parse_url(text, parsed);
}

static motley_status read_token(remote_target *target, motley_error *error) {
    text_buffer token = {0};
    motley_status status = text_read_token(target->token_file, &token, error);
    if (status == MOTLEY_OK && token.size >= TOKEN_SIZE)
        status = MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: a token has at most %d characters",
                             target->token_file, TOKEN_SIZE - 1);
    if (status == MOTLEY_OK)
        memcpy(target->token, token.data, token.size + 1);
    free(token.data);
    return status ? error->status = MOTLEY_USAGE : status;
}

static motley_status read_admin_token(const program_settings *settings, remote_target *target,
                                      motley_error *error) {
    if (!program_data_dir(setting_text(settings, "daemon.data_dir", 0), target->token_file))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "there is no home folder; give --token-file");
    append_text(target->token_file, PATH_MAX, "/admin.token");
    if (read_token(target, error) == MOTLEY_OK)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s; start motleyd, or give --token-file",
                       error->message);
}

static motley_status find(const cli_options *options, const program_settings *settings,
                          remote_target *target, motley_error *error) {
    const char *server = flag_or_variable(options->server, "MOTLEY_SERVER");
    const char *token_file = flag_or_variable(options->token_file, "MOTLEY_TOKEN_FILE");
    const char *ca_file = flag_or_variable(options->ca_file, "MOTLEY_CA_FILE");
    parsed_url local = {0}, given;
    if (!find_local_url(settings, &local) && !server)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "daemon.listen is not HOST:PORT; give --server");
    /* The text is not repeated, since it may hold a password. */
    if (server && !parse_url(server, &given))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "the server should be a URL such as https://pool.example.org:8000, "
                           "with no user name or query");
    const parsed_url *chosen = server ? &given : &local;
    bool is_local = strcmp(chosen->identity, local.identity) == 0;
    memcpy(target->url, chosen->text, URL_SIZE);
    target->is_on_this_machine = is_local || chosen->is_loopback;

    if (!ca_file && is_local)
        ca_file = setting_text(settings, "daemon.tls_cert_file", 0);
    if (ca_file && *ca_file && access(ca_file, R_OK) != 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s: %s", ca_file, strerror(errno));
    append_text(target->ca_file, PATH_MAX, "%s", ca_file ? ca_file : "");

    if (token_file) {
        append_text(target->token_file, PATH_MAX, "%s", token_file);
        return read_token(target, error);
    }
    /* Another port of this machine may be a tunnel, or another user's program. */
    if (!is_local)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "%s needs --token-file: the default token goes only to this machine's "
                           "daemon, at daemon.listen (%s)",
                           target->url, setting_text(settings, "daemon.listen", 0));
    return read_admin_token(settings, target, error);
}

motley_status target_find(const invocation *call, remote_target *target, motley_error *error) {
    program_settings *settings;
    MOTLEY_TRY(program_settings_copy(call->runtime, &settings, error));
    motley_status status = find(call->options, settings, target, error);
    program_settings_free(settings);
    return status;
}

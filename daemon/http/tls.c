/* Certificates, and connections through libevent's OpenSSL bufferevents. */
#include "internal.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <string.h>

/* Without this, OpenSSL would ask for one on the terminal and stop the loop. */
static int give_no_password(char *text, int size, int is_writing, void *was_asked) {
    (void)text, (void)size, (void)is_writing;
    if (was_asked)
        *(bool *)was_asked = true;
    return -1;
}

static const char *first_reason(void) {
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_GET_LIB(code) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(code))
                                                          : ERR_reason_error_string(code);
    return reason ? reason : "unknown error";
}

static motley_status read_files(SSL_CTX *tls, const http_options *options, motley_error *error) {
    if (SSL_CTX_use_certificate_chain_file(tls, options->tls_cert) != 1)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "daemon.tls_cert_file: cannot read a PEM certificate from %s: %s",
                           options->tls_cert, first_reason());
    bool is_encrypted = false;
    SSL_CTX_set_default_passwd_cb_userdata(tls, &is_encrypted);
    bool is_read = SSL_CTX_use_PrivateKey_file(tls, options->tls_key, SSL_FILETYPE_PEM) == 1;
    SSL_CTX_set_default_passwd_cb_userdata(tls, NULL);
    if (!is_read && ERR_GET_LIB(ERR_peek_error()) != ERR_LIB_X509)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "daemon.tls_key_file: cannot read a PEM key from %s: %s",
                           options->tls_key, is_encrypted ? "it needs a password" : first_reason());
    if (!is_read || SSL_CTX_check_private_key(tls) != 1)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "daemon.tls_key_file: %s is not the key of %s",
                           options->tls_key, options->tls_cert);
    return MOTLEY_OK;
}

motley_status tls_load(const http_options *options, SSL_CTX **out_tls, motley_error *error) {
    bool has_cert = options->tls_cert && *options->tls_cert;
    bool has_key = options->tls_key && *options->tls_key;
    *out_tls = NULL;
    if (!has_cert && !has_key)
        return MOTLEY_OK;
    if (!has_cert || !has_key)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "TLS needs both daemon.tls_cert_file and daemon.tls_key_file");
    ERR_clear_error();
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    if (!tls)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot start TLS: %s", first_reason());
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(tls, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF); /* tickets resume, and cost nothing */
    SSL_CTX_set_default_passwd_cb(tls, give_no_password);
    motley_status status = read_files(tls, options, error);
    ERR_clear_error();
    if (status == MOTLEY_OK)
        *out_tls = tls;
    else
        SSL_CTX_free(tls);
    return status;
}

static void on_read(struct bufferevent *stream, void *context) {
    connection *client = context;
    if (bufferevent_read_buffer(stream, client->input))
        client->phase = PHASE_CLOSED;
    connection_run(client, NULL, 0);
}

static void on_written(struct bufferevent *stream, void *context) {
    (void)stream;
    connection_run(context, NULL, 0);
}

static void on_event(struct bufferevent *stream, short what, void *context) {
    connection *client = context;
    if (!(what & (BEV_EVENT_EOF | BEV_EVENT_ERROR)))
        return;
    /* A close_notify ends only what the client sends, though libevent stops writing too. After it
     * a failed write shows as an end as well, and after a failure OpenSSL forbids a shutdown. */
    if (what & (BEV_EVENT_ERROR | BEV_EVENT_WRITING) || bufferevent_enable(stream, EV_WRITE)) {
        client->phase = PHASE_CLOSED;
        connection_free(client);
        return;
    }
    client->has_ended = true;
    connection_run(client, NULL, 0);
}

bool tls_begin(connection *client) {
    SSL *session = SSL_new(client->server->tls);
    if (!session)
        return false;
    client->tls = bufferevent_openssl_socket_new(client->server->base, client->socket, session,
                                                 BUFFEREVENT_SSL_ACCEPTING,
                                                 BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
    if (!client->tls)
        return false;
    bufferevent_set_max_single_write(client->tls, TURN_SIZE);
    bufferevent_setcb(client->tls, on_read, on_written, on_event, client);
    return bufferevent_enable(client->tls, EV_READ | EV_WRITE) == 0;
}

void tls_end(connection *client) {
    SSL *session = client->tls ? bufferevent_openssl_get_ssl(client->tls) : NULL;
    if (!session || !SSL_is_init_finished(session))
        return;
    (void)SSL_shutdown(session);
    ERR_clear_error();
}

/* The protocol: routes, framing, ranges, origins and malformed requests. */
#include "web.h"

#include <sys/socket.h>
#include <unistd.h>

#define GET(target, headers) "GET " target " HTTP/1.1\r\n" HOST headers "\r\n"
#define POST(target, headers) "POST " target " HTTP/1.1\r\n" HOST headers "\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define WITH_HOST(host) "GET / HTTP/1.1\r\nHost: " host "\r\n\r\n"

static const struct {
    const char *request;
    int status;
    const char *part;
    bool closes;
} exchanges[] = {
    {GET("/items/a%2Fb%20%C3%A9+?x&q=1+%262=", "X-NOTE:  hi there \t\r\n"), 200,
     "a/b \xc3\xa9+|1 &2=|hi there", false},
    {GET("/items/a?&&q", "X-Note:\r\nOther: 1\r\n"), 200, "a||", false},
    {GET("/items/all", ""), 200, "all", false},
    {GET("/items/alloy", ""), 200, "alloy|-|-", false},
    {"\r\n" GET("http://localhost/items/b?q=c", ""), 200, "b|c|-", false},
    {"GET http://localhost?q HTTP/1.1\r\nHost: other\r\n\r\n", 200, "all", false},
    {GET("http://other.example/items/all", ""), 403, "other.example", false},
    {"POST /echo HTTP/1.1\nHost: localhost\nContent-Length: 2\n\n\n\r", 200, "\n\r", false},
    {"POST /echo HTTP/1.1\nHost: localhost\n" CHUNKED "\n2\r\n\n\r\r\n0\r\n\r\n", 200, "\n\r",
     false},
    {GET("/", "Connection: Upgrade\r\nUpgrade: h2c\r\n"), 200, "all", false},
    {GET("/", "Connection: close\r\n"), 200, "all", true},
    {"GET / HTTP/1.0\r\n\r\n", 200, "all", true},
    {"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", 200, "all", false},
    {POST("/echo", ""), 200, "", false},
    {POST("/echo", CHUNKED) "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nHost: late\r\n\r\n", 200, "abc", false},
    {POST("/json", ""), 200, "{}", false},
    {POST("/json", "Content-Length: 2\r\n") "[]", 400, "must be a JSON object", false},
    {POST("/json", "Content-Length: 5\r\n") "{\"a\":", 400, "line 1, column 5", false},
    {POST("/json", "Content-Length: 13\r\n") "{\"a\":1,\"a\":2}", 400, "duplicate", false},

    {GET("/items/", ""), 404, "no route /items/", false},
    {GET("/items/a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q/r", ""), 404, "no route", false},
    {POST("/nothing", "Content-Length: 3\r\n") "GET", 404, "no route /nothing", false},
    {POST("/items/all", ""), 405, "takes GET, HEAD, DELETE, not POST", false},
    {POST("/locked", "Content-Length: 3\r\n") "abc", 401, "locked", false},
    {POST("/locked", CHUNKED) "1\r\na\r\n", 401, "locked", true},

    {"hello there\r\n\r\n", 400, "invalid HTTP method", true},
    {"\x16\x03\x01", 400, "invalid HTTP method", true},
    {"GET / HTTP/2.0\r\n\r\n", 400, "not HTTP/2.0", true},
    {"GET /\r\n\r\n", 400, "not HTTP/0.9", true},
    {"OPTIONS * HTTP/1.1\r\n" HOST "\r\n", 400, "has no path", true},
    {"CONNECT localhost:1 HTTP/1.1\r\n" HOST "\r\n", 400, "has no path", true},
    {GET("/items/%00", ""), 400, "path is not percent-encoded", true},
    {GET("/items/%ff", ""), 400, "path is not percent-encoded", true},
    {GET("/items/%4", ""), 400, "path is not percent-encoded", true},
    {GET("/items/a?q=%zz", ""), 400, "query is not percent-encoded", true},
    {GET("/items/a?q=1&q=2", ""), 400, "twice", true},
    {GET("/", "Host: other\r\n"), 400, "Host is given twice", true},
    {GET("/", "No colon\r\n"), 400, "malformed HTTP", true},
    {GET("/", "Expect: more\r\n"), 417, "100-continue", true},
    {POST("/echo", "Content-Length : 1\r\n") "a", 400, "malformed HTTP", true},
    {POST("/echo", "Content-Length: -1\r\n"), 400, "content-length", true},
    {POST("/echo", "Content-Length: 99999999999999999999\r\n"), 400, "content-length", true},
    {POST("/echo", "Content-Length: 1\r\nContent-Length: 2\r\n"), 400, "given twice", true},
    {POST("/echo", "Content-Length: 1\r\n" CHUNKED), 400, "with Transfer-Encoding", true},
    {POST("/echo", "Transfer-Encoding: gzip, chunked\r\n"), 400, "only chunked", true},
    {POST("/echo", "Transfer-Encoding: gzip\r\n"), 400, "only chunked", true},
    {POST("/echo", CHUNKED) "x\r\n", 400, "chunk size", true},
    {POST("/echo", CHUNKED) "1\r\nabc0\r\n\r\n", 400, "does not end with CR LF", true},
    {POST("/echo", CHUNKED) "1\r\na\rc0\r\n\r\n", 400, "does not end with CR LF", true},
    {POST("/echo", CHUNKED) "1\rab\r\n0\r\n\r\n", 400, "does not end with CR LF", true},
    {POST("/echo", CHUNKED) "1;x\ny\r\na\r\n0\r\n\r\n", 400, "does not end with CR LF", true},
    {POST("/echo", CHUNKED) "0\r\n\rx", 400, "does not end with CR LF", true},
    {POST("/echo", "X-Note:\rxContent-Length: 1\r\n") "a", 400, "malformed HTTP", true},
    {"POST /echo HTTP/1.0\r\nConnection: keep-alive\r\n" CHUNKED "\r\n0\r\n\r\n", 400, "1.0 has no",
     true},
    {"GET / HTTP/1.1\r\n" HOST "\rx", 400, "does not end with CR LF", true},
    {POST("/stream", CHUNKED) "1\r\na\r\nx\r\n", 400, "chunk size", true},
    {POST("/echo", "Content-Encoding: br\r\nContent-Length: 1\r\n"), 415, "gzip and deflate", true},
    {POST("/echo", "Content-Encoding: gzip\r\nContent-Length: 4\r\n") "text", 400, "not valid gzip",
     true},

    {"GET / HTTP/1.1\r\n\r\n", 400, "Host is missing", false},
    {WITH_HOST("127.0.0.1:1"), 200, "all", false},
    {WITH_HOST("[::1]:1"), 200, "all", false},
    {WITH_HOST("Pool.Example.:80"), 200, "all", false},
    {WITH_HOST("other.example"), 403, "daemon.hosts", false},
    {WITH_HOST("127.0.0.1.example"), 403, "daemon.hosts", false},
    {WITH_HOST("localhost.example"), 403, "daemon.hosts", false},
    {WITH_HOST(""), 403, "daemon.hosts", false},
    {POST("/echo", "Origin: http://localhost\r\nSec-Fetch-Site: same-origin\r\n"), 200, "", false},
    {POST("/echo", "Origin: http://localhost:3000\r\n"), 403, "another origin", false},
    {POST("/echo", "Origin: null\r\n"), 403, "another origin", false},
    {GET("/items/a", "Sec-Fetch-Site: none\r\n"), 200, "a|", false},
    {GET("/items/a", "Sec-Fetch-Site: same-site\r\n"), 403, "another origin", false},
    {GET("/", "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document\r\n"), 200, "all", false},
    {GET("/", "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: iframe\r\n"), 403, "origin", false},
    {GET("/items/a", "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document\r\n"), 403, "origin",
     false}};

/* Each is sent whole, and then a byte at a time. */
START_TEST(each_request_gets_its_answer_and_the_connection_goes_on_or_ends) {
    web_prepare();
    web.options.hosts = (const char *const[]){"pool.example"};
    web.options.host_count = 1;
    web_start();
    for (size_t i = 0; i < 2 * COUNT_OF(exchanges); i++) {
        const char *request = exchanges[i / 2].request;
        int client = web_connect();
        for (size_t at = 0, step = i % 2 ? 1 : strlen(request); request[at]; at += step)
            web_send(client, request + at, step);
        const web_answer *answer = web_read(client);
        ck_assert_msg(answer->status == exchanges[i / 2].status &&
                          strstr(answer->body, exchanges[i / 2].part) &&
                          !strstr(answer->head, "Connection: close") == !exchanges[i / 2].closes,
                      "%s got %s%s", request, answer->head, answer->body);
        ck_assert_int_eq(web.last_status, answer->status);
        if (!exchanges[i / 2].closes) {
            web_say(client, GET("/items/next", "Connection: close\r\n"));
            EXPECT(client, 200, "next|");
        }
        web_expect_end(client);
    }
    WEB_UNTIL(http_server_connections(web.server) == 0);
    web_stop();
}
END_TEST

START_TEST(a_nul_in_a_value_makes_no_header_of_the_rest) {
    static const char request[] = GET("/items/a", "Other: \0X-Note\r\nhidden: 1\r\n");
    web_start();
    int client = web_connect();
    web_send(client, request, sizeof request - 1);
    EXPECT(client, 400, "has a NUL");
    web_expect_end(client);
    web_stop();
}
END_TEST

START_TEST(answers_carry_the_headers_that_browsers_heed) {
    web_start();
    int client = web_connect();
    web_say(client, "HEAD /items/all HTTP/1.1\r\n" HOST "\r\n" POST("/file", "") GET("/held", ""));
    const web_answer *answer = web_read_head(client);
    ck_assert_uint_eq(answer->size, 3);
    const char *wanted[] = {"X-Content-Type-Options: nosniff", "X-Frame-Options: DENY",
                            "Cross-Origin-Resource-Policy: same-origin", "Cache-Control: no-store",
                            " GMT\r\n"};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        ck_assert_msg(strstr(answer->head, wanted[i]), "%s", wanted[i]);
    ck_assert(strstr(EXPECT(client, 405, "takes")->head, "\r\nAllow: GET, HEAD\r\n"));

    WEB_UNTIL(web.held);
    http_set_header(web.held, "Cache-Control", "max-age=1\r\nSet-Cookie: a");
    http_fail(web.held, 409, "bad %s", "\xff");
    answer = EXPECT(client, 409, "bad \\\\xff");
    ck_assert(strstr(answer->head, "max-age=1\r\n") && !strstr(answer->head, "no-store") &&
              !strstr(answer->head, "Cookie"));
    close(client);
    web_stop();
}
END_TEST

START_TEST(a_file_is_sent_whole_or_by_range) {
    static const struct {
        const char *range;
        int status;
        const char *body, *told;
    } ranges[] = {{"bytes=2-4", 206, "234", "bytes 2-4/10"},
                  {"bytes=7-", 206, "789", "bytes 7-9/10"},
                  {"bytes=-2", 206, "89", "bytes 8-9/10"},
                  {"bytes=-20", 206, "0123456789", "bytes 0-9/10"},
                  {"bytes=9-99999999999999999999999", 206, "9", "bytes 9-9/10"},
                  {"bytes=10-", 416, "outside", "bytes */10"},
                  {"bytes=-0", 416, "outside", "bytes */10"},
                  {"bytes=4-2", 200, "0123456789", "Accept-Ranges"},
                  {"bytes=0-1,3-4", 200, "0123456789", "Accept-Ranges"},
                  {"bytes=2-4\r\nIf-Range: \"older\"", 200, "0123456789", "Accept-Ranges"},
                  {"bytes=", 200, "0123456789", "Accept-Ranges"}};
    web_start();
    web.file_path = scratch_file("digits", "0123456789", 10);
    int client = web_connect();
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        web_say(client, GET("/file", "Range: %s\r\n"), ranges[i].range);
        const web_answer *answer = EXPECT(client, ranges[i].status, ranges[i].body);
        ck_assert(answer->status == 416 || answer->size == strlen(ranges[i].body));
        ck_assert_msg(strstr(answer->head, ranges[i].told), "%s", answer->head);
    }
    web_say(client, "HEAD /file HTTP/1.1\r\n" HOST "Range: bytes=2-4\r\n\r\n");
    ck_assert_uint_eq(web_read_head(client)->size, 10);
    web.file_path = scratch_file("empty", "", 0);
    web_say(client, GET("/file", ""));
    ck_assert_uint_eq(EXPECT(client, 200, "")->size, 0);
    close(client);
    web_stop();
}
END_TEST

START_TEST(continue_is_sent_only_for_a_body_that_is_wanted) {
    web_start();
    const char *head =
        "POST %s HTTP/1.1\r\n" HOST "Expect: 100-continue\r\nContent-Length: %d\r\n\r\n";
    int client = web_connect();
    web_say(client, head, "/echo", 2);
    ck_assert_int_eq(web_read(client)->status, 100);
    web_say(client, "hi");
    EXPECT(client, 200, "hi");

    web_say(client, head, "/stream/later", 2);
    WEB_UNTIL(web.held);
    char byte;
    ck_assert_int_eq(recv(client, &byte, 1, MSG_DONTWAIT), -1);
    web_receive(web.held);
    ck_assert_int_eq(web_read(client)->status, 100);
    web_say(client, "ho");
    EXPECT(client, 200, "ho");

    web_say(client, head, "/locked", 2);
    EXPECT(client, 401, "locked");
    web_expect_end(client);
    client = web_connect();
    web_say(client, head, "/echo", 100001);
    EXPECT(client, 413, "larger than 100000 bytes (http.max_body)");
    web_expect_end(client);
    web_stop();
}
END_TEST

START_TEST(pipelined_requests_wait_their_turn_even_after_the_client_has_ended) {
    web_start();
    int client = web_connect();
    web_say(client,
            GET("/held", "") GET("/items/2", "") POST("/echo", "Content-Length: 9\r\n") "a");
    WEB_UNTIL(web.held);
    ck_assert(!http_is_abandoned(web.held));
    shutdown(client, SHUT_WR);
    WEB_UNTIL(http_is_abandoned(web.held));
    ck_assert_int_eq(web.answers, 0);
    http_reply_json(web.held, 200, json_integer(1));
    ck_assert_int_eq(web.answers, 1);
    EXPECT(client, 200, "1");
    EXPECT(client, 200, "2|");
    EXPECT(client, 400, "ended in the middle of the request's body");
    web_expect_end(client);
    web_stop();
}
END_TEST

static void reset(int client) {
    const struct linger at_once = {.l_onoff = 1};
    setsockopt(client, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(client);
    WEB_UNTIL(http_server_connections(web.server) == 0);
}

START_TEST(a_request_outlives_its_client_and_its_server) {
    web_start();
    int client = web_connect();
    web_say(client, POST("/stream/later", "Content-Length: 9\r\n"));
    WEB_UNTIL(web.held);
    reset(client);
    ck_assert(http_is_abandoned(web.held));
    web_receive(web.held);
    ck_assert_int_eq(web.stream_ends, 0);
    WEB_UNTIL(web.stream_ends == 1);
    ck_assert_int_eq(web.stream_status, 400);

    web.held = NULL;
    int uploader = web_connect();
    client = web_connect();
    web_say(uploader, POST("/stream", "Expect: 100-continue\r\nContent-Length: 9\r\n") "a");
    ck_assert_int_eq(web_read(uploader)->status, 100);
    web_say(client, GET("/held", ""));
    WEB_UNTIL(web.held);
    http_server_destroy(web.server);
    web.server = NULL;
    ck_assert_int_eq(web.stream_ends, 2);
    ck_assert_str_eq(http_path(web.held), "/held");
    http_fail(web.held, 503, "too late");
    web_expect_end(client);
    close(uploader);
    web_stop();
}
END_TEST

START_TEST(a_drain_waits_for_requests_but_not_for_idle_connections) {
    web_start();
    int idle = web_connect(), client = web_connect();
    web_say(client, GET("/held", ""));
    WEB_UNTIL(web.held);
    ck_assert(!http_server_drain(web.server));
    http_reply_json(web.held, 200, json_true());
    ck_assert(http_server_drain(web.server));
    EXPECT(client, 200, "true");
    web_expect_end(client);
    close(idle);
    web_stop();
}
END_TEST

START_TEST(an_address_that_cannot_be_used_is_explained) {
    web_start();
    http_server *second;
    http_options options = web.options;
    const char *malformed[] = {"",       "8000", ":8000", "127.0.0.1:", "127.0.0.1:65536",
                               "::1:80", "[]:1"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        options.listen = malformed[i];
        ASSERT_FAILS(http_server_create(web.base, &options, &second, &test_error), MOTLEY_USAGE,
                     "write HOST:PORT");
    }
    options.listen = http_server_url(web.server) + strlen("http://");
    ASSERT_FAILS(http_server_create(web.base, &options, &second, &test_error), MOTLEY_FAILED,
                 "Address already in use");
    options.listen = "0.0.0.0:0";
    ASSERT_FAILS(http_server_create(web.base, &options, &second, &test_error), MOTLEY_USAGE,
                 "daemon.allow_plain_http");
    ck_assert(http_server_is_loopback(web.server));
    web_stop();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_request_gets_its_answer_and_the_connection_goes_on_or_ends);
    tcase_add_test(tests, a_nul_in_a_value_makes_no_header_of_the_rest);
    tcase_add_test(tests, answers_carry_the_headers_that_browsers_heed);
    tcase_add_test(tests, a_file_is_sent_whole_or_by_range);
    tcase_add_test(tests, continue_is_sent_only_for_a_body_that_is_wanted);
    tcase_add_test(tests, pipelined_requests_wait_their_turn_even_after_the_client_has_ended);
    tcase_add_test(tests, a_request_outlives_its_client_and_its_server);
    tcase_add_test(tests, a_drain_waits_for_requests_but_not_for_idle_connections);
    tcase_add_test(tests, an_address_that_cannot_be_used_is_explained);
}

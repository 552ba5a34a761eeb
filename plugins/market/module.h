/* What the two modules share: their table, and the turning of settings into rules. */
#ifndef MARKET_MODULE_H
#define MARKET_MODULE_H

#include <motley/market.h>
#include <stdlib.h>

/* Amounts are texts, since a float cannot hold 0.1. */
#define AMOUNT_SETTING(name, default_value, help)                                                  \
    MOTLEY_INIT(motley_setting, MOTLEY_SETTING_TEXT, name, default_value, help, NULL)

#define MARKET_SETTINGS(fee)                                                                       \
    AMOUNT_SETTING("core", "0.02", "the list price of a core-hour"),                               \
        AMOUNT_SETTING("memory", "0.005", "the list price of a GB-hour of memory"),                \
        AMOUNT_SETTING("gpu-consumer", "0.1", "the list price of a consumer GPU-hour"),            \
        AMOUNT_SETTING("gpu-professional", "0.3", "the list price of a professional GPU-hour"),    \
        AMOUNT_SETTING("gpu-datacentre", "2", "the list price of a datacentre GPU-hour"),          \
        AMOUNT_SETTING("gpu-premium", "4", "the list price of a premium GPU-hour"),                \
        AMOUNT_SETTING("accelerator", "1", "the list price of another accelerator's hour"),        \
        AMOUNT_SETTING("egress", "0.05", "the list price of a GB sent out"),                       \
        AMOUNT_SETTING("tokens", "0.1", "the list price of a million tokens"),                     \
        AMOUNT_SETTING("fee", fee, "the share, from 0 to 1, that the house adds to a price"),      \
        AMOUNT_SETTING("min_stake", "0", "the credits that a provider must stake to sell")

extern const motley_interface market_interface;

/* `flags` is MOTLEY_MARKET_FIXED or 0. Without it, the module has the setting "tariffs". */
motley_status market_create(const motley_host *host, const char *name, uint32_t flags,
                            void **out_instance, motley_error *error);

#define MARKET_MODULE(market, text, flags, ...)                                                    \
    static motley_status create(const motley_host *host, void **out_instance,                      \
                                motley_error *error) {                                             \
        return market_create(host, (market), (flags), out_instance, error);                        \
    }                                                                                              \
                                                                                                   \
    const motley_plugin *motley_plugin_v1(void) {                                                  \
        static const motley_setting settings[] = {__VA_ARGS__};                                    \
        static const motley_plugin plugin =                                                        \
            MOTLEY_INIT(motley_plugin, .name = (market), .version = PACKAGE_VERSION,               \
                        .summary = (text), .interface_count = 1, .interfaces = &market_interface,  \
                        .setting_count = sizeof settings / sizeof *settings, .settings = settings, \
                        .create = create, .destroy = free);                                        \
        return &plugin;                                                                            \
    }

#endif

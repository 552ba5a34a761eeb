noinst_LTLIBRARIES += plugins/router/librule.la
plugins_router_librule_la_SOURCES = plugins/router/rule.c plugins/router/rule.h

plugin_LTLIBRARIES += plugins/router/route-round-robin.la
plugins_router_route_round_robin_la_SOURCES = plugins/router/route-round-robin.c
plugins_router_route_round_robin_la_LIBADD = plugins/router/librule.la
plugins_router_route_round_robin_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/router/route-affinity.la
plugins_router_route_affinity_la_SOURCES = plugins/router/route-affinity.c
plugins_router_route_affinity_la_LIBADD = plugins/router/librule.la
plugins_router_route_affinity_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/router/route-tensor.la
plugins_router_route_tensor_la_SOURCES = plugins/router/route-tensor.c
plugins_router_route_tensor_la_LIBADD = plugins/router/librule.la
plugins_router_route_tensor_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/router/route-pipeline.la
plugins_router_route_pipeline_la_SOURCES = plugins/router/route-pipeline.c
plugins_router_route_pipeline_la_LIBADD = plugins/router/librule.la
plugins_router_route_pipeline_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/router/route-mixed.la
plugins_router_route_mixed_la_SOURCES = plugins/router/route-mixed.c
plugins_router_route_mixed_la_LIBADD = plugins/router/librule.la
plugins_router_route_mixed_la_LDFLAGS = $(PLUGIN_LDFLAGS)

/* The checks, in the order in which they run. Each is the whole life of a child. */
#ifndef CONFORMANCE_CHECKS_H
#define CONFORMANCE_CHECKS_H

void check_symbols(void);
void check_description(void);
void check_instances(void);
void check_processor(void);
void check_placing(void);
void check_queues(void);
void check_task_graph(void);
void check_frontend(void);
void check_transform(void);
void check_market(void);
void check_runner(void);
void check_transport(void);
void check_router(void);

#endif

CREATE FUNCTION public.hour_text(hours bigint) RETURNS text
    LANGUAGE sql STABLE
    AS $$ SELECT to_char(to_timestamp(hours * 3600) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24":00Z"') $$;
CREATE TABLE public.blobs (
    cid text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    unheld_us bigint,
    content bytea
);
CREATE TABLE public.counters (
    hour bigint NOT NULL,
    node bigint NOT NULL,
    device text NOT NULL COLLATE pg_catalog."C",
    risen_uj bigint NOT NULL,
    working_uj bigint NOT NULL
);
CREATE TABLE public.functions (
    owner bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL COLLATE pg_catalog."C",
    manifest text COLLATE pg_catalog."C",
    deployed_us bigint NOT NULL
);
CREATE TABLE public.holdings (
    id bigint NOT NULL,
    cid text NOT NULL COLLATE pg_catalog."C",
    owner bigint NOT NULL,
    size bigint NOT NULL,
    needed_by bigint DEFAULT 0 NOT NULL,
    keep_until_us bigint NOT NULL
);
CREATE TABLE public.job_logs (
    job bigint NOT NULL,
    number bigint NOT NULL,
    time_us bigint NOT NULL,
    text text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    owner bigint NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    line text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL COLLATE pg_catalog."C",
    manifest text COLLATE pg_catalog."C",
    signature bigint NOT NULL,
    idempotency_key text COLLATE pg_catalog."C",
    request_hash bytea,
    result_key bytea,
    reason text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    progress double precision DEFAULT 0 NOT NULL,
    created_us bigint NOT NULL,
    deadline_us bigint,
    expires_us bigint,
    not_before_us bigint,
    started_us bigint,
    ended_us bigint,
    duration_us bigint DEFAULT 0 NOT NULL,
    node text COLLATE pg_catalog."C",
    generation bigint DEFAULT 0 NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    restarts bigint DEFAULT 0 NOT NULL,
    is_cancelling bigint DEFAULT 0 NOT NULL,
    is_cached bigint DEFAULT 0 NOT NULL,
    outputs text COLLATE pg_catalog."C",
    was_auctioned bigint DEFAULT 0 NOT NULL,
    checkpoints text COLLATE pg_catalog."C",
    claim text COLLATE pg_catalog."C"
);
CREATE TABLE public.leases (
    node bigint NOT NULL,
    job bigint NOT NULL,
    generation bigint NOT NULL,
    owner bigint NOT NULL,
    priority bigint NOT NULL,
    purpose bigint NOT NULL,
    rank bigint NOT NULL,
    shift bigint NOT NULL,
    leased_us bigint NOT NULL,
    likeness bigint NOT NULL,
    hourly bigint NOT NULL,
    cores bigint NOT NULL,
    memory bigint NOT NULL,
    gpus bigint NOT NULL,
    gpu_memory bigint NOT NULL,
    shares_gpus bigint NOT NULL,
    stop bigint DEFAULT 0 NOT NULL,
    stopped_us bigint DEFAULT 0 NOT NULL,
    meeting text COLLATE pg_catalog."C"
);
CREATE TABLE public.market_answers (
    id bigint NOT NULL,
    owner bigint NOT NULL,
    idempotency_key text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL COLLATE pg_catalog."C",
    answer text NOT NULL COLLATE pg_catalog."C",
    time_us bigint NOT NULL
);
CREATE TABLE public.market_journal (
    id bigint NOT NULL,
    commands bytea NOT NULL
);
CREATE TABLE public.market_prices (
    resource bigint NOT NULL,
    region text NOT NULL COLLATE pg_catalog."C",
    minute bigint NOT NULL,
    open bigint NOT NULL,
    high bigint NOT NULL,
    low bigint NOT NULL,
    close bigint NOT NULL,
    volume bigint NOT NULL,
    trades bigint NOT NULL
);
CREATE TABLE public.market_records (
    kind bigint NOT NULL,
    id bigint NOT NULL,
    owner bigint NOT NULL,
    seller bigint,
    closed_us bigint,
    json text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.market_snapshot (
    id bigint NOT NULL,
    market text NOT NULL COLLATE pg_catalog."C",
    state bytea NOT NULL
);
CREATE TABLE public.nodes (
    name text NOT NULL COLLATE pg_catalog."C",
    state text DEFAULT 'online'::text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    lease_until_us bigint,
    instance text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    secret text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    owner bigint DEFAULT 0 NOT NULL,
    flags bigint DEFAULT 0 NOT NULL,
    seen_us bigint DEFAULT 0 NOT NULL,
    last_batch bigint DEFAULT 0 NOT NULL,
    last_change bigint DEFAULT 0 NOT NULL,
    description text COLLATE pg_catalog."C",
    report text COLLATE pg_catalog."C",
    cached text COLLATE pg_catalog."C",
    models text COLLATE pg_catalog."C"
);
CREATE TABLE public.owners (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    weight double precision DEFAULT 1 NOT NULL,
    max_priority bigint NOT NULL,
    max_gpus bigint,
    max_queued bigint,
    max_stored_bytes bigint,
    max_run_us bigint,
    queued bigint DEFAULT 0 NOT NULL,
    stored_bytes bigint DEFAULT 0 NOT NULL,
    recent_use double precision DEFAULT 0 NOT NULL,
    used_us bigint DEFAULT 0 NOT NULL,
    is_billed bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.pool (
    last_job bigint NOT NULL,
    last_posting bigint NOT NULL,
    last_entry bigint NOT NULL,
    snapshot_entry bigint NOT NULL,
    last_change bigint NOT NULL,
    identity text COLLATE pg_catalog."C",
    blob_folder text COLLATE pg_catalog."C"
);
CREATE TABLE public.postings (
    id bigint NOT NULL,
    time_us bigint NOT NULL,
    from_kind bigint NOT NULL,
    from_id bigint NOT NULL,
    to_kind bigint NOT NULL,
    to_id bigint NOT NULL,
    amount bigint NOT NULL,
    reason bigint NOT NULL,
    job bigint,
    payer bigint,
    payee bigint,
    CONSTRAINT postings_amount_check CHECK ((amount > 0))
);
CREATE TABLE public.receipts (
    job bigint NOT NULL,
    generation bigint NOT NULL,
    device text NOT NULL COLLATE pg_catalog."C",
    resource bigint NOT NULL,
    is_simulated bigint NOT NULL,
    quantity bigint NOT NULL,
    time_us bigint NOT NULL,
    load_us bigint NOT NULL,
    estimated_uj bigint NOT NULL,
    cost bigint NOT NULL,
    unpaid bigint NOT NULL
);
CREATE TABLE public.schema_versions (
    version bigint NOT NULL
);
CREATE TABLE public.sellers (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    provider bigint DEFAULT 0 NOT NULL,
    region text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    egress bigint DEFAULT 0 NOT NULL,
    tokens bigint DEFAULT 0 NOT NULL,
    by_hand bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    hash bytea NOT NULL,
    owner bigint NOT NULL,
    role text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    created_us bigint NOT NULL,
    expires_us bigint
);
CREATE TABLE public.usage (
    hour bigint NOT NULL,
    node bigint NOT NULL,
    device text NOT NULL COLLATE pg_catalog."C",
    owner bigint NOT NULL,
    resource bigint NOT NULL,
    is_simulated bigint NOT NULL,
    quantity bigint NOT NULL,
    time_us bigint NOT NULL,
    load_us bigint NOT NULL,
    estimated_uj bigint NOT NULL,
    cost bigint NOT NULL
);
CREATE TABLE public.waiting_buyers (
    job bigint NOT NULL
);
CREATE TABLE public.writers (
    name text NOT NULL,
    last_commit bigint NOT NULL
);
COPY public.blobs (cid, size, unheld_us, content) FROM stdin;
bafkreib574zj6p6dm42637rjypasnnx3ngosrr427mfqyulmznupy3iok4	90	\N	\\x08083a3f0a0b0a017812017922034e65671204746573745a140a0178120f0a0d080112090a0312014e0a02080362140a0179120f0a0d080112090a0312014e0a02080342040a001011420f0a0b636f6d2e6578616d706c651001
bafkreihftxkzjtujkhwrv44hzgomq6fxdfgsx2j65p67fgwtjyj2576kc4	140	\N	\\x934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028312c2033292c207d202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a0000803f000000c000006040
bafkreif65p4xmminlc6h3xyadmzdiuu5cjzn4teqykajf5i3pylte6rloy	140	\N	\\x934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028312c2033292c207d202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a000080bf00000040000060c0
bafkreibsmyye6mn6e6gqnq55h242upqaywn633akreg6izswrmfzbmhad4	65537	\N	\N
bafkreicymfk74bh3ojtovptg3n74fj2yv7yb75byadhmgteghoun2oixqi	104	\N	\\x7b226964223a202233222c2022617474656d7074223a20312c202274687265616473223a20302c202264657669636573223a2022637075222c2022707265666572223a2022637075222c20226e6f6e6365223a20333338303039393731353731353135353432327d
bafkreia3c2y56u4luew4h6l63o4fzktqkdkgyfebgquq725ib6bdnsb5xe	1	\N	\\x6e
bafkreih2wzvkae2h2pyrufsgrfatpdhkjfmtpzpuqlqy5jshe2a6apjzgy	2	\N	\\x6e6e
bafkreibld32wpoj6nfvlsmyh45xuhmzagjr6uncs7azcq5w2chxy3sjuv4	38	\N	\\x6465662068616e646c657228782c20636f6e74657874293a0a2020202072657475726e20780a
bafkreiadsbmmn4waznesyuz3bjgrj33xzqhxrk6mz3ksq7meugrachh3qe	3	\N	\\x010203
\.
COPY public.counters (hour, node, device, risen_uj, working_uj) FROM stdin;
\.
COPY public.functions (owner, name, spec, manifest, deployed_us) FROM stdin;
2	echo	{"kind":"function","name":"","model":null,"inputs":{"app.py":"bafkreibld32wpoj6nfvlsmyh45xuhmzagjr6uncs7azcq5w2chxy3sjuv4"},"parameters":{"runtime":"python","handler":"app.handler"},"priority":"normal","budget":null,"idempotency_key":null,"retries":0,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	1798753751155530
\.
COPY public.holdings (id, cid, owner, size, needed_by, keep_until_us) FROM stdin;
1	bafkreib574zj6p6dm42637rjypasnnx3ngosrr427mfqyulmznupy3iok4	2	90	1	4952353750980700
2	bafkreihftxkzjtujkhwrv44hzgomq6fxdfgsx2j65p67fgwtjyj2576kc4	2	140	1	4952353750980700
3	bafkreif65p4xmminlc6h3xyadmzdiuu5cjzn4teqykajf5i3pylte6rloy	2	140	0	4952353750980700
4	bafkreibsmyye6mn6e6gqnq55h242upqaywn633akreg6izswrmfzbmhad4	2	65537	0	4952353750992773
5	bafkreicymfk74bh3ojtovptg3n74fj2yv7yb75byadhmgteghoun2oixqi	2	104	0	4952353750992773
6	bafkreia3c2y56u4luew4h6l63o4fzktqkdkgyfebgquq725ib6bdnsb5xe	2	1	0	1798753751014711
7	bafkreih2wzvkae2h2pyrufsgrfatpdhkjfmtpzpuqlqy5jshe2a6apjzgy	2	2	0	4952353751014711
8	bafkreibld32wpoj6nfvlsmyh45xuhmzagjr6uncs7azcq5w2chxy3sjuv4	2	38	1	4952353751154578
9	bafkreiadsbmmn4waznesyuz3bjgrj33xzqhxrk6mz3ksq7meugrachh3qe	1	3	1	1798753751294305
\.
COPY public.job_logs (job, number, time_us, text) FROM stdin;
1	1	1798753750975411	placed on cpu
3	1	1798753750988994	a line
3	2	1798753750988995	a line
4	1	1798753751003126	retry 1 of 1 follows: it was told to fail
9	1	1798753751294305	from afar
\.
COPY public.jobs (id, owner, state, line, spec, manifest, signature, idempotency_key, request_hash, result_key, reason, progress, created_us, deadline_us, expires_us, not_before_us, started_us, ended_us, duration_us, node, generation, attempts, failures, restarts, is_cancelling, is_cached, outputs, was_auctioned, checkpoints, claim) FROM stdin;
1	2	completed	0/2/inference/0	{"kind":"inference","name":"négation","model":"bafkreib574zj6p6dm42637rjypasnnx3ngosrr427mfqyulmznupy3iok4","inputs":{"x":"bafkreihftxkzjtujkhwrv44hzgomq6fxdfgsx2j65p67fgwtjyj2576kc4"},"parameters":{},"priority":"normal","budget":"5","idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	26453640586221279	\N	\N	\\x316196df53592f22377eadb61ecd45a7		1	1798753750974010	\N	\N	\N	1798753750974010	1798753750976788	1041	head	1	1	0	0	0	0	{"y":"bafkreif65p4xmminlc6h3xyadmzdiuu5cjzn4teqykajf5i3pylte6rloy"}	0	\N	\N
2	2	completed	0/2/inference/0	{"kind":"inference","name":"","model":"bafkreib574zj6p6dm42637rjypasnnx3ngosrr427mfqyulmznupy3iok4","inputs":{"x":"bafkreihftxkzjtujkhwrv44hzgomq6fxdfgsx2j65p67fgwtjyj2576kc4"},"parameters":{},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":true,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	26453640586221279	\N	\N	\\x316196df53592f22377eadb61ecd45a7	job 1 had this result	1	1798753750980700	\N	\N	\N	\N	1798753750980700	0	\N	0	0	0	0	0	1	{"y":"bafkreif65p4xmminlc6h3xyadmzdiuu5cjzn4teqykajf5i3pylte6rloy"}	0	\N	\N
3	2	completed	0/2/probe/0	{"kind":"probe","name":"","model":null,"inputs":{},"parameters":{"log":2,"text":"a line","bytes":65537},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	13688305989309633	\N	\N	\N		1	1798753750982425	\N	\N	\N	1798753750982425	1798753750992773	676	head	1	1	0	0	0	0	{"bulk":"bafkreibsmyye6mn6e6gqnq55h242upqaywn633akreg6izswrmfzbmhad4","report":"bafkreicymfk74bh3ojtovptg3n74fj2yv7yb75byadhmgteghoun2oixqi"}	0	\N	\N
4	2	failed	0/2/probe/0	{"kind":"probe","name":"","model":null,"inputs":{},"parameters":{"fail":2,"note":"n"},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	13688305989309633	\N	\N	\N	it was told to fail (tried 2 times)	0	1798753751001279	\N	\N	\N	1798753751001279	1798753751014711	387	head	2	2	1	0	0	0	{"checkpoints/note":"bafkreih2wzvkae2h2pyrufsgrfatpdhkjfmtpzpuqlqy5jshe2a6apjzgy"}	0	{"checkpoints/note":"bafkreih2wzvkae2h2pyrufsgrfatpdhkjfmtpzpuqlqy5jshe2a6apjzgy"}	\N
5	2	cancelled	0/2/probe/0	{"kind":"probe","name":"","model":null,"inputs":{},"parameters":{},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null,"region":"nowhere"}}	\N	13688305989309633	\N	\N	\N	it was cancelled while it waited	0	1798753751020700	\N	\N	\N	\N	1798753751022068	0	\N	0	0	0	0	0	0	\N	0	\N	\N
6	1	running	0/1/probe/0	{"kind":"probe","name":"","model":null,"inputs":{},"parameters":{"ms":1099511627776,"note":"before the crash"},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	46687890742112009	\N	\N	\\x360b359f2642191ca4edabb1f86142ab		0.5	1798753751158881	\N	\N	\N	1798753751158881	\N	0	head	1	1	0	0	0	0	\N	0	\N	\N
7	2	queued	1/2/inference/2	{"kind":"inference","name":"","model":"bafkreib574zj6p6dm42637rjypasnnx3ngosrr427mfqyulmznupy3iok4","inputs":{"x":"bafkreihftxkzjtujkhwrv44hzgomq6fxdfgsx2j65p67fgwtjyj2576kc4"},"parameters":{},"priority":"high","budget":"7.5","idempotency_key":"once","retries":3,"cache":false,"requirements":{"cores":1,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":["cpu"],"max_latency":null,"max_price":"500","trusted":true}}	\N	30270058525675881	once	\\x8d4852050b6cf3722596780f8072fe8e	\\x2fb946343579a86b0f5187c834644fba	it waits for a node that can run it: too few of those are online	0	1798753751276623	7258118400000000	7258118400000000	1798753756280613	\N	\N	0	\N	0	0	0	0	0	0	\N	0	\N	\N
8	1	starting	0/1/remote/0	{"kind":"remote","name":"","model":null,"inputs":{},"parameters":{},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	23529555433380243	\N	\N	\\x57e74ed3360b533479fd610487aabbfd		0	1798753751281154	\N	\N	\N	1798753751281638	\N	0	far	1	1	0	0	0	0	\N	0	\N	\N
9	1	running	0/1/remote/0	{"kind":"remote","name":"","model":null,"inputs":{},"parameters":{},"priority":"normal","budget":null,"idempotency_key":null,"retries":1,"cache":false,"requirements":{"cores":null,"memory":0,"gpus":{"min":0,"max":0},"gpu_memory":0,"compute_capability":0.0,"share_gpus":false,"prefer":[],"max_latency":null}}	\N	23529555433380243	\N	\N	\\x57e74ed3360b533479fd610487aabbfd		0.25	1798753751282172	\N	\N	\N	1798753751282628	\N	0	far	1	1	0	0	0	0	\N	0	{"checkpoints/state":"bafkreiadsbmmn4waznesyuz3bjgrj33xzqhxrk6mz3ksq7meugrachh3qe"}	\N
\.
COPY public.leases (node, job, generation, owner, priority, purpose, rank, shift, leased_us, likeness, hourly, cores, memory, gpus, gpu_memory, shares_gpus, stop, stopped_us, meeting) FROM stdin;
1	6	1	1	0	0	0	6	1798753751158881	8590965218835811580	26516918750	1	0	0	0	0	0	0	\N
3	8	1	1	0	0	0	8	1798753751281638	23529555433380244	31815000000	1	0	0	0	0	0	0	\N
3	9	1	1	0	0	0	9	1798753751282628	23529555433380244	59085000000	1	0	0	0	0	0	0	\N
\.
COPY public.market_answers (id, owner, idempotency_key, request, answer, time_us) FROM stdin;
1	1	once	["/v1/market/withdraw",{"amount":"0.5","idempotency_key":"once","owner":"ada"}]	{"owner":"ada","cash":"960.500000001","held":"70","escrowed":"0","allowance":"0","allowed":"0","period":null,"renews_at":null,"stake":"0","reputation":50.0,"completed":0,"faults":0,"wrong":0,"sponsored":false}	1798753751153051
\.
COPY public.market_journal (id, commands) FROM stdin;
29	\\x2a0001000d01dda0d0f0ac340203040108010eeedec9a3870d1180a8d6b9071280808080041880c8afa025ff2a0001000d01dda0d0f0ac340203040108010eeedec9a3870d1180a8d6b9071280808080041880c8afa025ff
30	\\x2a0001000d01e7a0d0f0ac340203040108010eeedec9a3870d1180a8d6b9071280808080041880c8afa025ff2a0001000d01e7a0d0f0ac340203040108010eeedec9a3870d1180a8d6b9071280808080041880c8afa025ff
31	\\x280001000e01e9a0d0f0ac3402030580d88ee16f0680a8d6b90708010c8090dfc04a0eeedec9a3870dff
32	\\x1a0001000f01eaa0d0f0ac3402030a80c8afa0250eeedec9a3870dff2a0001000d01eaa0d0f0ac340203040108010eeedec9a3870d1180a8d6b9071280808080041880c8afa025ff
33	\\x8c0001000c01eba0d0f0ac3402030eeedec9a3870d1180e59a771280e59a771380e59a771480e59a771580e59a771680e59a771780e59a771880e59a771980e59a771a80e59a771b80e59a771c80e59a771d80e59a771e80e59a771f80e59a772080e59a772180e59a772280e59a772380e59a772480e59a772580e59a772680e59a772780e59a772880e59a77ff
34	\\x240001001201eba0d0f0ac34020304400580fcf3e3460680bcc1960b08010eeedec9a3870dff
35	\\x200001001201eca0d0f0ac3402020580fcf3e346068094ebdc030eeedec9a3870dff
36	\\x200001001201eda0d0f0ac3402020580b4c4c3210680a8d6b9070eeedec9a3870dff
37	\\x200001001201eea0d0f0ac340202058094ebdc03068094ebdc030eeedec9a3870dff
38	\\x180001001401efa0d0f0ac340201030804010eeedec9a3870dff
39	\\x2b0001001501efa0d0f0ac34020304400580acc7f0370680e497d01207f0f0dca6f14f08010eeedec9a3870dff
40	\\x220001001601f0a0d0f0ac34020203010580c0b2cd3b0680a8d6b9070eeedec9a3870dff
41	\\x1c0001000301f1a0d0f0ac34020204010a80cab5ee010eeedec9a3870dff
42	\\x110001000401f6a0d0f0ac34020104020906ff170001000501f6a0d0f0ac34020108010906118094ebdc03ff
43	\\x150001000401eca1d0f0ac34020209070a80d6a3f81bff
44	\\x240001000d01eda1d0f0ac340205040108020ef3ded5a3870d1180a8d6b907128080808004ff0f0001000d01eda1d0f0ac3404010802ff240001000d01eda1d0f0ac340205040108020ef3ded5a3870d1180a8d6b907128080808004ff150001000e01eda1d0f0ac3404010680a8d6b9070802ff190001000e01eda1d0f0ac340481808080100680808080040802ff
45	\\x250001000d01efa1d0f0ac34020504810408020ef3ded5a3870d1180a8d6b907128080808004ff
46	\\x220001000d01efa1d0f0ac34040108030ef3ded5a3870d1180a8d6b907128080808004ff220001000d01efa1d0f0ac34040108030ef3ded5a3870d1180a8d6b907128080808004ff150001000e01efa1d0f0ac3404010680a8d6b9070803ff190001000e01efa1d0f0ac340481808080100680808080040803ff
47	\\x110001000401f1a1d0f0ac34020104020908ff170001000501f1a1d0f0ac34020108030908118094ebdc03ff
48	\\x110001000401f2a1d0f0ac34020104020909ff170001000501f2a1d0f0ac34020108030909118094ebdc03ff
\.
COPY public.market_prices (resource, region, minute, open, high, low, close, volume, trades) FROM stdin;
0	north	29979229	20000000000	26516918750	19000000000	26516918750	2000000000	7
0	south	29979229	31815000000	59085000000	31815000000	59085000000	0	2
\.
COPY public.market_records (kind, id, owner, seller, closed_us, json) FROM stdin;
6	1	2	3	1798753750968807	{"time":"2026-12-31T21:49:10.968Z","buyer":"ada","seller":"paula","resource":"core","region":"north","node":"head","price":"20","quantity":"1","value":"20","buy_order":"2","sell_order":"1","auction":null,"id":"1"}
6	2	2	3	1798753751148866	{"time":"2026-12-31T21:49:11.148Z","buyer":"ada","seller":"paula","resource":"core","region":"north","node":"head","price":"19","quantity":"1","value":"19","buy_order":"6","sell_order":"5","auction":null,"id":"2"}
7	1	3	\N	\N	{"id":"1","owner":"paula","state":"open","side":"sell","resource":"core","region":"north","node":"head","price":"20","left":"2","filled":"1","until":null}
7	2	2	\N	1798753750968807	{"id":"2","owner":"ada","state":"filled","side":"buy","resource":"core","region":"north","node":null,"price":"20","left":"0","filled":"1","until":null}
7	3	2	\N	\N	{"id":"3","owner":"ada","state":"open","side":"buy","resource":"core","region":"north","node":null,"price":"10","left":"2","filled":"0","until":null}
7	4	2	\N	1798753750970720	{"id":"4","owner":"ada","state":"cancelled","side":"buy","resource":"core","region":"north","node":null,"price":"1","left":"1","filled":"0","until":null}
7	5	3	\N	\N	{"id":"5","owner":"paula","state":"open","side":"sell","resource":"core","region":"north","node":"head","price":"19","left":"2","filled":"1","until":null}
7	6	2	\N	1798753751148866	{"id":"6","owner":"ada","state":"filled","side":"buy","resource":"core","region":"north","node":null,"price":"19","left":"0","filled":"1","until":null}
7	7	2	\N	\N	{"id":"7","owner":"ada","state":"open","side":"buy","resource":"core","region":"north","node":null,"price":"9","left":"2","filled":"0","until":null}
7	8	2	\N	1798753751151068	{"id":"8","owner":"ada","state":"cancelled","side":"buy","resource":"core","region":"north","node":null,"price":"1","left":"1","filled":"0","until":null}
8	1	3	\N	\N	{"id":"1","owner":"paula","state":"open","resource":"core","region":"north","job":null,"node":"head","quantity":"5","reserve":"15","until":"2056-12-23T21:49:11.152Z","bids":1,"price":null,"sold":"0"}
\.
COPY public.market_snapshot (id, market, state) FROM stdin;
1	spot	\\x6d746c65796d6b740100000000000000511014cea20100000000000000000000080000000000000004000000000000000000000000000000fdcf108245fdffff008cc45bf4ffffff809698000000000000000000000000000068c461080000000065cd1d0000000000e876481700000000a3e11100000000009435770000000000286bee0000000000ca9a3b0000000080f0fa020000000000e1f5050000000005000000000000000000000000000000d88acd0b00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000743ba40b00000000000000000000000000000000000000000000000000000000000000000000000000000000000000020000000000000001488d2ce400000000c817a80400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000743ba40b0000000000000000000000000000000000000000000000000000000000000000000000000000000000000003000000000000002969e31ceb0000000000000000000000000000000000000000e40b54020000000000000000000000000000000000000000000000000000000000000000000000631c965b0c0000000200000000000000000000000000000000000000000000000000000000000000000000000000000004000000000000000000000000000000000000000000000000743ba40b0000000000000000000000000000000000000000743ba40b0000000028c346dc0000002837d7147f02000000743ba40b00000000000000000000000000000000000000000000000000000001000000000000002837d7147f02000005000000000000000110a5d4e8000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000743ba40b000000000000000000000000000000000000000000000000000000000000000000000000000000000000000200000000000000736f757468000000000000000000000000000000000000000100000000000000000000000000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c4040000000000b4c404000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000006e6f727468000000000000000000000000000000000000000100000000000000030000000000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e0000000080b2e60e00000000de11882c0600000000c817a804000000de11882c0600000000ca9a3b0000000000c817a8040000000500000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000030000000000000001000000000000000000000000000000009435770000000000000040000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000e40b54020000000000000000000000009435770000000000ac23fc0600000000c817a80400000000000000000000000094357700000000000000000000000092c49a3b00000000000000000000000000000000000000000100000000000000020000000000000092c49a3b00000000685b17a80400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000020000000000000001000000000000000200000000000000000000000000000001000000000000000100000000000000030000000000000001000000000000000100000000000000400000000000000000c817a8040000000094357700000000000000000000000000ca9a3b000000000000000000000000000000000000000000000000000000000300000000000000030000000000000000000000000000000100000000000000010000000000000002000000000000000000000000000000000000000000000000e40b5402000000009435770000000000c817a8040000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000007befa6140c396a90
\.
COPY public.nodes (name, state, epoch, lease_until_us, instance, secret, owner, flags, seen_us, last_batch, last_change, description, report, cached, models) FROM stdin;
head	draining	3	1798840151133520	4dbf9a47667c4ab2874287618b9d837d		0	7	1798753751133520	0	17	{"version":"0.1.0","processors":[{"name":"cpu","plugin":"cpu","kind":"cpu","simulated":false}],"kinds":["probe","container","function","inference","script","train","wasm"],"formats":["float32","int8"],"mpi":true,"region":"north","stake":"0","address":"http://127.0.0.1:33945","core_flops":50000000000.0,"watts":65.5,"cores":2,"memory":1073741824,"reserved":{"cores":0,"memory":0,"gpus":0},"gpus":[],"accelerators":0,"only_gpus":false}	\N	\N	\N
sam:laptop	online	2	\N	laptop		5	4	1798753751277765	0	19	{"cores":2,"memory":1073741824,"kinds":["remote"],"region":"south"}	\N	\N	\N
far	online	1	1798840151279873	far		1	6	1798753751279873	1	23	{"cores":2,"memory":1073741824,"kinds":["remote"],"region":"south"}	\N	\N	\N
\.
COPY public.owners (id, name, weight, max_priority, max_gpus, max_queued, max_stored_bytes, max_run_us, queued, stored_bytes, recent_use, used_us, is_billed) FROM stdin;
1	admin	1	2	\N	\N	\N	\N	3	3	0	0	0
2	ada	2.5	1	1	50	1048576	60000000	1	66052	0.001051994422682042	1798753751014711	1
3	paula	1	0	\N	\N	\N	\N	0	0	0	0	1
4	cleo	1	0	\N	\N	\N	\N	0	0	0	0	1
5	sam	1	0	\N	\N	\N	\N	0	0	0	0	1
6	late	1	0	\N	\N	\N	\N	0	0	0	0	0
\.
COPY public.pool (last_job, last_posting, last_entry, snapshot_entry, last_change, identity, blob_folder) FROM stdin;
9	14	48	28	23	2432695f0cfcf0fd097f78dd10bf6c56	/srv/motley/blobs
\.
COPY public.postings (id, time_us, from_kind, from_id, to_kind, to_id, amount, reason, job, payer, payee) FROM stdin;
1	1798753750822000	1	0	3	2	1000000000001	1	\N	\N	2
2	1798753750823000	1	0	3	3	1000000000001	1	\N	\N	3
3	1798753750823000	1	0	3	5	1000000000001	1	\N	\N	5
4	1798753750824000	2	0	4	4	50000000000	3	\N	\N	4
5	1798753750966000	3	3	5	3	10000000000	9	\N	3	3
6	1798753750968000	3	2	3	3	19801980200	7	\N	2	3
7	1798753750968000	3	2	3	0	198019800	8	\N	2	0
8	1798753750974000	3	2	6	1	5000000000	4	1	2	2
9	1798753750976000	6	1	3	2	5000000000	6	1	2	2
10	1798753751146000	3	3	5	3	10000000000	9	\N	3	3
11	1798753751148000	3	2	3	3	18811881190	7	\N	2	3
12	1798753751148000	3	2	3	0	188118810	8	\N	2	0
13	1798753751153000	3	2	1	0	500000000	2	\N	2	\N
14	1798753751276000	3	2	6	7	7500000000	4	7	2	2
\.
COPY public.receipts (job, generation, device, resource, is_simulated, quantity, time_us, load_us, estimated_uj, cost, unpaid) FROM stdin;
1	1	cpu	0	0	556	1041	521	34093	11120	0
3	1	cpu	0	0	278	676	338	22139	5560	0
4	1	cpu	0	0	278	313	157	10251	5560	0
4	2	cpu	0	0	278	74	37	2424	5560	0
\.
COPY public.schema_versions (version) FROM stdin;
1
2
3
4
\.
COPY public.sellers (id, name, provider, region, egress, tokens, by_hand) FROM stdin;
1	head	3	north	10000000000	0	1
2	sam:laptop	5	south	0	0	0
3	far	0	south	0	0	0
\.
COPY public.tokens (id, hash, owner, role, name, created_us, expires_us) FROM stdin;
498da1d97d3d2f72	\\x74fc0dd625d500c3f52b87db13fbe5512a3fc70058476c9c91a16277871b69eb	1	admin	admin.token	1798753750783723	\N
35818ee961a45f7a	\\xc6b53dc3d42000ed658f21d9ab2eacff74dc593b1c052b5047d3c7bd258ff122	2	user	only for tests	1798753750803001	\N
eff11b0e1b1085cf	\\x8110b0a4937f56410282c259ea3e84a0364b05767dce43499a7710614dd465a1	3	user	only for tests	1798753750808784	\N
bd59a92a223d16e3	\\x3638cfa253ab5da9224b7af891cd9c66e07591ef675145d38b80f1eea2d52984	4	client	only for tests	1798753750816676	\N
282a531bd487a98c	\\x1fa3b7aaad512eb6435fa18f0027697d531cf3d0dfb03d1b6356674b76897d53	5	worker	only for tests	1798753750817844	\N
a30efca84f9cb940	\\xb6a5e908c87cf0f02395d60b5924acf11e9e1b4c2ab4266b34d5f28953d1e958	6	user		1798753750820563	1798753750821563
\.
COPY public.usage (hour, node, device, owner, resource, is_simulated, quantity, time_us, load_us, estimated_uj, cost) FROM stdin;
499653	1	cpu	2	0	0	1390	2104	1053	68907	27800
\.
COPY public.waiting_buyers (job) FROM stdin;
\.
COPY public.writers (name, last_commit) FROM stdin;
dfabc59037250de9a7f088c79f5ecac7	2
\.
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (cid);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (hour, node, device);
ALTER TABLE ONLY public.functions
    ADD CONSTRAINT functions_pkey PRIMARY KEY (owner, name);
ALTER TABLE ONLY public.holdings
    ADD CONSTRAINT holdings_cid_owner_key UNIQUE (cid, owner);
ALTER TABLE ONLY public.holdings
    ADD CONSTRAINT holdings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.job_logs
    ADD CONSTRAINT job_logs_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (node, job, generation);
ALTER TABLE ONLY public.market_answers
    ADD CONSTRAINT market_answers_owner_idempotency_key_key UNIQUE (owner, idempotency_key);
ALTER TABLE ONLY public.market_answers
    ADD CONSTRAINT market_answers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.market_journal
    ADD CONSTRAINT market_journal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.market_prices
    ADD CONSTRAINT market_prices_pkey PRIMARY KEY (resource, region, minute);
ALTER TABLE ONLY public.market_records
    ADD CONSTRAINT market_records_pkey PRIMARY KEY (kind, id);
ALTER TABLE ONLY public.market_snapshot
    ADD CONSTRAINT market_snapshot_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.owners
    ADD CONSTRAINT owners_name_key UNIQUE (name);
ALTER TABLE ONLY public.owners
    ADD CONSTRAINT owners_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (job, generation, device);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.sellers
    ADD CONSTRAINT sellers_name_key UNIQUE (name);
ALTER TABLE ONLY public.sellers
    ADD CONSTRAINT sellers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (hour, node, device, owner);
ALTER TABLE ONLY public.waiting_buyers
    ADD CONSTRAINT waiting_buyers_pkey PRIMARY KEY (job);
ALTER TABLE ONLY public.writers
    ADD CONSTRAINT writers_pkey PRIMARY KEY (name);
CREATE INDEX blobs_unheld ON public.blobs USING btree (unheld_us) WHERE (unheld_us IS NOT NULL);
CREATE INDEX holdings_by_age ON public.holdings USING btree (keep_until_us) WHERE (needed_by = 0);
CREATE INDEX holdings_by_owner ON public.holdings USING btree (owner, id);
CREATE INDEX jobs_by_end ON public.jobs USING btree (ended_us) WHERE (ended_us IS NOT NULL);
CREATE INDEX jobs_by_expiry ON public.jobs USING btree (expires_us) WHERE ((state = 'queued'::text) AND (expires_us IS NOT NULL));
CREATE UNIQUE INDEX jobs_by_key ON public.jobs USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX jobs_by_owner ON public.jobs USING btree (owner, state, id);
CREATE INDEX jobs_by_result ON public.jobs USING btree (owner, result_key, id) WHERE ((state = 'completed'::text) AND (result_key IS NOT NULL));
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, id);
CREATE INDEX jobs_by_waking ON public.jobs USING btree (not_before_us) WHERE (not_before_us IS NOT NULL);
CREATE INDEX jobs_in_line ON public.jobs USING btree (line, id) WHERE ((state = 'queued'::text) AND (not_before_us IS NULL));
CREATE INDEX market_records_by_age ON public.market_records USING btree (closed_us) WHERE (closed_us IS NOT NULL);
CREATE INDEX market_records_open ON public.market_records USING btree (kind, id) WHERE (closed_us IS NULL);
CREATE INDEX nodes_by_change ON public.nodes USING btree (last_change);
CREATE INDEX postings_by_payee ON public.postings USING btree (payee, id) WHERE (payee > 0);
CREATE INDEX postings_by_payer ON public.postings USING btree (payer, id) WHERE (payer > 0);

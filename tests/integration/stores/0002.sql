-- A store in format 0002. Every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE disabled (
	name TEXT NOT NULL,
	note TEXT NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "disabled" VALUES('n1','fans');
CREATE TABLE history (
	id INTEGER NOT NULL,
	pass_id TEXT,
	at DOUBLE NOT NULL,
	node TEXT,
	event TEXT NOT NULL,
	"before" TEXT,
	"after" TEXT,
	cause TEXT NOT NULL,
	ok BOOLEAN NOT NULL,
	exit_code INTEGER,
	output TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "history" VALUES(1,'e5bd957a5b2f31e4',1.8000000003475046157e+09,'n1','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(2,'e5bd957a5b2f31e4',1.80000000034753918649e+09,'n2','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(3,'e5bd957a5b2f31e4',1.80000000035560131072e+09,'n1','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(4,'e5bd957a5b2f31e4',1.80000000035563278199e+09,'n2','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(5,'e5bd957a5b2f31e4',1.80000000035915946961e+09,'n1','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(6,'e5bd957a5b2f31e4',1.80000000035917186733e+09,'n2','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(7,'e2994c671fe4deaf',1.8000000300105979443e+09,'n1','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(8,'e2994c671fe4deaf',1.80000003001062941557e+09,'n2','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(9,'a7b227d787d21e37',1.80000009000885105138e+09,'n2','wake','asleep','booting','a waiting job needs it (job 1)',1,NULL,'');
INSERT INTO "history" VALUES(10,'a7b227d787d21e37',1.8000000900134608745e+09,'n2','boot_failed','booting','failed','a waiting job needs it (job 1)',0,7,'no answer');
INSERT INTO "history" VALUES(11,'a7b227d787d21e37',1.80000009003444457053e+09,NULL,'pass',NULL,NULL,'',0,NULL,'n2: boot failed: no answer');
INSERT INTO "history" VALUES(12,NULL,1800000090.0,NULL,'pause',NULL,NULL,'',1,NULL,'');
CREATE TABLE learned (
	pool TEXT NOT NULL,
	page INTEGER NOT NULL,
	data BLOB NOT NULL,
	PRIMARY KEY (pool, page)
);
CREATE TABLE lease (
	id INTEGER NOT NULL,
	token TEXT,
	holder TEXT,
	expires_at DOUBLE,
	PRIMARY KEY (id)
);
INSERT INTO "lease" VALUES(1,NULL,NULL,1.79821116570783638951e+09);
CREATE TABLE nodes (
	name TEXT NOT NULL,
	phase TEXT NOT NULL,
	since DOUBLE,
	cause TEXT NOT NULL,
	answered_at DOUBLE,
	powered BOOLEAN,
	powered_at DOUBLE,
	stopped_at DOUBLE,
	was_cut BOOLEAN NOT NULL,
	daemon_started_at DOUBLE,
	seen_down BOOLEAN NOT NULL,
	awake_since DOUBLE,
	idle_since DOUBLE,
	boot_failures INTEGER NOT NULL,
	stop_failures INTEGER NOT NULL,
	distrusted BOOLEAN NOT NULL,
	failed_at DOUBLE,
	error TEXT NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "nodes" VALUES('n1','asleep',1.8000000300105979443e+09,'it has been idle for long enough (2h)',NULL,0,1.80000003001064205164e+09,1.80000000035560131072e+09,0,1799991000.0,0,NULL,NULL,0,0,0,NULL,'');
INSERT INTO "nodes" VALUES('n2','failed',1.8000000900134608745e+09,'a waiting job needs it (job 1)',1.80000009001348853111e+09,NULL,1.80000009001348948477e+09,1.80000000035563278199e+09,0,1799991000.0,0,NULL,NULL,1,0,0,1.8000000900134608745e+09,'no answer');
CREATE TABLE site (
	id INTEGER NOT NULL,
	mode TEXT NOT NULL,
	mode_note TEXT NOT NULL,
	mode_since DOUBLE,
	last_pass_at DOUBLE,
	last_pass_error TEXT NOT NULL,
	last_success_at DOUBLE,
	PRIMARY KEY (id)
);
INSERT INTO "site" VALUES(1,'paused','by root',1800000090.0,1.80000009003444457053e+09,'n2: boot failed: no answer',1.80000006000948071472e+09);
CREATE TABLE stalls (
	job TEXT NOT NULL,
	since DOUBLE NOT NULL,
	tried_at DOUBLE NOT NULL,
	PRIMARY KEY (job)
);
CREATE INDEX history_by_node ON history (node, id);
CREATE INDEX history_by_pass ON history (pass_id);
CREATE INDEX history_by_event ON history (event, at);
COMMIT;

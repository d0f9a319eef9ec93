-- A store in format 0003. Every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE delays (
	id INTEGER NOT NULL,
	at DOUBLE NOT NULL,
	job TEXT NOT NULL,
	pool TEXT NOT NULL,
	delay_s DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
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
INSERT INTO "history" VALUES(1,'88bc182e30f197af',1.80000000035093188285e+09,'n1','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(2,'88bc182e30f197af',1.80000000035095953938e+09,'n2','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(3,'88bc182e30f197af',1.80000000035835027688e+09,'n1','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(4,'88bc182e30f197af',1.80000000035837697982e+09,'n2','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(5,'88bc182e30f197af',1.80000000036490797996e+09,'n1','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(6,'88bc182e30f197af',1.80000000036492109299e+09,'n2','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(7,'e94ebc2a03e72176',1.80000003001081752777e+09,'n1','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(8,'e94ebc2a03e72176',1.80000003001084756849e+09,'n2','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(9,'81bcdd3f3d9f151c',1.80000009000991773606e+09,'n2','wake','asleep','booting','a waiting job needs it (job 1)',1,NULL,'');
INSERT INTO "history" VALUES(10,'81bcdd3f3d9f151c',1800000090.01388,'n2','boot_failed','booting','failed','a waiting job needs it (job 1)',0,7,'no answer');
INSERT INTO "history" VALUES(11,'81bcdd3f3d9f151c',1.80000009002821850781e+09,NULL,'pass',NULL,NULL,'',0,NULL,'n2: boot failed: no answer');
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
INSERT INTO "lease" VALUES(1,NULL,NULL,1.79821630825354123114e+09);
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
INSERT INTO "nodes" VALUES('n1','asleep',1.80000003001081752777e+09,'it has been idle for long enough (2h)',NULL,0,1800000030.01086,1.80000000035835027688e+09,0,1799991000.0,0,NULL,NULL,0,0,0,NULL,'');
INSERT INTO "nodes" VALUES('n2','failed',1800000090.01388,'a waiting job needs it (job 1)',1.80000009001390171049e+09,NULL,1.80000009001390242572e+09,1.80000000035837697982e+09,0,1799991000.0,0,NULL,NULL,1,0,0,1800000090.01388,'no answer');
CREATE TABLE readings (
	id INTEGER NOT NULL,
	at DOUBLE NOT NULL,
	node TEXT NOT NULL,
	pool TEXT NOT NULL,
	load DOUBLE,
	watts DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE site (
	id INTEGER NOT NULL,
	mode TEXT NOT NULL,
	mode_note TEXT NOT NULL,
	mode_since DOUBLE,
	last_pass_at DOUBLE,
	last_pass_error TEXT NOT NULL,
	last_success_at DOUBLE, observed_at DOUBLE, metered_at DOUBLE,
	PRIMARY KEY (id)
);
INSERT INTO "site" VALUES(1,'paused','by root',1800000090.0,1.80000009002821850781e+09,'n2: boot failed: no answer',1800000060.00973,NULL,NULL);
CREATE TABLE stalls (
	job TEXT NOT NULL,
	since DOUBLE NOT NULL,
	tried_at DOUBLE NOT NULL,
	PRIMARY KEY (job)
);
CREATE TABLE uses (
	at DOUBLE NOT NULL,
	pool TEXT NOT NULL,
	host TEXT NOT NULL,
	seconds DOUBLE NOT NULL,
	busy_s DOUBLE NOT NULL,
	work_s DOUBLE NOT NULL,
	idle_s DOUBLE NOT NULL,
	booting_s DOUBLE NOT NULL,
	stopping_s DOUBLE NOT NULL,
	off_s DOUBLE NOT NULL,
	other_s DOUBLE NOT NULL,
	jobs INTEGER NOT NULL,
	PRIMARY KEY (at, pool, host)
);
CREATE TABLE waits (
	job TEXT NOT NULL,
	since DOUBLE NOT NULL,
	PRIMARY KEY (job)
);
CREATE INDEX history_by_node ON history (node, id);
CREATE INDEX history_by_pass ON history (pass_id);
CREATE INDEX history_by_event ON history (event, at);
COMMIT;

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
INSERT INTO "history" VALUES(1,'ed3f75ef7697208d',1.80000000056791615481e+09,'n1','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(2,'ed3f75ef7697208d',1.80000000056796908383e+09,'n2','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(3,'ed3f75ef7697208d',1.80000000058102798457e+09,'n1','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(4,'ed3f75ef7697208d',1.80000000058107495308e+09,'n2','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(5,'ed3f75ef7697208d',1.80000000058664298054e+09,'n1','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(6,'ed3f75ef7697208d',1.80000000058666348454e+09,'n2','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(7,'f8ad266d7e815acd',1800000030.03162,'n1','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(8,'f8ad266d7e815acd',1.80000003003167247765e+09,'n2','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(9,'e372833bfac62ddd',1.80000009002337908745e+09,'n2','wake','asleep','booting','a waiting job needs it (job 1)',1,NULL,'');
INSERT INTO "history" VALUES(10,'e372833bfac62ddd',1.80000009003056049344e+09,'n2','boot_failed','booting','failed','a waiting job needs it (job 1)',0,7,'no answer');
INSERT INTO "history" VALUES(11,'e372833bfac62ddd',1.80000009005612325672e+09,NULL,'pass',NULL,NULL,'',0,NULL,'n2: boot failed: no answer');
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
INSERT INTO "lease" VALUES(1,NULL,NULL,1.79821978435573410983e+09);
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
	error TEXT NOT NULL, marked BOOLEAN DEFAULT 0 NOT NULL, lent_until DOUBLE, release_by DOUBLE, owner_at DOUBLE, not_before DOUBLE,
	PRIMARY KEY (name)
);
INSERT INTO "nodes" VALUES('n1','asleep',1800000030.03162,'it has been idle for long enough (2h)',NULL,0,1.80000003003169202799e+09,1.80000000058102798457e+09,0,1799991000.0,0,NULL,NULL,0,0,0,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "nodes" VALUES('n2','failed',1.80000009003056049344e+09,'a waiting job needs it (job 1)',1.80000009003060102465e+09,NULL,1.80000009003060197822e+09,1.80000000058107495308e+09,0,1799991000.0,0,NULL,NULL,1,0,0,1.80000009003056049344e+09,'no answer',0,NULL,NULL,NULL,NULL);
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
INSERT INTO "site" VALUES(1,'paused','by root',1800000090.0,1.80000009005612325672e+09,'n2: boot failed: no answer',1.80000006002526545525e+09,1.8000000900101366043e+09,NULL);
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
INSERT INTO "uses" VALUES(1800000000.0,'like-n1','n1',8.94681141376495361362e+01,0.0,0.0,0.0,0.0,5.89348177909851074236e+01,1.20001410484313964844e+02,0.0,0);
CREATE TABLE waits (
	job TEXT NOT NULL,
	since DOUBLE NOT NULL,
	PRIMARY KEY (job)
);
INSERT INTO "waits" VALUES('1',1800000090.0);
CREATE INDEX history_by_node ON history (node, id);
CREATE INDEX history_by_pass ON history (pass_id);
CREATE INDEX history_by_event ON history (event, at);
COMMIT;

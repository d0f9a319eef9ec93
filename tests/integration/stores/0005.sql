-- A store in format 0005. Every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0005');
CREATE TABLE delays (
	id INTEGER NOT NULL,
	at DOUBLE NOT NULL,
	job TEXT NOT NULL,
	pool TEXT NOT NULL,
	delay_s DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "delays" VALUES(1,1800000060.0,'9','like-n1',42.5);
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
INSERT INTO "history" VALUES(1,'5ae32722435e5aec',1.80000000075654149056e+09,'n1','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(2,'5ae32722435e5aec',1.80000000075657463072e+09,'n2','close','awake','closing','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(3,'5ae32722435e5aec',1.80000000076610684393e+09,'n1','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(4,'5ae32722435e5aec',1.80000000076613855364e+09,'n2','stop','closing','stopping','it has been idle for long enough (2h)',1,NULL,'');
INSERT INTO "history" VALUES(5,'5ae32722435e5aec',1.80000000076921391487e+09,'n1','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(6,'5ae32722435e5aec',1.80000000076922416682e+09,'n2','power_off',NULL,NULL,'it has been idle for long enough (2h)',1,NULL,'off done');
INSERT INTO "history" VALUES(7,'a0b2c643b7f4130c',1.80000003001643681527e+09,'n1','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(8,'a0b2c643b7f4130c',1.80000003001647496218e+09,'n2','stopped','stopping','asleep','it has been idle for long enough (2h)',1,NULL,'its power is off');
INSERT INTO "history" VALUES(9,'d4b0c425a49d3528',1.80000009001486873626e+09,'n2','wake','asleep','booting','a waiting job needs it (job 1)',1,NULL,'');
INSERT INTO "history" VALUES(10,'d4b0c425a49d3528',1.80000009001920485505e+09,'n2','boot_failed','booting','failed','a waiting job needs it (job 1)',0,7,'no answer');
INSERT INTO "history" VALUES(11,'d4b0c425a49d3528',1.80000009003287959096e+09,NULL,'pass',NULL,NULL,'',0,NULL,'n2: boot failed: no answer');
INSERT INTO "history" VALUES(12,NULL,1800000090.0,NULL,'pause',NULL,NULL,'',1,NULL,'');
CREATE TABLE learned (
	pool TEXT NOT NULL,
	page INTEGER NOT NULL,
	data BLOB NOT NULL,
	PRIMARY KEY (pool, page)
);
INSERT INTO "learned" VALUES('like-n1',0,X'00FF80');
CREATE TABLE lease (
	id INTEGER NOT NULL,
	token TEXT,
	holder TEXT,
	expires_at DOUBLE,
	PRIMARY KEY (id)
);
INSERT INTO "lease" VALUES(1,NULL,NULL,1.79822818397148919107e+09);
CREATE TABLE memos (
	scope TEXT NOT NULL,
	name TEXT NOT NULL,
	data TEXT NOT NULL,
	PRIMARY KEY (scope, name)
);
INSERT INTO "memos" VALUES('lrms:sge','n1','{}');
INSERT INTO "memos" VALUES('lrms:sge','n2','{"disabled":["all.q"],"reason":"clues: asleep","closed_at":1800000000.0,"reported":{"arch":"lx-amd64"},"totals":{"gpu":2.0}}');
INSERT INTO "memos" VALUES('lrms:torque','n1','{"closed_at":1800000000.0,"shown":true,"stale":true,"displaced":"new disk","facts":{"mem":"16gb"}}');
INSERT INTO "memos" VALUES('lrms:opennebula','n1','{"id":3,"reason":"clues: asleep","closed_at":1800000000.0,"cpu":800,"memory_kb":16000000}');
INSERT INTO "memos" VALUES('lrms:htcondor','n1','{"reason":"clues: asleep","closed_at":1800000000.0,"started_at":1799991000.0,"shared":{"cpus":8},"own":[{"name":"slot1@n1"}]}');
INSERT INTO "memos" VALUES('hooks','01800000000000000000-0a0a-0000000','{"host":"n1","hook":"poweredoff","arguments":["n1"]}');
INSERT INTO "memos" VALUES('requests','r1','{"need":{"id":"r1","seconds":600,"cpus":2,"memory_mb":1000,"nodes":1,"tasks":4,"requirement":"gpu"},"user":"ann","made_at":1800000000.0,"is_operators":false,"coming":["n2"],"held":["n1"]}');
INSERT INTO "memos" VALUES('advice','7','{"Nice":["0",["-3"],1800000000.0]}');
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
	error TEXT NOT NULL, marked BOOLEAN DEFAULT 0 NOT NULL, lent_until DOUBLE, release_by DOUBLE, owner_at DOUBLE, not_before DOUBLE, was_busy BOOLEAN, found_at DOUBLE,
	PRIMARY KEY (name)
);
INSERT INTO "nodes" VALUES('n1','asleep',1.80000003001643681527e+09,'it has been idle for long enough (2h)',NULL,0,1.80000003001648545266e+09,1.80000000076610684393e+09,0,1799991000.0,0,NULL,NULL,0,0,0,NULL,'',0,NULL,NULL,NULL,NULL,NULL,1799999000.0);
INSERT INTO "nodes" VALUES('n2','failed',1.80000009001920485505e+09,'a waiting job needs it (job 1)',1.80000009001923322671e+09,NULL,1.80000009001923441881e+09,1.80000000076613855364e+09,0,1799991000.0,0,NULL,NULL,1,0,0,1.80000009001920485505e+09,'no answer',0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE readings (
	id INTEGER NOT NULL,
	at DOUBLE NOT NULL,
	node TEXT NOT NULL,
	pool TEXT NOT NULL,
	load DOUBLE,
	watts DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "readings" VALUES(1,1800000010.0,'n1','like-n1',0.5,140.0);
INSERT INTO "readings" VALUES(2,1800000040.0,'n1','like-n1',NULL,9.0);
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
INSERT INTO "site" VALUES(1,'paused','by root',1800000090.0,1.80000009003287959096e+09,'n2: boot failed: no answer',1.80000006001151537891e+09,1.80000009000641036042e+09,NULL);
CREATE TABLE stalls (
	job TEXT NOT NULL,
	since DOUBLE NOT NULL,
	tried_at DOUBLE NOT NULL,
	PRIMARY KEY (job)
);
INSERT INTO "stalls" VALUES('8',1800000030.0,1800000060.0);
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
INSERT INTO "uses" VALUES(1800000000.0,'like-n1','n1',8.92824664115905761684e+01,0.0,0.0,0.0,0.0,5.85628252029418945329e+01,1.20002107620239257808e+02,0.0,0);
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

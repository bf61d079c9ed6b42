package replica

// FingerprintSQL is a text expression over the pg_class row aliased c. It changes with every catalog change
// that the stream does not announce. Any role can evaluate it, under any settings, with the same result.
//
// It is made of row versions, so that a change and its reversal both count: the file, the columns, the labels
// of enums and the fields of composites, and the publication. A type that wraps another user's type (an array,
// a range, a composite) depends on all enums and composites, which is cheaper than finding out which.
// Either kind of refresh writes a materialized view's row. Security labels, wherever they are, and a dependency on an
// extension, which Citus records for a table that it distributes, can change what reading the table returns.
// The server's start time is there because positions mean nothing after a failover, and the database because
// one that is made from a template has all the same row versions.
const FingerprintSQL = `pg_catalog.hashtextextended(pg_catalog.concat(c.relfilenode, c.relreplident,
  CASE WHEN c.relkind OPERATOR(pg_catalog.=) 'm' THEN c.xmin END,
  ARRAY(SELECT l.xmin FROM pg_catalog.pg_seclabel l WHERE l.classoid OPERATOR(pg_catalog.=) 1259::pg_catalog.oid ORDER BY l.objoid, l.objsubid, l.provider),
  EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE d.classid OPERATOR(pg_catalog.=) 1259::pg_catalog.oid AND d.objid OPERATOR(pg_catalog.=) c.oid
    AND d.refclassid OPERATOR(pg_catalog.=) 3079::pg_catalog.oid OFFSET 0),
  EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()), '/', pg_catalog.current_database(), '/',
  ARRAY(SELECT pg_catalog.concat(a.xmin, CASE WHEN a.atttypid OPERATOR(pg_catalog.>=) 16384::pg_catalog.oid THEN (
      SELECT CASE
        WHEN t.typtype OPERATOR(pg_catalog.=) 'e' THEN ARRAY(
          SELECT e.xmin FROM pg_catalog.pg_enum e WHERE e.enumtypid OPERATOR(pg_catalog.=) t.oid ORDER BY e.enumsortorder)
        WHEN t.typtype OPERATOR(pg_catalog.<>) 'b' AND t.typtype OPERATOR(pg_catalog.<>) 'd'
          OR GREATEST(t.typbasetype, t.typelem) OPERATOR(pg_catalog.>=) 16384::pg_catalog.oid THEN ARRAY(
          SELECT v FROM (SELECT e.oid, 0, e.xmin FROM pg_catalog.pg_enum e UNION ALL
            SELECT f.attrelid, f.attnum, f.xmin FROM pg_catalog.pg_attribute f WHERE f.attrelid OPERATOR(pg_catalog.=) ANY (ARRAY(
              SELECT k.oid FROM pg_catalog.pg_class k WHERE k.relkind OPERATOR(pg_catalog.=) 'c'))
          ) u(o, n, v) ORDER BY o, n) END
      FROM pg_catalog.pg_type t WHERE t.oid OPERATOR(pg_catalog.=) a.atttypid) END)
    FROM pg_catalog.pg_attribute a
    WHERE a.attrelid OPERATOR(pg_catalog.=) c.oid AND a.attnum OPERATOR(pg_catalog.>) 0::pg_catalog.int2 ORDER BY a.attnum),
  ARRAY(SELECT pg_catalog.concat(r.oid, ':', (SELECT p.xmin FROM pg_catalog.pg_publication p WHERE p.oid OPERATOR(pg_catalog.=) r.prpubid))
    FROM pg_catalog.pg_publication_rel r WHERE r.prrelid OPERATOR(pg_catalog.=) c.oid ORDER BY r.prpubid))
  COLLATE pg_catalog."C", 0)::pg_catalog.text`

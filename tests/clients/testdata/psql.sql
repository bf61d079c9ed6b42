\set report 'SELECT region, count(*), avg(amount) FROM sales GROUP BY 1 ORDER BY 1'
:report;
\ir route.sql
BEGIN \; DECLARE c CURSOR FOR :report \; FETCH 3 FROM c;
FETCH ALL FROM c;
COMMIT;
\ir route.sql
PREPARE p(date) AS SELECT count(*), avg(amount) FROM sales WHERE day > $1;
EXECUTE p('2024-02-01');
\ir route.sql
COPY (:report) TO STDOUT;
\ir route.sql
\copy (SELECT region, avg(amount) FROM sales GROUP BY 1 ORDER BY 1) TO STDOUT CSV HEADER
\ir route.sql
\set FETCH_COUNT 2
:report;
\unset FETCH_COUNT
\ir route.sql
\d sales
\dt

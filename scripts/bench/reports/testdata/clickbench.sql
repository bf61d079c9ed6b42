-- Page views for ClickBench's table, in DuckDB's SQL: two million at scale 1, in order of time within each site.
-- Titles and search phrases are mostly Russian. The columns that no query filters or groups by are filled by type.
CREATE TEMP MACRO draw(i, salt, n) AS (hash(hash(i), salt) % n)::BIGINT;
-- Low numbers are far more common than high ones.
CREATE TEMP MACRO skewed(i, salt, n) AS floor(pow(n, draw(i, salt, 1000000) / 1e6))::BIGINT - 1;
CREATE TEMP MACRO one_of(i, salt, items) AS items[1 + draw(i, salt, len(items))];
CREATE TEMP MACRO word(i, salt) AS
  one_of(i, salt, ['погод', 'новост', 'фильм', 'рецепт', 'квартир', 'работ', 'машин', 'музык', 'Москв', 'игр', 'цен', 'отзыв', 'ёлк',
    'скачат', 'онлайн', 'карт', 'книг', 'Петербург', 'школ', 'билет', 'Україн', 'çiçek', 'über', 'sport', 'Video', 'café', 'наук', 'дом'])
  || one_of(i, salt + 100, ['', 'а', 'ы', 'и', 'ой', 'ами', 'ный', 'ов', 'е']);
CREATE TEMP MACRO words(i) AS concat_ws(' ', word(i, 1), word(i, 2), CASE WHEN i % 3 > 0 THEN word(i, 3) END, CASE WHEN i % 5 = 0 THEN 1990 + i % 24 END);
CREATE TEMP MACRO address(page) AS
  one_of(page, 1, ['http://', 'http://', 'https://', 'http://www.'])
  || CASE WHEN draw(page, 2, 3000) = 0 THEN 'google.ru' WHEN draw(page, 2, 3000) = 1 THEN 'maps.google.com'
       WHEN draw(page, 2, 4) = 0 THEN 'portal.example' ELSE 'site' || skewed(page, 3, 5000) || '.example' END
  || '/' || one_of(page, 4, ['catalog', 'news/2013/07', 'forum/topic', 'search', 'photo/album']) || '/' || page
  || CASE WHEN page % 4 = 0 THEN '?text=' || replace(words(page), ' ', '+') ELSE '?session=' || md5(page::VARCHAR)[:20] END;

CREATE TEMP TABLE generated AS
SELECT (hash(i) >> 1)::BIGINT AS WatchID, EventTime, EventTime::DATE AS EventDate, CounterID,
  CASE WHEN visitor = 77 THEN 435090932899640449 ELSE (hash(visitor) >> 1)::BIGINT END AS UserID,
  draw(visitor, 1, 4294967000) - 2147483000 AS ClientIP, skewed(visitor, 2, 4000) AS RegionID,
  address(page) AS URL, CASE WHEN draw(i, 3, 5) = 0 THEN '' ELSE address(referrer) END AS Referer,
  CASE WHEN page % 7 = 6 THEN '' ELSE words(page // 2) || ' — ' || words(page // 2 + 9) || CASE WHEN page % 997 = 5 THEN ' Google' ELSE '' END END AS Title,
  CASE WHEN page = 1 THEN 2868770270353813622 ELSE (hash(page) >> 1)::BIGINT END AS URLHash,
  CASE WHEN referrer = 0 THEN 3594120000172545465 ELSE (hash(referrer) >> 1)::BIGINT END AS RefererHash,
  CASE WHEN searched THEN words(CASE WHEN i % 3 = 0 THEN skewed(i, 4, 100000) ELSE i END) ELSE '' END AS SearchPhrase,
  CASE WHEN searched THEN 2 + skewed(i, 5, 60) ELSE 0 END AS SearchEngineID,
  CASE WHEN draw(i, 6, 150) = 0 THEN 1 + skewed(i, 7, 20) ELSE 0 END AS AdvEngineID, skewed(i, 8, 11) - 1 AS TraficSourceID,
  CASE WHEN visitor % 18 = 0 THEN 1 + skewed(visitor, 9, 40) ELSE 0 END AS MobilePhone,
  CASE WHEN visitor % 18 = 0 THEN 'Model ' || skewed(visitor, 10, 150) ELSE '' END AS MobilePhoneModel,
  one_of(visitor, 11, [1024, 1280, 1366, 1366, 1440, 1600, 1920]) AS ResolutionWidth,
  600 + skewed(visitor, 12, 1300) AS WindowClientWidth, 400 + skewed(visitor, 13, 600) AS WindowClientHeight,
  (draw(i, 14, 15) = 0)::INT AS IsRefresh, (draw(i, 15, 12) = 0)::INT AS DontCountHits,
  (draw(i, 16, 14) = 0)::INT AS IsLink, (draw(i, 17, 300) = 0)::INT AS IsDownload
FROM (
  SELECT i, 62 + skewed(i, 20, 2000) AS CounterID, TIMESTAMP '2013-07-02' + to_seconds(draw(i, 21, 29 * 86400)) AS EventTime,
    draw(i, 22, 1 + n // 6) AS visitor, draw(i, 23, 8) = 0 AS searched,
    CASE WHEN i % 4 = 0 THEN i ELSE skewed(i, 24, n) END AS page, CASE WHEN i % 5 = 0 THEN i ELSE skewed(i, 25, n) END AS referrer
  FROM (SELECT unnest(range(n)) AS i, n FROM (SELECT (2e6 * getvariable('scale'))::BIGINT AS n)))
ORDER BY CounterID, EventTime;

SET VARIABLE others = (
  SELECT string_agg(CASE data_type WHEN 'TIMESTAMP' THEN 'EventTime'
      WHEN 'VARCHAR' THEN format('CASE WHEN draw(WatchID, {}, 20) = 0 THEN ''x'' ELSE '''' END', column_index)
      ELSE format('draw(UserID, {0}, 1 + {0} % 7)', column_index) END || ' AS ' || column_name, ', ')
  FROM duckdb_columns() WHERE table_name = 'hits' AND column_name NOT IN (SELECT column_name FROM duckdb_columns() WHERE table_name = 'generated'));
INSERT INTO hits BY NAME FROM query('SELECT *, ' || getvariable('others') || ' FROM generated');
DROP TABLE generated;

CREATE TABLE words (id int PRIMARY KEY, few text, many text);
INSERT INTO words SELECT i, 'w' || i % 5, md5(i::text) FROM generate_series(1, 200000) i;
ANALYZE words;
